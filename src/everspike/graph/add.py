"""Addition, of spikes or of currents."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from everspike.graph.limits import MAX_SOURCES, check, check_whole
from everspike.graph.node import Node, Signal, currents


@dataclass(frozen=True, eq=False)
class Add(Node):
    """The sum of its sources, from left to right. They are all currents, or all unsigned bytes.

    Only a readout can take a sum of integers that does not itself fit in a byte.
    """

    TAG = "add"
    FIELDS = ("sources",)

    sources: tuple[int, ...]

    def __post_init__(self) -> None:
        check_whole("the number of summed nodes", len(self.sources), 2, MAX_SOURCES)

    @property
    def reads(self) -> tuple[int, ...]:
        return self.sources

    def signal(self, inputs: Sequence[Signal], steps: int) -> Signal:
        check(len({each.shape for each in inputs}) == 1, "summed nodes must have one shape")
        frames, high = max(each.frames for each in inputs), sum(each.high for each in inputs)
        if not any(each.is_integer for each in inputs):
            return currents(frames, inputs[0].shape, high)
        check(
            all(each.is_bytes and each.low == 0 for each in inputs),
            "summed nodes must all be currents, or all unsigned bytes",
        )
        kind: Any = "spikes" if all(each.kind == "spikes" for each in inputs) else "values"
        return Signal(kind, frames, inputs[0].shape, 0, high)

    def run(self, inputs: Sequence[np.ndarray], steps: int) -> np.ndarray:
        return reduce(np.add, inputs)
