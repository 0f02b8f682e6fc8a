"""Verdicts change the class that was shown, and nothing else."""

import json
from functools import partial

import numpy as np
import pytest
from samples import (
    drawing,
    drawings,
    reference_features,
    refusal,
    saved,
    succeed,
    untrained_model,
    write_drawings,
)

import everspike

PROBES = [drawing(shape, 50) for shape in range(8)]


@pytest.mark.parametrize("right", [True, False])
def test_a_verdict_adds_the_trace_times_the_modulator(model, right):
    model.learn("new", drawings(5))
    picture, features = drawing(5, 9), partial(reference_features, model)
    before, others = model.scores([picture])[0], model.scores(PROBES)[:, 1:]
    belief = 1 / np.exp(15.0 * (before - before[0])).sum()
    modulator = 0.25 + 1.5 * (1 - belief) if right else -0.4 * belief
    assert model.feedback([picture, picture], "new", right=right) == 1
    total = features(drawings(5)).sum(0) + modulator * features([picture])[0]
    expected = total / np.linalg.norm(total) * (1 + 0.01 / 5) ** 0.5
    np.testing.assert_allclose(model.state.bank.prototypes.weights[0], expected, atol=5e-4)
    np.testing.assert_array_equal(model.scores(PROBES)[:, 1:], others)


def test_verdicts_raise_accuracy_and_random_ones_do_not():
    shapes = range(10, 30)
    test = {str(shape): drawings(shape, range(50, 55)) for shape in shapes}
    stream = [(str(shape), drawing(shape, take)) for take in range(1, 13) for shape in shapes]
    random, accuracies = np.random.default_rng(0), {}
    for verdicts in ("none", "true", "random"):
        model = untrained_model()
        model.learn_classes({str(shape): [drawing(shape, 0)] for shape in shapes})
        for truth, picture in stream * (verdicts != "none"):
            shown = model.predict([picture])[0].label
            right = shown == truth if verdicts == "true" else random.random() < 0.2
            model.feedback([picture], shown, right=right)
        hits = [each.label == name for name in test for each in model.predict(test[name])]
        accuracies[verdicts] = np.mean(hits)
    assert accuracies["true"] > max(accuracies["none"], accuracies["random"]) + 0.03


def test_wrong_verdicts_take_samples_from_a_class_and_then_fade(model):
    model.learn("new", drawings(5))
    for take in range(10, 70):
        model.feedback([drawing(5, take)], "new", right=False)
    assert model.predict([drawing(5, 9)])[0].label != "new"
    weights = [verdict.weight for verdict in model.state.bank["new"].verdicts.values()]
    assert np.mean(weights[:10]) < 4 * np.mean(weights[-10:]) <= 0


def test_a_repeated_verdict_counts_once_and_a_reversed_one_replaces_it(model):
    direct, picture = untrained_model(), drawing(0, 9)
    direct.feedback([picture], "shape 1", right=False)
    assert [model.feedback([picture], "shape 1", right=True) for _ in range(2)] == [1, 0]
    assert model.feedback([picture], "shape 1", right=False) == 1
    np.testing.assert_array_equal(model.scores(PROBES), direct.scores(PROBES))


@pytest.mark.parametrize("method", ["whitened", "safa"])
def test_feedback_survives_saving_and_reset_undoes_it_exactly(method, tmp_path):
    model = untrained_model(method)
    model.learn("new", drawings(5))
    original, scores = saved(model, tmp_path), model.scores(PROBES)
    model.feedback(drawings(6), "new", right=True)
    saved(model, tmp_path)
    loaded = everspike.load(tmp_path / "saved.espk")
    for each in (model, loaded):
        each.feedback(drawings(0), "shape 0", right=False)
        each.feedback(drawings(7), "new", right=True)
    assert saved(loaded, tmp_path) == saved(model, tmp_path) != original
    assert (loaded.reset_feedback("shape 0"), loaded.reset_feedback()) == (5, 10)
    np.testing.assert_array_equal(loaded.scores(PROBES), scores)
    assert saved(loaded, tmp_path) == original


def test_learn_and_forget_stay_exact_and_feedback_goes_with_its_class(model, tmp_path):
    model.feedback(drawings(0), "shape 0", right=True)
    before, scores = saved(model, tmp_path), model.scores(PROBES)
    model.learn("new", drawings(5))
    taught = model.scores(PROBES)
    np.testing.assert_array_equal(taught[:, 1:], scores)
    model.feedback(drawings(6), "new", right=True)
    model.learn("shape 0", drawings(7))
    model.forget("new", "shape 0", taught_only=True)
    assert saved(model, tmp_path) == before
    model.learn("new", drawings(5))
    np.testing.assert_array_equal(model.scores(PROBES), taught)
    model.forget("shape 0", base=True)
    assert model.info()["feedback"] == {}


def test_a_refused_verdict_changes_nothing(model, tmp_path):
    before = saved(model, tmp_path)
    for samples, label, right in [
        ([*PROBES, tmp_path / "gone.png"], "shape 0", True),
        ([], "shape 0", True),
        (PROBES, "horse", True),
        (PROBES, "shape 0", "wrong"),
    ]:
        with pytest.raises(everspike.EverspikeError):
            model.feedback(samples, label, right=right)
    assert saved(model, tmp_path) == before


def test_the_command(model_file, tmp_path):
    original, folder = model_file.read_bytes(), write_drawings(tmp_path / "seen", [0])
    for arguments, expected in [
        ((folder, "--label", "shape 0"), "choose one"),
        ((folder, "--label", "shape 0", "--right", "--wrong"), "choose one"),
        ((folder, "--right"), "--label"),
        (("--label", "shape 0", "--right"), "give the files"),
        ((folder, "--reset"), "no files"),
        ((folder, "--label", "horse", "--wrong"), "no class named 'horse'"),
    ]:
        assert expected in refusal("feedback", model_file, *arguments)
    expected = everspike.load(model_file)
    for label, verdict in (("shape 0", "--right"), ("shape 1", "--wrong")):
        assert "5 new verdicts" in succeed(
            "feedback", model_file, folder, "--label", label, verdict
        )
        expected.feedback(drawings(0), label, right=verdict == "--right")
    assert model_file.read_bytes() == saved(expected, tmp_path)
    succeed("feedback", model_file, "--reset", "--label", "shape 1")
    assert json.loads(succeed("info", model_file, "--json"))["feedback"] == {"shape 0": 5}
    succeed("feedback", model_file, "--reset")
    assert model_file.read_bytes() == original
