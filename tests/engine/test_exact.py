"""Every path and kernel gives the right spikes: worked by hand, or the reference's."""

from dataclasses import replace

import numpy as np
import pytest
from networks import (
    levels_case,
    random_graph,
    random_inputs,
    random_network,
    rounding_case,
    saturated_case,
    with_readout,
)

from everspike.engine import PATHS, Engine, reference, runner
from everspike.network import Input, Network, Readout, SpikingConv


def floats(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def assert_engines_match_reference(network: Network, inputs: np.ndarray) -> None:
    expected = reference.run(network, inputs)
    spikes = reference.trace(network, inputs[0])
    for path in PATHS:
        for kernel in ("auto", "events", "dense"):
            engine, where = Engine(network, path, kernel=kernel), f"{path}, {kernel}"
            for got, wanted in zip(engine.trace(inputs[0]), spikes, strict=True):
                np.testing.assert_array_equal(got, wanted, where, strict=True)
            for got, wanted in zip(engine.run(inputs, count=True), expected, strict=True):
                np.testing.assert_array_equal(got, wanted, where, strict=True)
            *_, last = engine.steps(inputs[0])
            np.testing.assert_array_equal(last, expected.products[0], where, strict=True)


def test_a_network_worked_by_hand() -> None:
    # The kernel (2, -1) over the row 3 0 2 1 gives 6, -2 and 3, and so currents of 1.5, -0.5 and
    # 0.75. The last one's membrane goes 0.75, 1.125 (a spike), 0.75.
    weight = np.array([2, -1], np.int8).reshape(1, 2, 1, 1)
    first = SpikingConv(weight, floats(0.25), floats(0), floats(1))
    # Pooling the row gives 1, 2, 1, and so currents of 1, 3, 1. A membrane of exactly 1 does not
    # fire. It then reaches 3.5, which passes three levels and is capped at two.
    weight = np.full((1, 1, 1, 1), 4, np.int8)
    second = SpikingConv(weight, floats(0.5), floats(-1), floats(1), burst=2, pool=(1, 3))
    readout = Readout(np.array([[5, -7]], np.int8), floats(1, 1), floats(0, 0))
    network = Network(Input(1, 1, 4, 1), 3, (first, second), readout)
    inputs = np.array([3, 0, 2, 1], np.uint8).reshape(1, 1, 1, 4, 1)

    spikes = reference.trace(network, inputs[0])
    assert spikes[0].reshape(3, 3).tolist() == [[1, 0, 0], [1, 0, 1], [1, 0, 0]]
    assert spikes[1].ravel().tolist() == [0, 2, 0]
    activity = reference.run(network, inputs)
    assert activity.products.tolist() == [[10, -14]]
    assert activity.spikes.tolist() == [[4, 2]]
    assert np.stack(list(Engine(network).steps(inputs[0]))).tolist() == [
        [0, 0],
        [10, -14],
        [10, -14],
    ]
    assert_engines_match_reference(network, inputs)


@pytest.mark.parametrize("seed", range(60))
def test_random_networks(seed: int) -> None:
    network = random_network(seed)
    assert_engines_match_reference(network, random_inputs(network, 2, seed))


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs(seed):
    network = random_graph(seed)
    assert_engines_match_reference(network, random_inputs(network, 2, seed))


def copying(gain=1, bias=0.5, **options):
    """One channel that fires `gain` spikes for each unit of its input."""
    weight = np.ones((1, 1, 1, 1), np.int8)
    return SpikingConv(weight, floats(gain), floats(bias), floats(1), burst=30, **options)


def row_of_spikes(layers, row, sources=()):
    """Each layer's spikes for one row of pixels, and the readout's total."""
    network = with_readout(Input(1, 1, len(row), 1), 1, layers, features=1)
    readout = replace(network.readout, weight=np.ones_like(network.readout.weight), sources=sources)
    network, inputs = replace(network, readout=readout), np.uint8(row).reshape(1, 1, 1, -1, 1)
    assert_engines_match_reference(network, inputs)
    spikes = [layer.ravel().tolist() for layer in reference.trace(network, inputs[0])]
    return spikes, reference.run(network, inputs).products.item()


def test_summed_sources_worked_by_hand():
    layers = [copying(), copying(2), copying(sources=(0, 1)), copying(3, sources=(0,))]
    spikes, total = row_of_spikes(layers, [1, 0, 2], sources=(1, 3))
    assert spikes == [[1, 0, 2], [2, 0, 4], [3, 0, 6], [3, 0, 6]]
    assert total == 15


def test_shortcuts_worked_by_hand():
    direct = copying(shortcut=0, shortcut_scale=floats(-1.5))
    weight = np.full((1, 1), -4, np.int8)
    projected = copying(
        4,
        stride=2,
        shortcut=1,
        shortcut_scale=floats(0.25),
        shortcut_weight=weight,
        shortcut_stride=2,
    )
    spikes, _ = row_of_spikes([copying(), copying(3), direct, projected], [2, 1, 4])
    assert spikes[1:] == [[6, 3, 12], [3, 1, 6], [4 * 3 - 6, 4 * 6 - 12]]


def test_a_max_pool_and_filled_padding_worked_by_hand():
    # The largest current is the smallest pixel's, and the pool's padding does not compete.
    spikes, _ = row_of_spikes([copying(-1, 10.5, max_pool=True)], [5, 7, 9, 2, 8])
    assert spikes == [[5, 8, 8]]
    summing = replace(copying(), weight=np.ones((3, 3, 1, 1), np.int8), padding=1, fill=(2,))
    assert row_of_spikes([summing], [1, 0, 5])[0] == [[7 * 2 + 1, 6 * 2 + 6, 7 * 2 + 5]]


@pytest.mark.parametrize("burst", [8, 9, 100, 255])
def test_long_bursts_are_exact_at_every_level(burst):
    assert_engines_match_reference(*levels_case(burst))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("make", [random_network, random_graph])
def test_threads_share_one_sample(make, seed, monkeypatch):
    monkeypatch.setattr(runner, "TEAM_UPDATES", 0)
    network = make(seed)
    inputs = random_inputs(network, 1, seed)
    expected, spikes = reference.run(network, inputs), reference.trace(network, inputs[0])
    for path in PATHS:
        for kernel, threads in (("events", 2), ("dense", 3), ("auto", 20)):
            engine = Engine(network, path, threads, kernel)
            assert all(map(np.array_equal, engine.run(inputs, count=True), expected))
            assert all(map(np.array_equal, engine.trace(inputs[0]), spikes))


@pytest.mark.parametrize("burst", [1, 4, 15])
@pytest.mark.parametrize(("frames", "steps"), [(1, 1), (1, 4), (4, 4), (1, 9), (10, 10)])
def test_bursts_and_frames(burst: int, frames: int, steps: int) -> None:
    source = Input(frames, 11, 9, 2, peak=255 if frames == 1 else 1)
    network = random_network(100 + burst + steps, source, steps, depth=3, burst=burst)
    inputs = random_inputs(network, 2)
    assert reference.run(network, inputs).products.any()
    assert_engines_match_reference(network, inputs)


@pytest.mark.parametrize("peak", [1, 2, 129, 255])
@pytest.mark.parametrize("weights", [(-128,), (127,), (-128, 127), (127, -128)])
def test_the_largest_sums_are_exact(weights: tuple[int, ...], peak: int) -> None:
    network, inputs = saturated_case(weights, peak)
    assert reference.run(network, inputs).spikes.tolist() == [[4, 0, 0] * 100]
    assert_engines_match_reference(network, inputs)


def test_each_float_operation_rounds() -> None:
    network, inputs = rounding_case()
    assert reference.run(network, inputs).spikes.tolist() == [[0, 1] * 128]
    assert_engines_match_reference(network, inputs)


@pytest.mark.parametrize("weight", [-128, 127])
def test_the_largest_products_are_exact(weight: int) -> None:
    ones = np.ones(114, np.float32)
    layer = SpikingConv(np.zeros((1, 1, 1, 114), np.int8), ones, 256 * ones, ones, burst=255)
    readout = Readout(np.full((114, 114), weight, np.int8), ones, ones, pool=(3, 3))
    network = Network(Input(1, 3, 3, 1), 64, (layer,), readout)
    inputs = np.zeros((1, 1, 3, 3, 1), np.uint8)
    assert set(reference.run(network, inputs).products[0]) == {weight * 114 * 255 * 9 * 64}
    assert_engines_match_reference(network, inputs)


@pytest.mark.parametrize(("kernel", "stride", "padding"), [(15, 1, 14), (7, 2, 3), (1, 15, 0)])
def test_extreme_kernels(kernel: int, stride: int, padding: int) -> None:
    rng = np.random.default_rng(kernel)
    weight = rng.integers(-128, 128, (kernel, kernel, 3, 5), np.int8)
    ones = np.ones(5, np.float32)
    layer = SpikingConv(weight, ones / 50, ones / 2, ones, stride=stride, padding=padding)
    network = with_readout(Input(4, 2, 31, 3, peak=1), 4, [layer])
    assert_engines_match_reference(network, random_inputs(network, 2))


def test_silence() -> None:
    network = random_network(3, steps=4)
    layers = tuple(replace(layer, bias=0 * layer.bias) for layer in network.layers)
    network = replace(network, layers=layers)
    inputs = 0 * random_inputs(network, 1)
    assert not reference.run(network, inputs).spikes.any()
    assert_engines_match_reference(network, inputs)


@pytest.mark.parametrize("frames", [1, 6])
def test_each_step_is_the_answer_of_a_shorter_network(frames: int) -> None:
    network = random_network(7, Input(frames, 9, 8, 3), steps=6, depth=2)
    inputs = random_inputs(network, 1)
    stepped = list(Engine(network).steps(inputs[0]))
    assert len(stepped) == 6
    for steps, products in enumerate(stepped, 1):
        source = replace(network.input, frames=min(frames, steps))
        shorter = replace(network, input=source, steps=steps)
        assert (products == reference.run(shorter, inputs[:, :steps]).products[0]).all()
