import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from resnets import photo, write_photos
from samples import refusal, succeed

from everspike import load
from everspike.pretrained import Settings, conversion, convert, fitting, untaught

SMALL = Settings(size=64)


@pytest.fixture(autouse=True)
def few_calibration_pictures(monkeypatch):
    monkeypatch.setattr(fitting, "CALIBRATION_PIXELS", 16 * 64 * 64)
    monkeypatch.setattr(fitting, "CHECKS", 8)


def photos(kinds, takes):
    return {f"kind {kind}": [photo(kind, take) for take in takes] for kind in kinds}


@pytest.mark.parametrize("options", [[], ["--epochs", 1]])
def test_from_photos_to_a_model_that_goes_on_learning(tmp_path, mobile, options):
    data, model = write_photos(tmp_path / "data", range(6), range(5)), tmp_path / "model.espk"
    shown = succeed("train", data, "-o", model, "--from", mobile, "--size", 64, *options)
    assert "Cross-validated accuracy" in shown
    assert "`known` is off" not in shown
    succeed("learn", model, write_photos(tmp_path / "more", [6, 7], range(3)))
    test = write_photos(tmp_path / "test", range(8), range(10, 14))
    assert json.loads(succeed("evaluate", model, test, "--json"))["accuracy"] > 0.9
    loaded, digest = load(model), hashlib.sha256((mobile / "model.safetensors").read_bytes())
    origin = {"name": "mobile", "revision": f"sha256:{digest.hexdigest()}", "licence": "mit"}
    assert loaded.state.training["origin"] == origin
    taught = [each.known for each in loaded.predict([photo(n % 6, 9 + n) for n in range(30)])]
    strangers = [each.known for each in loaded.predict([photo(kind, 9) for kind in range(20, 80)])]
    assert np.mean(taught) > np.mean(strangers) + 0.4


def test_converting_is_teaching_the_untaught_model_and_calibrating_it(tmp_path, mobile):
    classes, asked = photos(range(6), range(4)), [photo(kind, 9) for kind in range(9)]
    converted, model = convert(classes, tmp_path / "a.espk", mobile, SMALL), untaught(mobile, SMALL)
    model.learn_classes(classes)
    model.calibrate()
    assert model.state.identity == converted.state.identity
    assert model.predict(asked) == converted.predict(asked)
    assert converted.forget_examples([photo(2, 1)]) == {"kind 2": 1}
    convert(classes, tmp_path / "b.espk", mobile, SMALL)
    assert (tmp_path / "a.espk").read_bytes() == (tmp_path / "b.espk").read_bytes()


def test_the_network_needs_no_pytorch_and_does_not_depend_on_the_processor(tmp_path, mobile):
    program = (
        "import sys; sys.modules['torch'] = None; from everspike.cli import main; "
        "from everspike.pretrained import untaught; print(untaught(sys.argv[-1]).state.identity); "
        "main()"
    )
    data, output = write_photos(tmp_path / "data", range(2), range(2)), tmp_path / "model.espk"
    dispatched = " ".join(np._core._multiarray_umath.__cpu_dispatch__)
    shown = subprocess.run(
        [sys.executable, "-c", program, "train", data, "-o", output, "--from", mobile],
        env=os.environ | {"NPY_DISABLE_CPU_FEATURES": dispatched},
        capture_output=True,
        text=True,
        check=True,
    )
    assert shown.stdout.split()[0] == load(output).state.identity == untaught(mobile).state.identity


def test_very_many_photos_become_sums_of_the_same_records(tmp_path, mobile, monkeypatch):
    classes = photos(range(6), [*range(9), 0])
    whole = convert(classes, tmp_path / "a.espk", mobile, SMALL).state.bank
    monkeypatch.setattr(conversion, "MOST_RECORDS", 24)
    convert(classes, tmp_path / "b.espk", mobile, SMALL)
    model = load(tmp_path / "b.espk")
    for name, lessons in model.state.bank.classes.items():
        assert (lessons.base.count, lessons.examples) == (9, {})
        np.testing.assert_array_equal(lessons.total(), whole[name].total())
    assert model.calibrate(threshold=-1).hit_rate > 0.8


@pytest.mark.parametrize(("kinds", "takes"), [(1, [0]), (2, [0]), (3, [0, 1]), (2, [0] * 9)])
def test_too_few_photos_leave_whitening_and_known_off(tmp_path, folder, kinds, takes):
    model = convert(photos(range(kinds), takes), tmp_path / "model.espk", folder, SMALL)
    assert not model.state.training["whitened"]
    model.learn("later", [photo(9, 0)])
    answers = model.predict([photo(0, 5), photo(9, 5)])
    assert [(each.label, each.known) for each in answers] == [("kind 0", None), ("later", None)]


def test_blank_photos_still_give_a_model(tmp_path, folder):
    blank = {name: [np.zeros((9, 9, 3), np.uint8)] * 20 for name in "ab"}
    model = convert(blank, tmp_path / "model.espk", folder, SMALL)
    assert np.isfinite(model.scores([photo(0, 0)])).all()


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        (["--backbone", "vgg9"], "--backbone does not apply"),
        (["--rate-penalty", 40], "use --spikes"),
        (["--spikes", "nan"], "spikes must be from"),
        (["--epochs", 1], "at least two photos"),
        (["-o", "data/kind 0/0.png"], "already exists"),
        (["--from", "data/absent.espk"], "No such file"),
        (["--from", "absent.espk", "--spikes", 1], "--spikes is for a pretrained"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(tmp_path, monkeypatch, folder, options, fault):
    monkeypatch.chdir(tmp_path)
    write_photos(tmp_path / "data", *([range(2), range(5)] if "--from" in options else [[0], [0]]))
    assert fault in refusal("train", "data", "-o", "model.espk", "--from", folder, *options)
