"""Surprise gating, controlled forgetting and meta-learned plasticity, against their equations."""

import numpy as np
import pytest
import torch

from everspike.errors import ModelError
from everspike.plasticity.forgetting import ControlledForgetting
from everspike.plasticity.meta import MetaPlastic
from everspike.plasticity.surprise import Predictor, Surprise

LINES = np.eye(3)


def predictor(modulator, **options):
    """It expects each stimulus to be followed by the next."""
    return Predictor(np.roll(LINES, 1, 1), modulator, np.random.default_rng(0).random, **options)


def test_surprise_jumps_at_its_threshold():
    below, at, idle, negative = Surprise(0.1, 2.0, 0.5)(np.array([0.5 - 1e-12, 0.5, 0, -1]))
    assert below == pytest.approx(0.1 * np.tanh(0.5))
    assert at - below == pytest.approx(2 * np.tanh(0.5))
    assert idle == negative == 0


def test_an_exact_prediction_is_silent_and_changes_nothing():
    network = predictor(lambda activity: 1.0)
    activity = [network.step(LINES[step % 3], LINES[(step + 1) % 3]) for step in range(30)]
    assert not np.any(activity)
    assert np.array_equal(network.layer.weights, np.tile(np.roll(LINES, 1, 1), 4))


@pytest.mark.parametrize(("rate", "row"), [(0.4, [0, 0.9, 0.1]), (8, [0, 0, 2])])
def test_a_wrong_prediction_moves_both_populations_alike(rate, row):
    network = predictor(lambda activity: rate, copies=1)
    network.step(LINES[0], LINES[2])  # the voltage and the input's trace both reach a half
    np.testing.assert_allclose(network.layer.weights, np.tile([row, LINES[2], LINES[0]], 2))


def test_a_failed_prediction_opens_the_gate_and_learning_shuts_it():
    gated, shut = (predictor(Surprise(0, 0.2, threshold), window=5) for threshold in (0.2, 9))
    for network in (gated, shut):
        activity = [network.step(LINES[0], LINES[2])[0] for _ in range(100)]
        assert max(activity) > 0.4
        assert (np.mean(activity[-30:]) < 0.2) == (network is gated)
    assert gated.transitions()[0, 2] > 0.8
    assert shut.transitions()[0, 2] == 0


def bar(position):
    return np.roll(np.arange(48) < 16, 16 * position) * 1.0


def taught(dopamine):
    random = np.random.default_rng(0)
    layer = ControlledForgetting(random.random((48, 5)), random, dopamine=dopamine)
    return layer, layer.learn(bar(0))


def test_a_novel_input_takes_one_unused_neuron_whose_weights_keep_unit_length():
    layer, first = taught(dopamine=True)
    before = layer.layer.weights.copy()
    (winner,) = set(layer.learn(bar(1)))
    assert winner not in first
    assert np.flatnonzero((layer.layer.weights != before).any(0)).tolist() == [winner]
    np.testing.assert_allclose(np.linalg.norm(layer.layer.weights, axis=0), 1)
    assert layer.layer.weights[:, winner] @ bar(1) / 4 > 0.99
    assert set(layer.learn(bar(0))) == set(first)
    assert layer.winners(np.array([bar(0), bar(1)])).tolist() == [first[0], winner]


def test_without_dopamine_nothing_is_learned_at_once():
    layer, _ = taught(dopamine=False)
    assert (bar(0) / 4 @ layer.layer.weights).max() < 0.7


@pytest.mark.parametrize(("dopamine", "rate"), [(True, 1.0), (False, 0.01)])
def test_the_winner_moves_towards_the_input_trace(dopamine, rate):
    class Regular:
        poisson = staticmethod(lambda rates: rates)

    start = np.array([[1.0], [0], [0]])
    layer = ControlledForgetting(start, Regular(), dopamine=dopamine, ceiling=0.45, spikes=1)
    layer.learn(np.array([0.0, 3, 4]))
    trace = np.array([0, 0.6, 0.8]) * (1 - np.exp(-1)) / (1 - np.exp(-1 / 40)) / 40
    moved = np.minimum((1 - rate) * start[:, 0] + rate * trace, 0.45)
    np.testing.assert_allclose(layer.layer.weights[:, 0], moved / np.linalg.norm(moved))


@pytest.mark.parametrize("sample", [np.zeros(48), -bar(0), bar(0) * np.nan, np.ones(7)])
def test_a_sample_that_is_no_rate_vector_is_refused(sample):
    layer, _ = taught(dopamine=True)
    before = layer.layer.weights.copy()
    with pytest.raises(ModelError):
        layer.learn(sample)
    assert np.array_equal(layer.layer.weights, before)


def meta(**options):
    torch.manual_seed(0)
    model = MetaPlastic(3, 1, 2, 2, modulating=2, **options).double()
    return model, 2 * torch.rand(5, 2, 3).double(), 2 * torch.rand(5, 2, 1).double()


def test_without_modulators_the_network_is_fixed():
    model, inputs, signals = meta()
    model.start.data.abs_()
    episode, voltage = model(inputs, signals, gain=0), 0
    for step, spikes in enumerate(episode.spikes):
        voltage = 0.5 * voltage + inputs[step] @ model.start + model.drive(signals[step])
        assert torch.equal(spikes.bool(), voltage > 1)
        voltage = voltage * (1 - spikes)
    assert episode.spikes.any()
    assert torch.equal(episode.weights, model.start.expand(2, 3, 2))


def test_the_inner_rule_follows_its_traces_and_starts_each_episode_afresh():
    model, _, signals = meta(fire=torch.ones_like)  # every neuron fires at every step
    inputs = torch.tensor([1.0, 0, 1]).double()[:, None, None].expand(3, 2, 3)
    up, down = model.release.weight.sum(1).chunk(2)
    # With decays of a half, x is 0, 1/2, 1/4 and y is 0, 1/2, 3/4.
    plus, minus = 0 + 0.5 + (0.25 + 0.25), 0 + 0 + 0.75
    wanted = model.start + model.amplitudes[0] * up * plus - model.amplitudes[1] * down * minus
    for _ in range(2):
        assert torch.allclose(model(inputs, signals[:3]).weights[0], wanted)


def test_with_smooth_spikes_the_outer_gradient_matches_finite_differences():
    model, inputs, signals = meta(fire=torch.sigmoid)
    model(inputs, signals).outputs.square().sum().backward()
    for parameter in model.parameters():
        direction, losses = torch.randn_like(parameter), []
        for step in (1e-6, -2e-6, 1e-6):
            parameter.data += step * direction
            losses.append(model(inputs, signals).outputs.square().sum().item())
        slope = (parameter.grad * direction).sum().item()
        assert abs(slope) > 1e-5
        assert (losses[0] - losses[1]) / 2e-6 == pytest.approx(slope, rel=1e-4)
