import json
from collections import Counter

import numpy as np
import pytest
from samples import drawing, drawings, refusal, succeed, write_drawings

from everspike import load
from everspike.model.evaluation import openness


def test_hits_and_false_accepts_by_hand():
    right, scores = np.array([True, True, False, True]), np.array([0.95, 0.75, 0.99, 0.1])
    found = openness(right, scores, np.arange(10) / 10, 0.85)
    assert (found["hits"], found["false_accepts"], found["negatives"]) == (0.25, 0.1, 10)
    curve = [(point["false_accepts"], point["hits"]) for point in found["curve"]]
    assert curve == [(0.1, 0.25), (0.2, 0.5), (0.3, 0.5), (0.5, 0.5)]


def test_a_poor_class_its_confusions_and_its_files_are_shown(model_file, tmp_path):
    folder = write_drawings(tmp_path / "test", [1, 2], range(100, 105))
    (folder / "shape 2").rename(folder / "shape 0")
    others = write_drawings(tmp_path / "others", range(5, 9))
    files = sorted(folder.glob("*/*"))
    labels = [each.label for each in load(model_file).predict(files)]
    wrong = [(f, label) for f, label in zip(files, labels, strict=True) if label != f.parent.name]
    result = json.loads(succeed("evaluate", model_file, folder, "--negatives", others, "--json"))
    assert result["classes"]["shape 0"]["accuracy"] == labels[:5].count("shape 0") / 5 < 0.5
    assert [(each["path"], each["label"]) for each in result["mistakes"]] == [
        (str(file), label) for file, label in wrong
    ]
    confusions = {(each["truth"], each["label"]): each["count"] for each in result["confusions"]}
    assert confusions == Counter((file.parent.name, label) for file, label in wrong)
    accepted = [each.known for each in load(model_file).predict(sorted(others.glob("*/*")))]
    assert result["known"]["false_accepts"] == np.mean(accepted)
    text = succeed("evaluate", model_file, folder, "--negatives", others)
    assert str(wrong[0][0]) in text
    assert text.index("\nshape 0") < text.index("\nshape 1")


def test_evaluate_runs_the_network_only_through_its_meter(model, monkeypatch):
    monkeypatch.delattr(type(model.extractor.engine), "run")
    assert model.evaluate({"shape 0": drawings(0)})["energy"]["prediction"]["spikes"] > 0


def test_top_and_threshold(model, model_file, tmp_path):
    scores = dict(zip(model.classes, model.scores([drawing(1, 0)])[0].tolist(), strict=True))
    ranked = sorted(scores.items(), key=lambda item: -item[1])
    (answer,) = model.predict([drawing(1, 0)], top=9, threshold=ranked[0][1])
    assert [(answer.label, answer.score), *answer.others] == ranked
    assert answer.known
    folder = write_drawings(tmp_path / "new", [1], [0])
    line = json.loads(
        succeed("predict", model_file, folder, "--json", "--top", 2, "--threshold", 2)
    )
    assert (line["known"], line["others"]) == (
        False,
        [{"label": ranked[1][0], "score": ranked[1][1]}],
    )


def test_features_are_what_scores_are_made_of(model):
    features, weights = model.features(drawings(1)), model.state.bank.prototypes.weights
    assert np.linalg.norm(features, axis=1) == pytest.approx(1)
    np.testing.assert_allclose(features @ weights.T, model.scores(drawings(1)), atol=1e-3)


def test_the_report_follows_the_rule_for_overwriting(model_file, tmp_path):
    command = "evaluate", model_file, write_drawings(tmp_path / "test", [1]), "--report"
    succeed(*command, tmp_path / "report.html")
    assert "shape 1" in (tmp_path / "report.html").read_text("utf-8")
    assert "--force" in refusal(*command, tmp_path / "report.html")
    assert "of its own" in refusal(*command, model_file, "--force")
