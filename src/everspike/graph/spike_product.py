"""The attention of a spiking transformer: a product of spikes, with no softmax."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from everspike.graph.cost import Cost
from everspike.graph.limits import MAX_CHANNELS, check, check_whole
from everspike.graph.node import Node, Signal, Usage, currents


@dataclass(frozen=True, eq=False)
class SpikeProduct(Node):
    """float32(Q K^T V) * scale, for each head and step. A token is a (row, column).

    A head is an equal run of channels.
    """

    TAG = "spike_product"
    FIELDS = ("query", "key", "value", "heads", "scale")

    query: int
    key: int
    value: int
    heads: int = 1
    scale: float = 0.125

    def __post_init__(self) -> None:
        check_whole("heads", self.heads, 1, MAX_CHANNELS)
        check(
            isinstance(self.scale, int | float) and abs(self.scale) < 1e20, "scale must be finite"
        )

    @property
    def reads(self) -> tuple[int, ...]:
        return self.query, self.key, self.value

    def signal(self, inputs: Sequence[Signal], steps: int) -> Signal:
        query, key, value = inputs
        check(
            all(each.is_bytes and each.low == 0 for each in inputs), "a spike product reads spikes"
        )
        check(
            len({(each.frames, each.shape) for each in inputs}) == 1,
            "a spike product's inputs must have one shape",
        )
        check(query.shape[2] % self.heads == 0, "heads must share the channels equally")
        most = query.high * key.high * value.high * query.size / self.heads
        check(most < 2**31, "a spike product could overflow")
        return currents(query.frames, query.shape, most * abs(self.scale))

    def run(self, inputs: Sequence[np.ndarray], steps: int) -> np.ndarray:
        frames, height, width, _ = inputs[0].shape
        query, key, value = (
            each.reshape(frames, height * width, self.heads, -1).swapaxes(1, 2).astype(np.float64)
            for each in inputs
        )
        sums = (query @ (key.swapaxes(2, 3) @ value)).swapaxes(1, 2).reshape(inputs[0].shape)
        return sums.astype(np.float32) * np.float32(self.scale)

    def cost(self, usage: Usage) -> Cost:
        """As Q (K^T V): each spike of K adds a row of V, and each of Q a row of the result."""
        (query, key, _), output = usage.traffic, usage.output
        row, scaling = output.shape[2] // self.heads, output.size * usage.passes
        spikes, active = (float(q.sum() + k.sum()) * row for q, k in zip(query, key, strict=True))
        dense = 2 * output.size * row * usage.passes
        return Cost(0, spikes, output.size * output.frames, dense + scaling, active + scaling)
