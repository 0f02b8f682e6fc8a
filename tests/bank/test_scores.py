"""The C arithmetic against NumPy in float64."""

from dataclasses import replace

import numpy as np
import pytest

from everspike.bank import Bank, Calibration, Head, Lessons, _core
from everspike.bank.head import directions
from everspike.fewshot import normalise


def random_head(random, size, rank):
    head = Head.plain(random.uniform(0.01, 0.1, size), random.normal(size=size))
    axes = np.linalg.qr(random.normal(size=(size, rank)))[0].T
    return head.damped(axes, random.uniform(0.2, 0.95, rank)), axes


@pytest.mark.parametrize(("size", "rank"), [(1, 0), (7, 3), (48, 0), (300, 40), (1536, 256)])
def test_a_score_is_the_gain_times_the_cosine_less_the_penalty(size, rank):
    random = np.random.default_rng(size)
    head, _ = random_head(random, size, rank)
    examples, queries = (
        random.integers(-900, 900, (4, 3, size)),
        random.integers(-900, 900, (9, size)),
    )
    rivals = normalise(random.normal(size=(5, size)))
    classes = {
        str(n): Lessons(examples={bytes([k]): row for k, row in enumerate(rows)})
        for n, rows in enumerate(examples)
    }
    head = replace(head, rivals=directions(rivals))
    bank = Bank(head, classes, Calibration(noise=1.5, rival_weight=0.5))
    asked, means = normalise(head(queries)), normalise(head(examples.mean(1)))
    penalty = 0.5 * np.maximum((asked @ rivals.T).max(1, keepdims=True), 0)
    np.testing.assert_allclose(
        bank.scores(queries), 1.5**0.5 * asked @ means.T - penalty, atol=2e-3
    )
    one_by_one = np.concatenate([bank.scores(row[None]) for row in queries])
    np.testing.assert_array_equal(one_by_one, bank.scores(queries))


def test_the_head_damps_each_axis_by_its_share_and_can_be_undone():
    random = np.random.default_rng(0)
    head, axes = random_head(random, 60, 4)
    head = replace(head, scale=np.ones(60, np.float32), bias=np.zeros(60, np.float32))
    head = head.damped(axes, np.array([0.9, 0.5, 0.25, 0]))
    np.testing.assert_allclose(head(axes), [[0.1], [0.5], [0.75], [1]] * axes, atol=5e-3)
    change = random.normal(size=60)
    np.testing.assert_allclose(head(head.undo(change)), change, atol=1e-9)


def test_the_gain_by_hand():
    gains = [Calibration(noise=2.25).gain(count) for count in (1, 2, 4, 10**9)]
    assert gains == pytest.approx([2**0.5, 2**0.5, 1.25, 1])


def test_what_has_no_direction_scores_zero():
    huge = np.full(4, 9e19, np.float32)
    totals = np.array([[0, 0, 0, 0], [2**62, 1, 1, 1]])
    assert not Head.plain(huge, 0 * huge).vectors(totals).any()
    assert not directions(np.array([[np.nan, 1.0], [0, 0]])).any()


def test_arrays_of_the_wrong_size_are_refused():
    row, out = np.zeros(4, np.int16), np.zeros(1, np.float32)
    for arguments in [
        (row, 3, row, out, row),
        (row, 0, row, out, row),
        (row, 4, row[:2], out, row),
    ]:
        with pytest.raises(ValueError, match="wrong size"):
            _core.scores(*arguments, 0.5, out)
    with pytest.raises(ValueError, match="wrong size"):
        _core.directions(np.zeros(4, np.float32), 4, row[:3])
