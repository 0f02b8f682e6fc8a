"""The experiments on converted networks and on `known`, with tiny networks."""

from functools import partial

import pytest
from resnets import MOBILENET, write_photos, write_resnet
from samples import untrained_model, write_drawings

from everspike.bench import experiments, harness
from everspike.pretrained import Settings, conversion


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "Settings", partial(Settings, size=32))
    write_photos(tmp_path / "data" / "train", range(20), range(5))
    write_photos(tmp_path / "data" / "test", range(20), range(5, 7))
    write_resnet(tmp_path / "mobile", MOBILENET)
    return tmp_path / "data"


def test_merged_and_rebased_models_match_one_that_was_taught_afresh(data, tmp_path):
    write_resnet(tmp_path / "resnet")
    photos = experiments.find("photos")
    networks = str(tmp_path / "mobile"), str(tmp_path / "resnet")
    trials = photos._Trials(None, data, *networks)
    uses = trials.uses(0)
    assert uses["merged scores are equal"]
    assert uses["merged"] == uses["rebased"] == trials.accuracy(networks[0], None, 0) > 0.5


def test_each_increment_is_tested_on_the_classes_seen_so_far(data, tmp_path):
    settings = {"protocol": "folder", "network": str(tmp_path / "mobile"), "draws": 1}
    result = harness.run("pretrained-increments", tmp_path / "out", data=data, **settings)
    assert [each["samples"] for each in result["runs"][0]] == [*range(24, 41, 2)]


def test_false_accepts_are_measured_on_classes_that_calibration_never_saw(tmp_path):
    untrained_model().save(model := tmp_path / "model.espk")
    data = write_drawings(tmp_path / "data", range(9), range(7))
    settings = {"model": str(model), "taught": 3, "negatives": 4, "draws": 1}
    (run,) = harness.run("known", tmp_path / "out", data=data, **settings)["runs"]
    assert {each["negatives"] for each in run.values()} == {2 * 7}
