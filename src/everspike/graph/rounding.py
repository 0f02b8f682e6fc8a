"""Rounding: currents become signed bytes without firing, as in a linear bottleneck."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from everspike.graph.cost import Cost
from everspike.graph.limits import check, check_channelwise
from everspike.graph.node import Node, Signal, Usage, currents


@dataclass(frozen=True, eq=False)
class Round(Node):
    """clip(rint(x * gain), -128, 127), with a gain for each channel. Halves go to even."""

    TAG = "round"
    FIELDS = ("source",)
    ARRAYS = ("gain",)

    source: int
    gain: np.ndarray

    def signal(self, inputs: Sequence[Signal], steps: int) -> Signal:
        (source,) = inputs
        check(not source.is_integer, "only currents can be rounded")
        check_channelwise(source.shape[2], gain=self.gain)
        currents(source.frames, source.shape, source.largest * float(np.abs(self.gain).max()))
        return Signal("values", source.frames, source.shape, -128, 127)

    def run(self, inputs: Sequence[np.ndarray], steps: int) -> np.ndarray:
        return np.rint(inputs[0] * self.gain).clip(-128, 127).astype(np.int32)

    def cost(self, usage: Usage) -> Cost:
        size = usage.output.size
        return Cost(0, 0, size * usage.output.frames, size * usage.passes, size * usage.passes)
