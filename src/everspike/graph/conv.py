"""Convolution: integers in, currents out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from everspike.graph.cost import Cost
from everspike.graph.limits import MAX_KERNEL, check, check_channelwise, check_weight, check_whole
from everspike.graph.node import Node, Signal, Usage, currents


@dataclass(frozen=True, eq=False)
class Conv(Node):
    """float32(integer convolution) * scale + bias, rounding after each float32 operation."""

    TAG = "conv"
    FIELDS = ("source", "stride", "padding", "groups", "fill")
    ARRAYS = ("weight", "scale", "bias")

    source: int
    weight: np.ndarray
    """int8, (kernel height, kernel width, input channel within the group, output channel)."""
    scale: np.ndarray
    bias: np.ndarray
    stride: int = 1
    padding: int = 0
    groups: int = 1
    """Each group of input channels feeds its own group of outputs. Depthwise has one channel."""
    fill: tuple[int, ...] = ()
    """What the padding holds in each input channel, if not zero. A network that was trained on
    centred pixels pads with their mean."""

    def __post_init__(self) -> None:
        check_weight(self.weight, 4)
        rows, columns, inputs, outputs = self.weight.shape
        check_channelwise(outputs, scale=self.scale, bias=self.bias)
        check_whole("the kernel's side", max(rows, columns), 1, MAX_KERNEL)
        check_whole("stride", self.stride, 1, MAX_KERNEL)
        check_whole("padding", self.padding, 0, min(rows, columns) - 1)
        check_whole("groups", self.groups, 1, outputs)
        check(outputs % self.groups == 0, "groups must share the output channels equally")
        check(len(self.fill) in (0, inputs * self.groups), "fill needs a value for each input")
        for value in self.fill:
            check_whole("fill", value, 0, 255)

    @property
    def weights(self) -> np.ndarray:
        return self.weight

    def signal(self, inputs: Sequence[Signal], steps: int) -> Signal:
        (source,) = inputs
        source.check_bytes("a convolution")
        height, width, given = source.shape
        rows, columns, wanted, outputs = self.weight.shape
        wanted *= self.groups
        check(wanted == given, f"a convolution for {wanted} channels receives {given}")
        height, width = height + 2 * self.padding - rows, width + 2 * self.padding - columns
        check(min(height, width) >= 0, "a kernel is larger than its input")
        check(max(self.fill, default=0) <= source.high, "fill is above the largest input")
        most = prod(self.weight.shape[:3]) * source.largest * 128
        check(most < 2**31, "a convolution could overflow")
        largest = most * float(np.abs(self.scale).max()) + float(np.abs(self.bias).max())
        shape = height // self.stride + 1, width // self.stride + 1, outputs
        return currents(source.frames, shape, largest)

    def run(self, inputs: Sequence[np.ndarray], steps: int) -> np.ndarray:
        # float64 holds every sum exactly.
        margin, fill = (self.padding, self.padding), np.array(self.fill or 0, np.float64)
        padded = np.pad(inputs[0] - fill, [(0, 0), margin, margin, (0, 0)]) + fill
        rows, columns, members, _ = self.weight.shape
        grouped = padded.reshape(*padded.shape[:3], self.groups, members)
        windows = sliding_window_view(grouped, (rows, columns), axis=(1, 2))
        windows = windows[:, :: self.stride, :: self.stride]
        weight = self.weight.reshape(rows, columns, members, self.groups, -1).astype(np.float64)
        sums = np.einsum("fyxgirc,rcigo->fyxgo", windows, weight, optimize=members > 1)
        return sums.reshape(*sums.shape[:3], -1).astype(np.float32) * self.scale + self.bias

    def _reach(self, source: Signal, output: Signal) -> np.ndarray:
        """How many weights a value at each (row, column) of the input reaches."""
        sides = []
        for axis in (0, 1):
            starts, side = np.arange(output.shape[axis]) * self.stride, source.shape[axis]
            taps = starts[:, None] + np.arange(self.weight.shape[axis]) - self.padding
            sides.append(np.bincount(taps[(taps >= 0) & (taps < side)], minlength=side))
        return np.outer(*sides) * (output.shape[2] // self.groups)

    def cost(self, usage: Usage) -> Cost:
        (source,), (traffic,), output, passes = usage
        reach = self._reach(source, output)
        dense = float(reach.sum()) * source.shape[2] + output.size
        if source.kind != "spikes":
            return Cost(0, 0, dense * source.frames, dense * passes, dense * passes)
        accumulates, active = (float((each * reach).sum()) for each in traffic)
        scaling = output.size * output.frames
        return Cost(0, accumulates, scaling, dense * passes, active + output.size * passes)

    def amplified(self, gain: float, peak: int) -> Self:
        # The padding does not pass through the sensor, so the gain must leave it as it was.
        fill = tuple(min(round(value / gain), peak) for value in self.fill)
        return replace(self, scale=self.scale * np.float32(gain), fill=fill)
