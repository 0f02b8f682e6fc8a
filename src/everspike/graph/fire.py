"""Neurons: currents in, spikes out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from everspike.graph.cost import Cost
from everspike.graph.limits import check, check_channelwise, check_whole
from everspike.graph.node import Node, Signal, Usage


@dataclass(frozen=True, eq=False)
class Fire(Node):
    """In float32, rounding after each operation, for the current x:

        u[t] = leak * (0 if s[t-1] else u[t-1]) + x[t]
        s[t] = how many k in 1..burst have u[t] > k * threshold

    With `burst` = 1 this is the leaky integrate-and-fire neuron. With one step it is a quantised
    ReLU, which has no memory over time.
    """

    TAG = "fire"
    FIELDS = ("source", "leak", "burst")
    ARRAYS = ("threshold",)

    source: int
    threshold: np.ndarray
    leak: float = 0.5
    burst: int = 1

    def __post_init__(self) -> None:
        check(isinstance(self.leak, int | float) and 0 <= self.leak <= 1, "leak must be 0 to 1")
        check_whole("burst", self.burst, 1, 255)

    def signal(self, inputs: Sequence[Signal], steps: int) -> Signal:
        (source,) = inputs
        check(not source.is_integer, "neurons read currents: convolve or scale integers first")
        check_channelwise(source.shape[2], threshold=self.threshold)
        check(bool(self.threshold.min() > 0), "thresholds must be positive")
        return Signal("spikes", steps, source.shape, 0, self.burst)

    def run(self, inputs: Sequence[np.ndarray], steps: int) -> np.ndarray:
        spikes = np.zeros((steps, *inputs[0].shape[1:]), np.int32)
        membrane = np.zeros_like(inputs[0][0])
        for fired, current in zip(spikes, np.broadcast_to(inputs[0], spikes.shape), strict=True):
            membrane = np.float32(self.leak) * membrane + current
            # The levels rise with k, so a binary search counts those below the membrane.
            for bit in reversed(range(self.burst.bit_length())):
                level = fired + (1 << bit)
                above = membrane > level.astype(np.float32) * self.threshold
                np.copyto(fired, level, where=above & (level <= self.burst))
            membrane[fired > 0] = 0
        return spikes

    def cost(self, usage: Usage) -> Cost:
        """A neuron leaks between steps, and compares once for each spike that it could fire."""
        neurons, steps = usage.output.size, usage.output.frames
        return Cost(0, neurons * steps * self.burst, neurons * (steps - 1), 0, 0)
