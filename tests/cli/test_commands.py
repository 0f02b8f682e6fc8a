"""The device commands, as a user meets them."""

import json
import subprocess
import sys

import event_files
import numpy as np
import pytest
import soundfile
from PIL import Image
from samples import (
    drawing,
    everspike,
    refusal,
    succeed,
    tune,
    untrained_model,
    write_drawings,
)

from everspike import load
from everspike.inputs import EventFormat, SoundFormat


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def new(tmp_path):
    return write_drawings(tmp_path / "new", [3, 4])


def test_learn_predict_evaluate_info_and_forget(model_file, new):
    original = model_file.read_bytes()
    assert "10 examples of 2 classes" in succeed("learn", model_file, new)
    found = lines(succeed("predict", model_file, new, "--json"))
    assert list(found[0]) == ["path", "label", "score", "known"]
    assert [row["path"] for row in found] == sorted(map(str, new.rglob("*.png")))
    right = np.mean([row["label"] in row["path"] for row in found])
    result = json.loads(succeed("evaluate", model_file, new, "--json"))
    assert (result["samples"], result["new_accuracy"], result["base_accuracy"]) == (10, right, None)
    assert f"{right:.1%}" in succeed("evaluate", model_file, new)
    card = json.loads(succeed("info", model_file, "--json"))
    assert card["classes"] == [f"shape {shape}" for shape in range(5)]
    assert (card["method"], card["format_version"]) == ("whitened", 5)
    assert "shape 4 (5)" in succeed("info", model_file)
    assert "Skipped 10 repeats" in everspike("learn", model_file, new).err
    succeed("forget", model_file, "shape 3", "shape 4")
    assert model_file.read_bytes() == original


def test_a_name_and_an_output_path(model_file, new, tmp_path):
    original, other = model_file.read_bytes(), tmp_path / "other.espk"
    succeed(
        "learn", model_file, "--name", "horse", new / "shape 3", new / "shape 4/0.png", "-o", other
    )
    assert load(other).state.bank["horse"].count == 6
    assert model_file.read_bytes() == original


def test_bad_input_gets_one_line_and_changes_nothing(model_file, new, tmp_path):
    original, fifty = model_file.read_bytes(), write_drawings(tmp_path / "fifty", range(5, 15))
    (fifty / "shape 9/3.png").write_bytes((fifty / "shape 9/3.png").read_bytes()[:90])
    (tmp_path / "empty").mkdir()
    soundfile.write(tmp_path / "word.wav", tune(0, 0), 16_000)
    for arguments, expected in [
        (("learn", fifty), "3.png"),
        (("learn", tmp_path / "empty"), "empty"),
        (("learn", tmp_path / "nowhere"), "nowhere"),
        (("learn", new / "shape 3/0.png"), "--name"),
        (("learn", "--name", " ", new), "needs a name"),
        (("learn", "--name", "x", tmp_path / "word.wav"), "word.wav: is a sound"),
        (("learn", new, "-o", tmp_path / "no/where.espk"), "where.espk"),
        (("predict", tmp_path / "word.wav"), "word.wav: is a sound"),
        (("predict", tmp_path / "empty"), "empty"),
        (("evaluate", new), "no class named 'shape 3'"),
        (("evaluate", new, "--skip-unknown"), "no samples"),
        (("forget", "horse"), "no class named 'horse'"),
        (("forget", "shape 0"), "--base"),
    ]:
        assert expected in refusal(arguments[0], model_file, *arguments[1:])
        assert model_file.read_bytes() == original


@pytest.mark.parametrize("command", ["learn", "predict", "evaluate", "forget", "info"])
def test_a_damaged_or_missing_model_is_named(command, model_file, new, tmp_path):
    damaged = model_file.read_bytes()[:-1]
    model_file.write_bytes(damaged)
    for path in (model_file, tmp_path / "missing.espk", new, new / "shape 3/0.png"):
        assert str(path) in refusal(command, path, *[new] * (command != "info"))
    assert model_file.read_bytes() == damaged


def test_predict_reports_the_good_files_and_names_the_bad(model_file, new):
    (new / "shape 3/2.png").write_text("not a picture")
    outcome = everspike("predict", model_file, new, new / "gone.png", "--json")
    assert outcome.code == 1
    assert len(lines(outcome.out)) == 9
    first, second = outcome.err.splitlines()
    assert "2.png" in first
    assert "gone.png" in second


def test_names_stay_text_in_the_terminal(model_file, tmp_path):
    name, picture = "[bold]马 \x1b[2J\t\nx", tmp_path / "\x1b[31m.png"
    Image.fromarray(drawing(9, 0)).save(picture)
    succeed("learn", model_file, "--name", name, picture)
    for shown in (succeed("predict", model_file, picture), succeed("info", model_file)):
        assert r"[bold]马 \x1b[2J\t\nx" in shown
        assert "\x1b" not in shown
    assert lines(succeed("predict", model_file, picture, "--json"))[0]["label"] == name


def test_a_new_process_agrees_exactly_and_never_imports_torch(new, tmp_path):
    model = untrained_model("safa", code="rate")
    model.learn("shape 3", (new / "shape 3").iterdir())
    files = sorted(new.rglob("*.png"))
    expected = [(each.label, each.score) for each in model.predict(files)]
    model.save(tmp_path / "safa.espk")
    without_torch = "import sys; sys.modules['torch'] = None; import everspike.__main__"

    def run(*arguments):
        command = [sys.executable, "-c", without_torch, *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    found = lines(run("predict", "safa.espk", *files, "--json").stdout)
    assert [(row["label"], row["score"]) for row in found] == expected
    assert run("learn", "safa.espk", new).returncode == 0
    (hint,) = run("train", new, "-o", "other.espk").stderr.splitlines()
    assert 'pip install ".[train]"' in hint


def test_a_long_recording_gets_a_timed_label_for_each_word(tmp_path):
    model, words = untrained_model(form=SoundFormat()), [2, 0, 1, 1]
    model.learn_classes({str(w): [(tune(w, take), 16_000) for take in range(5)] for w in range(3)})
    model.save(tmp_path / "sound.espk")
    pause = np.zeros(16_000, np.float32)
    sound = np.concatenate([part for word in words for part in (pause, tune(word, 0))])
    soundfile.write(tmp_path / "long.wav", sound, 16_000, "FLOAT")

    found = lines(succeed("predict", tmp_path / "sound.espk", tmp_path / "long.wav", "--json"))
    assert [row["label"] for row in found] == list(map(str, words))
    for number, row in enumerate(found):
        assert 2 * number + 1 <= row["start"] < row["end"] <= 2 * number + 2.05
    for size in (333, 16_000):
        chunks = ((sound[start : start + size], 16_000) for start in range(0, len(sound), size))
        live = [(each.label, each.start, each.score) for each in model.stream(chunks)]
        assert live == [(row["label"], row["start"], row["score"]) for row in found]


def test_an_event_model_streams_and_refuses_another_sensor(tmp_path):
    model = untrained_model(form=EventFormat(34, 34, 34, 34))
    random = np.random.default_rng(0)
    bars = [event_files.moving_bar(random, way, 4000, duration=300_000) for way in (0, 1)]
    model.learn_classes({"across": bars[:1], "down": bars[1:]})
    model.save(tmp_path / "events.espk")
    bars[1]["t"] += 2_000_000
    long = event_files.write_atis(tmp_path / "long.bin", np.concatenate(bars))
    found = lines(succeed("predict", tmp_path / "events.espk", long, "--json"))
    assert [(row["label"], round(row["start"], 1)) for row in found] == [("across", 0), ("down", 2)]
    other = event_files.write_dat(tmp_path / "other.dat", bars[0], sensor=(304, 240))
    assert "304x240" in refusal("predict", tmp_path / "events.espk", other)
