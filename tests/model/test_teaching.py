"""What `learn` makes of names, repeats and recordings, and how a mistake is taken back."""

import numpy as np
import soundfile
from samples import (
    changed,
    drawings,
    everspike,
    refusal,
    succeed,
    tune,
    untrained_model,
    write_drawings,
)

from everspike import load
from everspike.bank import Calibration
from everspike.inputs import SoundFormat


def test_padding_around_a_name_makes_no_new_class(model):
    assert [model.learn(name, drawings(5)) for name in ("cow ", "cow\r", "cow")] == [5, 0, 0]


def test_a_padded_name_from_an_older_file_can_be_mended(model):
    model.learn("cow", drawings(5))
    old = changed(model, classes={"cow ": model.state.bank["cow"]})
    old.rename("cow ", "cow")
    assert old.classes == ["cow"]


def test_learn_names_a_twin_in_case_and_an_example_with_two_names(model_file, tmp_path):
    first, second = sorted(write_drawings(tmp_path / "new", [3, 4]).iterdir())
    assert everspike("learn", model_file, "--name", "cow", first).err == ""
    twin = everspike("learn", model_file, "--name", "Cow", second).err
    assert "'Cow' and 'cow' differ only in case" in twin
    twice = everspike("learn", model_file, "--name", "horse", first / "2.png").err
    assert "2.png: taught under several names: 'cow', 'horse'" in twice


def test_a_recording_of_five_takes_is_five_examples(tmp_path):
    model, pause = untrained_model(form=SoundFormat()), np.zeros(8000)
    takes = [part for take in range(5) for part in (tune(0, take), pause)]
    soundfile.write(tmp_path / "takes.wav", np.concatenate(takes), 16_000)
    assert model.learn("word", [tmp_path / "takes.wav"]) == 5
    assert model.evaluate({"word": [tmp_path / "takes.wav"]})["samples"] == 5
    assert model.forget_examples([tmp_path / "takes.wav"]) == {"word": 5}
    assert model.classes == []


def test_one_example_can_be_taken_back_from_one_class(model_file, tmp_path):
    lemons, mangoes = sorted(write_drawings(tmp_path / "new", [3, 4]).iterdir())
    succeed("learn", model_file, "--name", "lemon", lemons)
    succeed("learn", model_file, "--name", "mango", mangoes, "--keep")
    right = model_file.read_bytes()
    succeed("learn", model_file, "--name", "mango", lemons / "0.png", "--keep")
    command = "forget", model_file, "--example", lemons / "0.png", "--name", "mango"
    assert "1 example of 'mango'" in succeed(*command)
    assert "0.png: was not taught to 'mango'" in refusal(*command)
    assert model_file.read_bytes() == right


def test_rename_keeps_scores_and_joins_no_classes(model_file):
    before = load(model_file).scores(drawings(0))
    succeed("rename", model_file, "shape 0", "zebra")
    np.testing.assert_array_equal(load(model_file).scores(drawings(0)), before[:, [1, 2, 0]])
    assert "'zebra' already" in refusal("rename", model_file, "shape 1", "zebra")
    assert "no class named 'shape 0'" in refusal("rename", model_file, "shape 0", "x")


def test_every_path_says_when_known_is_off(model, tmp_path):
    changed(model, calibration=Calibration()).save(file := tmp_path / "model.espk")
    folder = write_drawings(tmp_path / "new", [3])
    for command in ("learn", "predict", "evaluate"):
        outcome = everspike(command, file, folder)
        assert (outcome.out + outcome.err).count("`known` is off") == 1
    assert "`known` is off" in succeed("info", file)
    assert everspike("predict", file, folder, "--threshold", 0.5).err == ""


def test_a_stream_says_when_known_is_off(caplog):
    model = untrained_model(form=SoundFormat())
    model.learn("word", [(tune(0, 0), 16_000)])
    assert [each.known for each in model.stream([(tune(0, 1), 16_000)])] == [None]
    assert "`known` is off" in caplog.text
