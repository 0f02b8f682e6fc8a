"""A network packed for the C core, and the ways to run it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Literal, get_args

import numpy as np

from everspike.engine import _core, reference
from everspike.engine.bridge import to_layers
from everspike.engine.reference import Activity
from everspike.errors import EverspikeError, InputError, ModelError
from everspike.graph import Network
from everspike.network.graph import SpikingConv

PATHS = _core.paths()
"""The instruction sets that this CPU can run, best first."""

Kernel = Literal["auto", "events", "dense"]
"""In the order of `es_kernel` in the C core."""

TEAM_UPDATES = 400_000
"""A sample with fewer neuron updates is over too soon to repay starting a thread."""


def _describe(layer: SpikingConv) -> tuple[object, ...]:
    arrays = map(np.ascontiguousarray, (layer.weight, layer.scale, layer.bias, layer.threshold))
    settings = layer.pool, layer.stride, layer.padding, layer.burst, layer.leak
    wiring = tuple(layer.sources), bytes(layer.fill), layer.max_pool
    return layer.weight.shape, *settings, *arrays, *wiring, *_describe_shortcut(layer)


def _describe_shortcut(layer: SpikingConv) -> tuple[object, ...]:
    """The core takes an empty array for one that is absent."""
    scale, weight = layer.shortcut_scale, layer.shortcut_weight
    arrays = (b"" if each is None else np.ascontiguousarray(each) for each in (scale, weight))
    return layer.shortcut or 0, 0 if weight is None else len(weight), layer.shortcut_stride, *arrays


@dataclass(frozen=True, eq=False, init=False)
class Engine:
    """Runs one network. It keeps nothing between calls, so threads can share it.

    `path` is one of `PATHS`, by default the first. `threads` share out a batch's samples, or a
    single sample's rows. `kernel` overrides the choice that is otherwise made for each layer and
    sample. None of the three changes an answer.
    """

    network: Network = field(repr=False)
    path: str
    threads: int
    _plan: "_core._Plan" = field(repr=False)

    def __init__(
        self, network: Network, path: str | None = None, threads: int = 1, kernel: Kernel = "auto"
    ) -> None:
        path = PATHS[0] if path is None else path
        if path not in PATHS:
            raise EverspikeError(f"this CPU has no path {path!r}: choose from {', '.join(PATHS)}")
        if kernel not in get_args(Kernel):
            raise EverspikeError(f"kernel must be one of {', '.join(get_args(Kernel))}")
        if threads < 1:
            raise EverspikeError("threads must be at least 1")
        try:
            fused = to_layers(network)
        except ModelError:
            vars(self).update(network=network, path=path, threads=threads, _plan=None)
            return
        plan = _core.pack(
            path,
            get_args(Kernel).index(kernel),
            (*fused.input.shape, fused.input.peak),
            fused.steps,
            tuple(map(_describe, fused.layers)),
            fused.readout.weight.shape,
            fused.readout.pool,
            np.ascontiguousarray(fused.readout.weight),
            tuple(fused.readout.sources),
        )
        vars(self).update(network=network, path=path, threads=threads, _plan=plan)

    def run(self, inputs: np.ndarray, count: bool = False) -> Activity:
        """Run uint8 (sample, frame, height, width, channel). `count` asks for spike counts too."""
        inputs = self._checked(inputs, batch=True)
        if self._plan is None:
            return reference.run(self.network, inputs)
        channels = sum(shape[2] for shape in self.network.shapes) if count else 0
        products = np.empty((len(inputs), self.network.feature_count), np.int32)
        spikes = np.empty((len(inputs), channels), np.int64)
        threads = min(self.threads, len(inputs))
        if threads <= 1:
            _core.run(self._plan, inputs, products, spikes, np.empty(0), self._team())
        else:
            # Imported here because it loads logging, which a single prediction has no use for.
            from concurrent.futures import ThreadPoolExecutor

            shares = (np.array_split(array, threads) for array in (inputs, products, spikes))
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(_core.run, [self._plan] * threads, *shares))
        return Activity(products, spikes)

    def trace(self, sample: np.ndarray) -> list[np.ndarray]:
        """Each layer's spikes for one sample, as uint8 (step, height, width, channel)."""
        if self._plan is None:
            return reference.trace(self.network, sample)
        shapes = [(self.network.steps, *shape) for shape in self.network.shapes]
        ends = np.cumsum([prod(shape) for shape in shapes])
        spikes = np.empty(ends[-1], np.uint8)
        products = np.empty(self.network.feature_count, np.int32)
        sample = self._checked(sample, batch=False)
        _core.run(self._plan, sample, products, np.empty(0), spikes, self._team())
        return list(map(np.reshape, np.split(spikes, ends[:-1]), shapes))

    def steps(self, sample: np.ndarray) -> Iterator[np.ndarray]:
        """One sample's products so far after each step. A step runs only when it is asked for."""
        state = _core.start(self._plan, self._checked(sample, batch=False))

        def advance() -> np.ndarray:
            products = np.empty(self.network.feature_count, np.int32)
            _core.step(state, products)
            return products

        return (advance() for _ in range(self.network.steps))

    def _team(self) -> int:
        """How many threads share one sample."""
        if self.threads == 1:
            return 1
        updates = self.network.steps * sum(map(prod, self.network.shapes))
        return self.threads if updates >= TEAM_UPDATES else 1

    def _checked(self, values: np.ndarray, batch: bool) -> np.ndarray:
        source = self.network.input
        if not isinstance(values, np.ndarray) or values.dtype != np.uint8:
            raise InputError("the network's input must be a uint8 array")
        if (values.shape[1:] if batch else values.shape) != source.shape:
            wanted = "a batch of samples" if batch else "one sample"
            raise InputError(f"expected {wanted} of shape {source.shape}, not {values.shape}")
        if source.peak < 255 and values.max(initial=0) > source.peak:
            raise InputError(f"the network takes values up to {source.peak}, not {values.max()}")
        return np.ascontiguousarray(values)
