"""Every path and kernel gives the right spikes: worked by hand, or the reference's."""

from dataclasses import replace

import numpy as np
import pytest
from networks import random_inputs, random_network, rounding_case, saturated_case, with_readout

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


@pytest.mark.parametrize("seed", range(20))
def test_threads_share_one_sample(seed, monkeypatch):
    monkeypatch.setattr(runner, "TEAM_UPDATES", 0)
    network = random_network(seed)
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
