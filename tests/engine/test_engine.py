"""An engine keeps nothing between calls, and refuses what it cannot run."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError, replace
from typing import Any

import numpy as np
import pytest
from networks import random_inputs, random_network

from everspike.engine import PATHS, Engine, _core, reference
from everspike.errors import EverspikeError, InputError, ModelError
from everspike.network import Input, Network, Readout, SpikingConv

NETWORK = random_network(1, Input(1, 9, 8, 3, peak=100), steps=6, depth=2, features=20)
INPUTS = random_inputs(NETWORK, 7)
EXPECTED = reference.run(NETWORK, INPUTS)


def test_the_portable_path_is_the_last_resort() -> None:
    assert PATHS[-1] == "portable"
    assert Engine(NETWORK).path == PATHS[0]


def test_batches_of_seven_one_and_seven() -> None:
    engine = Engine(NETWORK)
    assert len(np.unique(EXPECTED.products, axis=0)) == 7
    for size in (7, 1, 7, 0):
        products = engine.run(INPUTS[:size]).products
        np.testing.assert_array_equal(products, EXPECTED.products[:size], strict=True)


def test_two_engines_used_in_turn() -> None:
    other = random_network(2, NETWORK.input, steps=6)
    engines = Engine(NETWORK), Engine(other)
    expected = EXPECTED.products, reference.run(other, INPUTS).products
    for index in range(len(INPUTS)):
        for engine, products in zip(engines, expected, strict=True):
            assert (engine.run(INPUTS[index : index + 1]).products == products[index]).all()


def test_samples_stepped_in_turn_outlive_their_engine_and_inputs() -> None:
    engine, inputs = Engine(NETWORK), INPUTS.copy()
    streams = [engine.steps(sample) for sample in inputs]
    del engine
    inputs[:] = 0
    *_, last = zip(*streams, strict=True)
    assert (np.stack(last) == EXPECTED.products).all()


@pytest.mark.parametrize("threads", [2, 3, 16])
def test_threads_share_a_batch(threads: int) -> None:
    engine = Engine(NETWORK, threads=threads)
    assert (engine.run(INPUTS).products == EXPECTED.products).all()
    assert (engine.run(INPUTS, count=True).spikes == EXPECTED.spikes).all()


def test_threads_share_an_engine() -> None:
    with ThreadPoolExecutor(4) as pool:
        for activity in pool.map(Engine(NETWORK).run, [INPUTS] * 40):
            assert (activity.products == EXPECTED.products).all()


def test_arrays_need_not_be_contiguous() -> None:
    layers = [replace(layer, weight=np.asfortranarray(layer.weight)) for layer in NETWORK.layers]
    engine = Engine(replace(NETWORK, layers=tuple(layers)))
    assert (engine.run(INPUTS[::-2]).products == EXPECTED.products[::-2]).all()


def test_an_engine_cannot_be_changed() -> None:
    with pytest.raises(FrozenInstanceError):
        Engine(NETWORK).threads = 2


@pytest.mark.parametrize(
    ("sample", "fault"),
    [
        (INPUTS[0].astype(np.float32), "uint8"),
        (INPUTS[0, 0], "shape"),
        (INPUTS[0].swapaxes(1, 2), "shape"),
        (np.full_like(INPUTS[0], 101), "up to 100, not 101"),
    ],
)
def test_bad_inputs_are_refused(sample: np.ndarray, fault: str) -> None:
    engine = Engine(NETWORK)
    for call in (lambda one: engine.run(one[None]), engine.trace, engine.steps):
        with pytest.raises(InputError, match=fault):
            call(sample)


@pytest.mark.parametrize("setting", [{"path": "mmx"}, {"threads": 0}, {"kernel": "fast"}])
def test_bad_settings_are_refused(setting: dict[str, Any]) -> None:
    with pytest.raises(EverspikeError, match=next(iter(setting))):
        Engine(NETWORK, **setting)


# Frames, height, width, channels, peak; steps; the weight's shape; pool; stride, padding, burst;
# the readout's shape and pool; the kernel.
NUMBERS = (1, 4, 4, 2, 9, 4, 3, 3, 2, 5, 1, 1, 1, 1, 1, 20, 3, 2, 2, 0)


def pack_core(n: tuple[int, ...] = NUMBERS, path: str = PATHS[0], depth: int = 1) -> Any:
    ones = np.ones(5, np.float32)
    layer = (n[6:10], n[10:12], *n[12:15], 0.5, np.ones(90, np.int8), ones, ones, ones)
    layer += ((), b"", 0, 0, 0, 1, b"", b"")
    readout = n[15:17], n[17:19], np.ones(60, np.int8), ()
    return _core.pack(path, n[19], n[:5], n[5], (layer,) * depth, *readout)


@pytest.mark.parametrize("index", range(len(NUMBERS)))
def test_the_core_checks_every_number(index: int) -> None:
    def with_value(value: int) -> tuple[int, ...]:
        return (*NUMBERS[:index], value, *NUMBERS[index + 1 :])

    for value in (-(2**31), -1, 2**16, 2**31 - 1):
        with pytest.raises(ValueError):
            pack_core(with_value(value))
    # A nearby value may be valid. If it is accepted it must run, even on inputs above the peak.
    for numbers in map(with_value, range(8)):
        with contextlib.suppress(ValueError):
            inputs = np.full(numbers[:4], 255, np.uint8)
            _core.run(pack_core(numbers), inputs, np.empty(3, np.int32), np.empty(0))


@pytest.mark.parametrize("setting", [{"path": "mmx"}, {"depth": 0}, {"depth": 2}, {"depth": 257}])
def test_the_core_checks_paths_and_layers(setting: dict[str, Any]) -> None:
    with pytest.raises(ValueError):
        pack_core(**setting)


ONES = np.ones(2, np.float32)
POINTWISE = SpikingConv(np.ones((1, 1, 2, 2), np.int8), ONES, ONES, ONES, burst=100)
PROJECTED = {"shortcut": 0, "shortcut_scale": ONES, "shortcut_weight": np.ones((2, 2), np.int8)}


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"sources": (3,)}, "earlier layer"),
        ({"sources": (-1,)}, "earlier layer"),
        ({"sources": (0,) * 17}, "at most 16"),
        ({"sources": (0, 2)}, "one shape"),
        ({"sources": (0, 1, 1)}, "fit in a byte"),
        ({"sources": (0, 1), "pool": (2, 1)}, "fit in a byte"),
        ({"fill": (1,)}, "a value for each"),
        ({"shortcut": 3, "shortcut_scale": ONES}, "earlier layer"),
        ({"shortcut": 0, "shortcut_scale": ONES}, "does not fit"),
        ({"shortcut": 2, "shortcut_scale": ONES[:1]}, "each output channel"),
        ({"shortcut": 2, "shortcut_scale": ONES, "max_pool": True}, "both"),
        (PROJECTED, "does not fit"),
        ({**PROJECTED, "shortcut_stride": 0}, "whole number"),
        ({**PROJECTED, "shortcut_weight": np.ones((3, 2), np.int8)}, "receives"),
    ],
)
def test_the_graph_and_the_core_each_check_the_wiring(fields, fault):
    layers = POINTWISE, POINTWISE, replace(POINTWISE, stride=2), replace(POINTWISE)
    readout = Readout(np.ones((8, 2), np.int8), ONES, ONES, sources=(2,))
    network = Network(Input(1, 4, 4, 2), 1, layers, readout)
    Engine(network)
    with pytest.raises(ModelError, match=fault):
        replace(network, layers=(*layers[:3], replace(POINTWISE, **fields)))
    vars(layers[3]).update(fields)
    with pytest.raises(ValueError):
        Engine(network)


def test_summed_layers_count_towards_the_readouts_bound():
    readout = Readout(np.ones((2, 2), np.int8), ONES, ONES, pool=(256, 256))
    network = Network(Input(1, 256, 256, 2), 1, (POINTWISE, POINTWISE), readout)
    with pytest.raises(ModelError, match="could overflow"):
        replace(network, readout=replace(readout, sources=(0, 1)))


def test_the_core_checks_every_buffer() -> None:
    plan, sizes = pack_core(), np.array([32, 12, 40, 320])
    _core.run(plan, *(np.zeros(size, np.uint8) for size in sizes))
    for change in (*np.eye(4, dtype=int), *-np.eye(4, dtype=int)):
        with pytest.raises(ValueError, match="wrong size"):
            _core.run(plan, *(np.zeros(size, np.uint8) for size in sizes + change))
    with pytest.raises(ValueError, match="wrong size"):
        _core.start(plan, np.zeros(31, np.uint8))

    state, products = _core.start(plan, np.zeros(32, np.uint8)), np.empty(3, np.int32)
    with pytest.raises(ValueError, match="wrong size"):
        _core.step(state, products[:2])
    with pytest.raises(ValueError):
        _core.step(plan, products)
    for _ in range(4):
        _core.step(state, products)
    with pytest.raises(ValueError, match="no step left"):
        _core.step(state, products)
