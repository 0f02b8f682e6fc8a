import numpy as np
import pytest
import torch
from graphs import random_inputs, random_mobilenet, random_network, random_resnet
from torch.nn import functional

from everspike.engine import Engine, Meter
from everspike.graph import (
    INPUT,
    Add,
    Builder,
    Conv,
    Cost,
    Fire,
    Input,
    MaxPool,
    Readout,
    Round,
    Scale,
    SpikeProduct,
)

TWO, THREE = np.ones(2, np.float32), np.ones(3, np.float32)


def copies(graph, source=INPUT):
    """3x3, from one channel to two, each of which copies the centre."""
    weight = np.zeros((3, 3, 1, 2), np.int8)
    weight[1, 1] = 1
    return graph.add(Conv(source, weight, TWO, 0 * TWO, padding=1))


def small_network():
    graph = Builder(Input(1, 3, 3, 1), 2)
    first = graph.add(Fire(copies(graph), TWO, leak=0.0, burst=4))
    current = graph.add(Conv(first, np.zeros((3, 3, 2, 3), np.int8), THREE, 2 * THREE, padding=1))
    last, weight = graph.add(Fire(current, THREE)), np.ones((3, 5), np.int8)
    return graph.finish(Readout((last,), ((2, 2),), *np.ones((2, 5), np.float32), weight))


def measured(network, samples, threads=1):
    meter = Meter(Engine(network, threads=threads))
    meter.run(np.stack(samples))
    return meter.costs()


def picture(corner, centre):
    sample = np.zeros((1, 3, 3, 1), np.uint8)
    sample[0, 0, 0], sample[0, 1, 1] = corner, centre
    return sample


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "samples", [[picture(2, 4)], [picture(0, 3), picture(3, 5)] * 32], ids=["1", "64"]
)
def test_counts_match_a_network_worked_by_hand(samples, threads):
    # On average the corner fires 1 spike and the centre a burst of 3, in 2 channels at 2 steps.
    first, second, readout = measured(small_network(), samples, threads)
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


def test_the_twin_that_skips_zeros_worked_by_hand():
    first, second, readout = measured(small_network(), [picture(2, 4)])
    assert first.sparse_multiply_accumulates == first.dense_multiply_accumulates == 49 * 2 + 18
    # The corner and the centre are each one activation in 2 channels, however often they fired.
    assert second.sparse_multiply_accumulates == (4 + 9) * 2 * 3 + 27
    assert readout.sparse_multiply_accumulates == 3 * 5 + 5
    row = second.row()
    assert row["sparse_int8_joules"] == pytest.approx(105 * 0.3e-12, rel=1e-9, abs=0)
    assert row["int8_joules"] == pytest.approx(426 * 0.1e-12 + 81 * 0.3e-12, rel=1e-9, abs=0)
    assert Cost(*second[:4]).row()["sparse_joules"] is None


def test_an_encoders_spike_counts_once_whatever_its_weight():
    graph = Builder(Input(2, 6, 6, 1, peak=32, spiking=True), 2)
    last = graph.add(Fire(copies(graph, graph.gather([INPUT], (2, 2))), 99 * TWO))
    sample = np.zeros((2, 6, 6, 1), np.uint8)
    sample[:, 2, 2, 0], sample[0, 3, 3] = (32, 16), 32
    first, _ = measured(graph.finish(graph.counts(last)), [sample])
    assert first.accumulates == 3 * 9 * 2 + 18 * 2
    assert first.sparse_multiply_accumulates == 9 * 2 + 18


def reached(node, values):
    """How many weights all the values reach: the convolution with weights of one."""
    images = torch.from_numpy(values).double().permute(0, 3, 1, 2)
    ones = torch.ones(node.weight.shape).double().permute(3, 2, 0, 1)
    return functional.conv2d(images, ones, None, node.stride, node.padding, 1, node.groups).sum()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("build", [random_network, random_resnet, random_mobilenet])
def test_counts_equal_convolutions_with_weights_of_one(build, seed):
    network = build(seed)
    sample = random_inputs(network, 1, seed)[0]
    values, costs = network.evaluate(sample), iter(measured(network, [sample]))
    accumulates = skipped = 0
    for index, node in enumerate(network.nodes):
        given, spiking = values[node.reads[0]], network.signals[node.reads[0]].kind == "spikes"
        if isinstance(node, Conv) and spiking:
            accumulates += reached(node, given)
            skipped += reached(node, given == 0 if network.passes > 1 else ~given.any(0)[None])
        elif isinstance(node, Scale):
            accumulates += given.sum() if spiking else given.size
        elif isinstance(node, MaxPool):
            inside = torch.ones(given.shape).permute(0, 3, 1, 2)
            accumulates += (functional.avg_pool2d(inside, 3, 2, 1, divisor_override=1) - 1).sum()
        elif isinstance(node, Fire):
            cost = next(costs)
            assert cost.accumulates == float(accumulates) + values[index].size * node.burst
            assert cost.dense_multiply_accumulates - cost.sparse_multiply_accumulates == skipped
            accumulates = skipped = 0


def test_a_max_pool_and_a_projection_worked_by_hand():
    graph = Builder(Input(1, 3, 3, 1))
    first = graph.add(Fire(graph.add(MaxPool(copies(graph), (3, 3), (2, 2), 1)), TWO, 0.0, 4))
    weight = np.zeros((1, 1, 2, 3), np.int8)
    parts = tuple(graph.add(Conv(first, weight, THREE, 0 * THREE)) for _ in range(2))
    last = graph.add(Fire(graph.add(Add(parts)), THREE))
    first, second, _ = measured(graph.finish(graph.counts(last)), [picture(0, 4)])
    # All 4 windows hold the centre. 18 currents are scaled, and 8 neurons each pick among 4.
    assert first[:4] == (4 * 2 * 3, 8 * 4 + 8 * 3, 49 * 2 + 18, 49 * 2 + 18)
    # Each spike reaches 3 weights in each convolution, and 12 neurons scale both sums.
    assert second[:4] == (0, 24 * 3 * 2 + 12, 12 * 2, (4 * 2 * 3 + 12) * 2)


def test_a_spike_product_and_rounding_worked_by_hand():
    graph = Builder(Input(1, 3, 3, 1))
    spikes = graph.add(Fire(copies(graph), TWO))
    rounded = graph.add(Round(graph.add(SpikeProduct(spikes, spikes, spikes)), TWO))
    _, last = measured(graph.finish(graph.counts(rounded)), [picture(2, 4)])
    # 4 spikes of K and 4 of Q each add a row of 2, and the readout adds 18 values. Those are scaled
    # and rounded, and 2 features are scaled. A dense product takes 9 x 2 x 2 twice.
    assert last == (0, 8 * 2 + 18, 18 * 2 + 2, 72 + 18 * 2 + 2, 8 * 2 + 18 * 2 + 2)
