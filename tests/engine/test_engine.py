"""An engine keeps nothing between calls, and refuses what it cannot run."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError, dataclass
from typing import Any

import numpy as np
import pytest
from graphs import random_inputs, random_mobilenet, random_network

from everspike.engine import PATHS, Engine, _core, reference
from everspike.engine.fusing import Fusion, Kind
from everspike.engine.memory import Lifetime, aligned, place
from everspike.engine.packing import SCALAR, pack
from everspike.errors import EverspikeError, InputError, ModelError
from everspike.graph import INPUT, Builder, Conv, Fire, Input, Node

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
    description, arrays = NETWORK.to_file()
    arrays = {name: np.asfortranarray(array) for name, array in arrays.items()}
    engine = Engine(NETWORK.from_file(description, arrays))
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


def test_a_pickled_engine_runs():
    engine = pickle.loads(pickle.dumps(Engine(NETWORK)))
    assert (engine.run(INPUTS).products == EXPECTED.products).all()


def test_a_node_that_the_engine_lacks_is_refused_by_name(monkeypatch):
    monkeypatch.setattr("everspike.graph.node.NODE_TYPES", {})

    @dataclass(frozen=True)
    class Negate(Node):
        TAG = "negate"
        source: int

        def signal(self, inputs, steps):
            return inputs[0]

        def run(self, inputs, steps):
            return -inputs[0]

    graph, one = Builder(Input(1, 1, 1, 1)), np.ones(1, np.float32)
    current = graph.add(Negate(graph.add(Conv(INPUT, np.ones((1, 1, 1, 1), np.int8), one, one))))
    with pytest.raises(ModelError, match="node 1: the engine cannot run a negate"):
        Engine(graph.finish(graph.counts(graph.add(Fire(current, one)))))


@pytest.mark.parametrize("seed", range(5))
def test_each_convolution_of_a_mobilenet_takes_in_all_that_follows_it(seed):
    network = random_mobilenet(seed)
    kinds = [operation.kind for operation in Fusion(network, 1).operations]
    assert set(kinds) == {Kind.LOAD, Kind.CONVOLVE, Kind.DEPTHWISE, Kind.GATHER}


@pytest.mark.parametrize("seed", range(20))
def test_signals_that_live_together_never_overlap(seed):
    rng = np.random.default_rng(seed)
    spans, sizes = np.sort(rng.integers(0, 12, (15, 2))).tolist(), rng.integers(1, 99, 15).tolist()
    lifetimes = {n: Lifetime(*spans[n], sizes[n]) for n in range(15)}
    offsets, size = place(lifetimes)
    owners = np.zeros((12, size), int)
    for signal, (first, last, length) in lifetimes.items():
        owners[first : last + 1, offsets[signal] : offsets[signal] + length] += 1
    assert owners.max() == 1
    assert owners.sum() == sum((last - first + 1) * n for first, last, n in lifetimes.values())


def test_a_microcontroller_holds_two_layers_and_each_weight_once():
    graph, last, ones = Builder(Input(1, 20, 20, 32)), INPUT, np.ones(32, np.float32)
    for _ in range(6):
        current = graph.add(Conv(last, np.ones((3, 3, 32, 32), np.int8), ones, ones, padding=1))
        last = graph.add(Fire(current, ones, burst=15))
    plan = pack(graph.finish(graph.counts(last)), SCALAR).data
    assert len(plan) < 1.1 * 6 * 9 * 32 * 32
    layers, row_of_sums, list_of_events = 2 * 20 * 20 * 32, 20 * 32 * 4, 9 * 32 * 8
    assert _core.memory_bytes(plan, 1) < 1.05 * (layers + row_of_sums + list_of_events)


def test_the_core_checks_its_plan_and_buffers():
    plan = pack(NETWORK, SCALAR, span=1).data
    memory, products = aligned(_core.memory_bytes(plan, 1) + 1), np.empty((7, 20), np.int32)
    right = [plan, memory[:-1], 1, INPUTS.ravel(), products.ravel()]
    _core.run(*right)
    assert (products == EXPECTED.products).all()
    wrongs = [
        (0, plan[:-4], "plan"),
        (0, aligned(len(plan)), "plan"),
        (1, memory[:-2], "memory"),
        (1, memory[1:], "memory"),
        (2, 2, "memory"),
        (2, 0, "threads"),
        (3, INPUTS.ravel()[:-1], "wrong size"),
        (4, products.ravel()[:-1], "wrong size"),
    ]
    for position, wrong, fault in wrongs:
        with pytest.raises(ValueError, match=fault):
            _core.run(*right[:position], wrong, *right[position + 1 :])
    with pytest.raises(ValueError, match="no such step"):
        _core.step(plan, memory, 6, INPUTS[0], products[0])
