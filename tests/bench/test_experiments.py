"""The experiments on a deployed model, at a small size, and what every recorded result states."""

import json
import re
from pathlib import Path

import pytest
from samples import untrained_model, write_drawings

from everspike.bench import experiments, harness

RESULTS = Path(__file__).parents[2] / "results"


@pytest.fixture
def model(tmp_path):
    untrained_model().save(tmp_path / "model.espk")
    return tmp_path / "model.espk"


@pytest.mark.parametrize("name", experiments.names())
def test_an_experiment_has_its_help_its_measuring_and_its_tables(name):
    found = experiments.find(name)
    assert experiments.about(name).endswith(".") and found.measure and found.tables


@pytest.mark.parametrize(
    "path", sorted(RESULTS.rglob("*.json")), ids=lambda path: str(path.relative_to(RESULTS))
)
def test_a_recorded_result_names_its_commit_and_hardware_and_no_path(path):
    text = path.read_text("utf-8")
    result = json.loads(text)
    assert result["experiment"] == path.relative_to(RESULTS).parts[0].removesuffix(".json")
    assert re.fullmatch("[0-9a-f]{40}", result["commit"]) and not result["dirty"]
    assert result["hardware"]["cpu"]
    assert not re.search(r'[" ]/\w+/', text)


def test_a_fleets_common_classes_count_once(model, tmp_path):
    result = harness.run("merge", tmp_path / "out", model=model, devices=30)
    assert [row["classes"] for row in result["rows"]] == [12, 100, 12, 120]


def test_adaptation_scores_only_samples_that_it_did_not_adapt_to(model, tmp_path, monkeypatch):
    monkeypatch.setattr(experiments.find("adaptation"), "SAMPLES", 9)
    data = tmp_path / "data"
    write_drawings(data / "train", range(3), range(4))
    write_drawings(data / "test", range(3), range(4, 12))
    result = harness.run("adaptation", tmp_path / "out", model=model, data=data, trials=1)
    assert result["settings"]["scored"] == 24 - 9
    assert result["guards"]["all classes"] == [None]  # nine samples are too few to adapt to


def test_the_exports_of_a_model_agree_with_it(model, tmp_path):
    data = write_drawings(tmp_path / "data", range(3), range(2))
    result = harness.run("export-agreement", tmp_path / "out", model=model, data=data, nir=2)
    assert (result["onnx"]["same_labels"], result["nir"]["same_labels"]) == (6, 2)
