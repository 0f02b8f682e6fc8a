import numpy as np
import pytest
import torch
from networks import random_graph, random_inputs, random_network
from torch.nn import functional

from everspike.engine import Engine, reference
from everspike.model.metering import Meter, energy_report
from everspike.network import Input, Network, Readout, SpikingConv


def copying_layer(burst, **options):
    """3x3, from one channel to two, each of which copies the centre."""
    weight = np.zeros((3, 3, 1, 2), np.int8)
    weight[1, 1] = 1
    ones = np.ones(2, np.float32)
    return SpikingConv(weight, ones, 0 * ones, ones, leak=0.0, burst=burst, padding=1, **options)


def small_network():
    ones = np.ones(3, np.float32)
    second = SpikingConv(np.zeros((3, 3, 2, 3), np.int8), ones, 2 * ones, ones, padding=1)
    readout = Readout(np.ones((3, 5), np.int8), *np.ones((2, 5), np.float32), pool=(2, 2))
    return Network(Input(1, 3, 3, 1), 2, (copying_layer(burst=4), second), readout)


def measured(network, samples):
    meter = Meter(Engine(network))
    for sample in samples:
        meter.add(sample)
    return meter.costs()


def picture(corner, centre):
    sample = np.zeros((1, 3, 3, 1), np.uint8)
    sample[0, 0, 0], sample[0, 1, 1] = corner, centre
    return sample


@pytest.mark.parametrize(
    "samples", [[picture(2, 4)], [picture(0, 3), picture(3, 5)] * 32], ids=["1", "64"]
)
def test_counts_match_a_network_worked_by_hand(samples):
    # On average the corner fires 1 spike and the centre a burst of 3, in 2 channels at 2 steps.
    first, second, readout = measured(small_network(), samples)
    assert first.spikes == 16
    # 49 taps fall inside a 3x3 picture, once for both steps; 18 neurons scale once and leak once.
    assert first.multiply_accumulates == 49 * 2 + 18 * 2
    assert first.accumulates == 18 * 2 * 4
    # A corner spike reaches 4 positions and a centre spike 9, in 3 channels; 27 neurons compare.
    assert second.accumulates == (4 * 4 + 12 * 9) * 3 + 27 * 2
    assert second.multiply_accumulates == 27 * 3
    assert second.spikes == 54
    assert second.dense_multiply_accumulates == 49 * 2 * 3 + 27
    # The pool takes in 4 of the 9 positions.
    assert readout.accumulates == 4 * 3 * 2 * 5
    assert second.joules == pytest.approx(426 * 0.9e-12 + 81 * 4.6e-12, rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(12))
def test_accumulates_equal_a_convolution_with_weights_of_one(seed):
    network = random_network(seed)
    sample = np.random.default_rng(seed).integers(0, network.input.peak + 1, network.input.shape)
    sample = sample.astype(np.uint8)
    spikes, costs = reference.trace(network, sample), measured(network, [sample])
    for layer, source, fired, cost in zip(network.layers[1:], spikes, spikes[1:], costs[1:]):  # noqa: B905
        images = torch.from_numpy(source).double().permute(0, 3, 1, 2)
        pooled = functional.avg_pool2d(images, layer.pool, divisor_override=1)
        ones = torch.ones(layer.weight.shape).double().permute(3, 2, 0, 1)
        reached = functional.conv2d(pooled, ones, None, layer.stride, layer.padding).sum()
        assert cost.accumulates == reached + fired.size * layer.burst


@pytest.mark.parametrize("seed", range(8))
def test_sums_and_shortcuts_cost_a_convolution_with_weights_of_one(seed):
    network = random_graph(seed)
    sample = random_inputs(network, 1, seed)[0]
    spikes, costs = reference.trace(network, sample), measured(network, [sample])
    images = [torch.from_numpy(each).double().permute(0, 3, 1, 2) for each in spikes]
    for layer, fired, cost in zip(network.layers[1:], spikes[1:], costs[1:], strict=False):
        ones = torch.ones(layer.weight.shape).double().permute(3, 2, 0, 1)
        summed = sum(images[n] for n in layer.sources)
        reached = functional.conv2d(summed, ones, None, layer.stride, layer.padding)
        expected = reached.sum() + fired.size * layer.burst
        if layer.max_pool:
            members = functional.avg_pool2d(torch.ones_like(reached), 3, 2, 1, divisor_override=1)
            expected += (members - 1).sum()
        if layer.shortcut_weight is not None:
            ones = torch.ones(*layer.shortcut_weight.T.shape, 1, 1).double()
            expected += functional.conv2d(
                images[layer.shortcut], ones, None, layer.shortcut_stride
            ).sum()
        elif layer.shortcut is not None:
            expected += images[layer.shortcut].sum()
        assert cost.accumulates == expected
    last = sum(int(spikes[n].sum()) for n in network.readout.sources)
    assert costs[-1].accumulates == last * network.feature_count


def test_a_max_pool_and_a_projection_worked_by_hand():
    ones = np.ones(3, np.float32)
    second = SpikingConv(
        np.zeros((1, 1, 2, 3), np.int8),
        *[ones] * 3,
        shortcut=0,
        shortcut_scale=ones,
        shortcut_weight=np.zeros((2, 3), np.int8),
    )
    readout = Readout(np.ones((12, 3), np.int8), ones, ones)
    network = Network(Input(1, 3, 3, 1), 1, (copying_layer(4, max_pool=True), second), readout)
    first, second, _ = measured(network, [picture(0, 4)])
    # All 4 windows hold the centre. 18 currents are scaled, and 8 neurons each pick among 4.
    assert first == (4 * 2 * 3, 8 * 4 + 8 * 3, 49 * 2 + 18, 49 * 2 + 18)
    # Each spike reaches 3 weights in each convolution, and 12 neurons scale both sums.
    assert second == (0, 24 * 3 * 2 + 12, 12 * 2, 4 * 2 * 3 * 2 + 12)


def test_a_report_adds_scoring_to_a_prediction_and_five_passes_to_learning():
    network = small_network()
    costs = measured(network, [picture(2, 4)])
    report = energy_report(network, costs, classes=10, safa_rank=0)
    forward = sum(cost.multiply_accumulates for cost in costs)
    assert report["prediction"]["multiply_accumulates"] == forward + 12 * 5
    assert report["learning"]["multiply_accumulates"] == 5 * forward + 3 * 5
    assert report["prediction"]["firing_rate"] == (16 + 54) / (2 * (18 + 27))
    assert "estimate" in report
