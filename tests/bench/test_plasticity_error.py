"""The tasks of the error-driven and gated rules, at a small size."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

from everspike.bench.datasets import Dataset
from everspike.bench.plasticity.tasks import _sequences, evidence, forgetting, pattern, surprise
from everspike.bench.plasticity.tasks._recurrent import OFF
from everspike.errors import InputError

ROOT = Path(__file__).parents[2]


def test_the_manuals_example_learns():
    page, found = (ROOT / "docs/research.md").read_text("utf-8").partition("### From error")[2], {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], found)
    assert np.array_equal(found["answers"], found["labels"])


def test_evidence_trials_ask_for_the_majority_after_a_silent_second():
    inputs, targets = zip(*evidence.trials(np.random.default_rng(0), 50), strict=True)
    groups = np.reshape(inputs, (225, 50, 4, 10)).sum(-1)
    cues = groups[:105, :, :2].reshape(7, 15, 50, 2).sum(1).argmax(-1)
    assert np.array_equal(cues.sum(0) > 3, targets[-1][:, 1])
    assert not groups[105:210, :, :3].any()
    assert [target is not None for target in targets] == [False] * 210 + [True] * 15


def test_mdgl_learns_a_pattern_and_keeps_each_neurons_sign():
    recipe = replace(pattern.RECIPE, updates=30, rate=0.03, readout_rate=0.1)
    network, _, curve = pattern.train("MDGL", 0, recipe)
    assert curve[-1] < 0.5 * pattern.train(OFF, 0, recipe)[2][-1]
    recurrent = network.layer.weights[pattern.INPUTS :]
    assert recurrent[:80].min() == recurrent[80:].max() == 0
    assert np.count_nonzero(recurrent) < 0.12 * recurrent.size


def test_dopamine_keeps_digits_that_the_control_forgets():
    digits = forgetting.Digits(*load_digits(return_X_y=True))
    taught, asked = digits.part(slice(80)), digits.part(slice(80, 300))
    kept, lost = (
        forgetting.train(rule, 0, taught, asked)[1][-1]
        for rule in (forgetting.RULE, forgetting.OFF)
    )
    assert kept > lost + 0.2


def test_the_gates_rival_is_the_quickest_rate_that_is_as_accurate():
    steady = np.array([[0.9, 0.92, 0.897, 0.88], [0.99, 0.8, 0.9, 0.7]])
    assert surprise.rivals(steady, np.array([[1, 30, 20, 10]] * 2)).tolist() == [2, 2]
    rules = [[0, 0, 0, 0], [0.1, 0.2, 0.8, 0.6], [0.1, 0.1, 0.1, 0.2]]
    steady, recovery = surprise.figures(np.array([[rules]]))
    assert (steady.item(), recovery.item()) == pytest.approx((0.4, 3))


@pytest.mark.parametrize(
    ("train", "test", "cause"),
    [({"a": [1, 2]}, {"b": [1]}, "'b' has no training"), ({"a": [1]}, {"a": [1]}, "too few")],
)
def test_data_that_cannot_be_divided_is_refused(train, test, cause):
    with pytest.raises(InputError, match=cause):
        _sequences.Data(Dataset("set", "sound", train, {}, test), np.atleast_2d, False)
