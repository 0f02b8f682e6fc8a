import numpy as np
import pytest
from sklearn.covariance import oas

from everspike.assemble import heads, whitening
from everspike.graph import Readout


def mapped(values, axes, factors):
    return values - (values @ axes.T * (1 - factors)) @ axes


@pytest.mark.parametrize("size", [5, 80])
def test_it_is_the_inverse_root_of_the_shrunk_scatter(size):
    random, labels = np.random.default_rng(0), np.repeat(range(6), 7)
    values = random.normal(size=(42, size)) @ random.normal(size=(size, size))
    values += 9 * random.normal(size=(6, size))[labels]
    scatter = sum(7 * np.cov(values[labels == each].T, bias=True) for each in range(6)) / 42
    least = 0.5 * np.trace(scatter) / size
    root = mapped(np.eye(size), *whitening.fit(values, labels, size, 0.5))
    wanted = least * np.linalg.inv(scatter + least * np.eye(size))
    np.testing.assert_allclose(root @ root.T, wanted, atol=1e-7)


def test_the_shrinkage_that_it_finds_is_scikit_learns():
    values = np.random.default_rng(0).normal(size=(60, 40)) * np.linspace(0.2, 2, 40) ** 2
    share, labels = oas(values)[1], np.zeros(60, int)
    assert 0.2 < share < 0.9
    found, wanted = (whitening.fit(values, labels, 40, s)[1] for s in (None, share / (1 - share)))
    np.testing.assert_allclose(found, wanted, rtol=0.02)


def test_white_or_constant_features_are_left_nearly_alone():
    labels = np.repeat(range(10), 4)
    for values in (np.random.default_rng(0).normal(size=(40, 100)), np.ones((40, 100))):
        assert whitening.fit(values, labels, 64, None)[1].min() > 0.85


def test_a_head_of_low_rank_does_not_lift_the_axes_that_it_leaves_out(monkeypatch):
    monkeypatch.setattr(heads, "RANK", 2)
    spreads = np.array([900, 800, 700, 600, 500, 400])
    rows = np.rint(np.random.default_rng(0).normal(size=(4000, 6)) * spreads)
    readout = Readout((0,), ((1, 1),), np.ones(6, np.float32), np.zeros(6, np.float32))
    after = heads.whitened(readout, [rows])(rows).std(0)
    assert after[0] < 850 and (np.diff(after) < 0).all()


def test_a_reduction_keeps_the_main_directions_and_evens_out_their_scatter():
    random, labels = np.random.default_rng(0), np.repeat(range(10), 50)
    values = random.normal(size=(500, 4)) * [8, 2, 0.01, 0.01]
    weight = whitening.reduction(values, labels, 2)
    assert abs(weight[2:]).max() < 0.01
    # Each variance, over itself plus their mean.
    assert (values @ weight).var(0) / 34 == pytest.approx([64 / 98, 4 / 38], rel=0.2)
