"""Pools over windows of rows and columns. Those that do not fill a window are dropped."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from everspike.graph.cost import Cost
from everspike.graph.limits import MAX_SIDE, check, check_pair, check_whole
from everspike.graph.node import Node, Shape, Signal, Usage


@dataclass(frozen=True, eq=False)
class Pool(Node):
    FIELDS = ("source", "window", "stride", "padding")

    source: int
    window: tuple[int, int]
    stride: tuple[int, int] = (0, 0)
    """By default the window, so that windows do not overlap."""
    padding: int = 0

    def __post_init__(self) -> None:
        if self.stride == (0, 0):
            object.__setattr__(self, "stride", self.window)
        check_pair("a pool's window", self.window, 1, MAX_SIDE)
        check_pair("a pool's stride", self.stride, 1, MAX_SIDE)
        check(prod(self.window) <= 255, "a pool's window can hold at most 255 values")
        check_whole("a pool's padding", self.padding, 0, min(self.window) - 1)

    def _shape(self, source: Shape) -> Shape:
        spare = [source[axis] + 2 * self.padding - self.window[axis] for axis in (0, 1)]
        check(min(spare) >= 0, "a pool is larger than its input")
        return spare[0] // self.stride[0] + 1, spare[1] // self.stride[1] + 1, source[2]

    def _windows(self, values: np.ndarray, padding: Any) -> np.ndarray:
        margin = self.padding, self.padding
        padded = np.pad(values, [(0, 0), margin, margin, (0, 0)], padding)
        windows = sliding_window_view(padded, self.window, axis=(1, 2))
        return windows[:, :: self.stride[0], :: self.stride[1]]


class SumPool(Pool):
    """Sums unsigned bytes to bytes. The division that makes an average is in the next scale."""

    TAG = "sum_pool"

    def signal(self, inputs: Sequence[Signal], steps: int) -> Signal:
        (source,) = inputs
        check(source.is_integer and source.low == 0, "a sum pool reads unsigned integers")
        high = source.high * prod(self.window)
        check(high <= 255, "a summed and pooled input does not fit in a byte")
        return source._replace(shape=self._shape(source.shape), high=high)

    def run(self, inputs: Sequence[np.ndarray], steps: int) -> np.ndarray:
        return self._windows(inputs[0], "constant").sum((4, 5), np.int32)


class MaxPool(Pool):
    """The largest current or byte of each window. The padding takes no part."""

    TAG = "max_pool"

    def signal(self, inputs: Sequence[Signal], steps: int) -> Signal:
        (source,) = inputs
        if source.is_integer:
            source.check_bytes("a max pool")
        return source._replace(shape=self._shape(source.shape))

    def run(self, inputs: Sequence[np.ndarray], steps: int) -> np.ndarray:
        return self._windows(inputs[0], "edge").max((4, 5))

    def cost(self, usage: Usage) -> Cost:
        inside = np.ones((1, *usage.inputs[0].shape[:2], 1), np.int8)
        members = int(self._windows(inside, "constant").sum()) * usage.output.shape[2]
        return Cost(0, (members - usage.output.size) * usage.output.frames, 0, 0, 0)
