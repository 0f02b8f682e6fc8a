"""Scaling: integers become currents without passing through weights, as in a shortcut."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from everspike.graph.cost import Cost
from everspike.graph.limits import check_channelwise
from everspike.graph.node import Node, Signal, Usage, currents


@dataclass(frozen=True, eq=False)
class Scale(Node):
    """float32(integer) * scale, with a scale for each channel."""

    TAG = "scale"
    FIELDS = ("source",)
    ARRAYS = ("scale",)

    source: int
    scale: np.ndarray

    def signal(self, inputs: Sequence[Signal], steps: int) -> Signal:
        (source,) = inputs
        source.check_bytes("a scale")
        check_channelwise(source.shape[2], scale=self.scale)
        largest = source.largest * float(np.abs(self.scale).max())
        return currents(source.frames, source.shape, largest)

    def run(self, inputs: Sequence[np.ndarray], steps: int) -> np.ndarray:
        return inputs[0].astype(np.float32) * self.scale

    def cost(self, usage: Usage) -> Cost:
        (source,), (traffic,) = usage.inputs, usage.traffic
        added = traffic.spikes.sum() if source.kind == "spikes" else source.size * source.frames
        return Cost(0, float(added), 0, 0, 0)

    def amplified(self, gain: float, peak: int) -> Self:
        return replace(self, scale=self.scale * np.float32(gain))
