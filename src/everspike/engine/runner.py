"""A network packed for the C core, and the ways to run it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

import numpy as np

from everspike.engine import _core
from everspike.engine.memory import aligned
from everspike.engine.packing import Kernel, Plan, pack
from everspike.engine.reference import Activity
from everspike.engine.weights import Layout
from everspike.errors import EverspikeError, InputError
from everspike.graph import Network

LAYOUTS = {name: Layout(*entry) for name, entry in _core.paths().items()}
PATHS = tuple(name for name, layout in LAYOUTS.items() if not layout.is_scalar)
"""The instruction sets that this CPU can run, best first."""

MOST_TEAM = 8
TEAM_UPDATES = 400_000
"""A sample with fewer neuron updates is over too soon to repay starting a thread."""
NOTHING = np.empty(0, np.int64)


def offsets(sizes: dict[int, int]) -> dict[int, int]:
    """Where each part starts if they lie end to end."""
    return dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))


@dataclass(frozen=True, eq=False)
class Engine:
    """Runs one network. It keeps no sample's state between calls, so threads can share it.

    `path` is one of `PATHS`, by default the first, or "scalar", which microcontrollers run.
    `threads` share out a batch's samples, or a single sample's rows. `kernel` overrides the choice
    that is otherwise made for each layer and sample. None of the three changes an answer.
    """

    network: Network = field(repr=False)
    path: str | None = None
    threads: int = 1
    kernel: Kernel = "auto"
    plan: Plan = field(init=False, repr=False)
    _spare: list[np.ndarray] = field(init=False, repr=False, default_factory=list)
    """Working memory that no call is using."""

    def __post_init__(self) -> None:
        path = PATHS[0] if self.path is None else self.path
        if path not in LAYOUTS:
            raise EverspikeError(f"this CPU has no path {path!r}: choose from {', '.join(PATHS)}")
        if self.kernel not in get_args(Kernel):
            raise EverspikeError(f"kernel must be one of {', '.join(get_args(Kernel))}")
        if self.threads < 1:
            raise EverspikeError("threads must be at least 1")
        vars(self).update(path=path, plan=pack(self.network, LAYOUTS[path], self.kernel))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a plan would not be aligned, and may be for another CPU."""
        return Engine, (self.network, self.path, self.threads, self.kernel)

    def run(self, inputs: np.ndarray, count: bool = False) -> Activity:
        """Run uint8 (sample, frame, height, width, channel). `count` asks for spike counts too."""
        inputs = self.checked(inputs, batch=True)
        products = np.empty((len(inputs), self.network.feature_count), np.int32)
        places, channels = self._counting if count else (NOTHING, 0)
        spikes = np.zeros((len(inputs), channels), np.int64)
        team = self._team if len(inputs) == 1 else 1

        def run_share(inputs: np.ndarray, products: np.ndarray, spikes: np.ndarray) -> None:
            self.execute(team, inputs, products, places, spikes)

        self.share_out(run_share, inputs, products, spikes)
        return Activity(products, spikes)

    def trace(self, sample: np.ndarray) -> list[np.ndarray]:
        """Each firing layer's spikes for one sample, as uint8 (step, height, width, channel)."""
        network, sample = self.network, self.checked(sample, batch=False)
        sizes = {n: network.steps * network.signals[n].size for n in network.layers}
        starts, spikes = offsets(sizes), np.empty(sum(sizes.values()), np.uint8)
        products = np.empty(network.feature_count, np.int32)
        self.execute(self._team, sample, products, self.plan.places(trace=starts), NOTHING, spikes)
        return [
            spikes[starts[n] : starts[n] + size].reshape(-1, *network.signals[n].shape)
            for n, size in sizes.items()
        ]

    def steps(self, sample: np.ndarray) -> Iterator[np.ndarray]:
        """One sample's products so far after each step. A step runs only when it is asked for."""
        frames, plan = self.checked(sample, batch=False).copy(), self._stepping
        features, memory = self.network.feature_count, aligned(_core.memory_bytes(plan, 1))

        def advance(done: int) -> np.ndarray:
            products = np.empty(features, np.int32)
            _core.step(plan, memory, done, frames[done % len(frames)], products)
            return products

        return (advance(done) for done in range(self.network.steps))

    def share_out(self, function: Callable[..., Any], *batches: np.ndarray) -> list[Any]:
        """Call `function` on each thread's share of the batches."""
        threads = min(self.threads, len(batches[0]))
        if threads <= 1:
            return [function(*batches)]
        # Imported here because it loads logging, which a single prediction has no use for.
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, *(np.array_split(each, threads) for each in batches)))

    def execute(self, team: int, *arguments: Any) -> None:
        """Run a batch in the C core. c/host.h describes the arguments."""
        try:
            memory = self._spare.pop()
        except IndexError:
            memory = aligned(_core.memory_bytes(self.plan.data, self._team))
        _core.run(self.plan.data, memory, team, *arguments)
        self._spare.append(memory)

    def checked(self, values: np.ndarray, batch: bool) -> np.ndarray:
        source = self.network.input
        if not isinstance(values, np.ndarray) or values.dtype != np.uint8:
            raise InputError("the network's input must be a uint8 array")
        if (values.shape[1:] if batch else values.shape) != source.shape:
            wanted = "a batch of samples" if batch else "one sample"
            raise InputError(f"expected {wanted} of shape {source.shape}, not {values.shape}")
        if source.peak < 255 and values.max(initial=0) > source.peak:
            raise InputError(f"the network takes values up to {source.peak}, not {values.max()}")
        return np.ascontiguousarray(values)

    @cached_property
    def _counting(self) -> tuple[np.ndarray, int]:
        channels = {n: self.network.signals[n].shape[2] for n in self.network.layers}
        return self.plan.places(counts=offsets(channels)), sum(channels.values())

    @cached_property
    def _stepping(self) -> np.ndarray:
        if self.network.steps == 1:
            return self.plan.data
        return pack(self.network, LAYOUTS[self.path or ""], self.kernel, span=1).data

    @cached_property
    def _team(self) -> int:
        """How many threads share one sample."""
        network = self.network
        updates = network.steps * sum(network.signals[n].size for n in network.layers)
        return min(self.threads, MOST_TEAM) if updates >= TEAM_UPDATES else 1
