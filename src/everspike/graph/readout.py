"""The readout: a sample's integer features."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from everspike.graph.cost import Cost, Traffic
from everspike.graph.limits import (
    MAX_SIDE,
    MAX_SOURCES,
    check,
    check_channelwise,
    check_pair,
    check_weight,
    check_whole,
)
from everspike.graph.node import Shape, Signal, Stored


@dataclass(frozen=True, eq=False)
class Readout(Stored):
    """Sum each source over its pool's windows and over time, flatten each, join them end to end,
    and multiply by `weight` if there is one.

    The engine returns those integer products. As real numbers they are `product * scale + bias`.
    """

    FIELDS = ("sources", "pools")
    ARRAYS = ("scale", "bias", "weight")

    sources: tuple[int, ...]
    pools: tuple[tuple[int, int], ...]
    """A window for each source. Rows and columns that do not fill one are dropped."""
    scale: np.ndarray
    bias: np.ndarray
    weight: np.ndarray | None = None
    """int8, (pooled value, feature)."""

    def __post_init__(self) -> None:
        check_whole("the number of a readout's sources", len(self.sources), 1, MAX_SOURCES)
        check(len(self.pools) == len(self.sources), "a readout needs a pool for each source")
        for pool in self.pools:
            check_pair("pool", pool, 1, MAX_SIDE)
        if self.weight is not None:
            check_weight(self.weight, 2)

    def pooled_shapes(self, inputs: Sequence[Signal]) -> list[Shape]:
        return [
            (source.shape[0] // pool[0], source.shape[1] // pool[1], source.shape[2])
            for source, pool in zip(inputs, self.pools, strict=True)
        ]

    def check_inputs(self, inputs: Sequence[Signal], steps: int) -> None:
        check(all(each.is_integer for each in inputs), "a readout reads spikes or rounded currents")
        sizes = list(map(prod, self.pooled_shapes(inputs)))
        check(min(sizes) > 0, "a readout's pool is larger than its input")
        check(sum(sizes) < 2**24, "the readout has too many inputs")
        peaks = [s.largest * prod(p) * steps for s, p in zip(inputs, self.pools, strict=True)]
        features, most = sum(sizes), max(peaks)
        if self.weight is not None:
            check(sum(sizes) == len(self.weight), "the readout does not fit what it reads")
            features, most = self.weight.shape[1], 128 * float(np.dot(sizes, peaks))
        check(most < 2**31, "the readout could overflow")
        check_channelwise(features, scale=self.scale, bias=self.bias)

    def gather(self, inputs: Sequence[np.ndarray], steps: int) -> np.ndarray:
        """One sample's pooled values, before any weight."""
        parts = []
        for values, (down, across) in zip(inputs, self.pools, strict=True):
            frames, rows, columns = len(values), values.shape[1] // down, values.shape[2] // across
            kept = values[:, : rows * down, : columns * across]
            windows = kept.reshape(frames, rows, down, columns, across, -1)
            parts.append(windows.sum((0, 2, 4), np.int64).ravel() * (steps // frames))
        return np.concatenate(parts)

    def run(self, inputs: Sequence[np.ndarray], steps: int) -> np.ndarray:
        pooled = self.gather(inputs, steps).astype(np.float64)  # which holds every sum exactly
        return (pooled if self.weight is None else pooled @ self.weight).astype(np.int32)

    def features(self, products: np.ndarray) -> np.ndarray:
        return products.astype(np.float64) * self.scale + self.bias

    def cost(self, inputs: Sequence[Signal], pooled: Traffic, passes: int) -> Cost:
        """`pooled` is the traffic of what `gather` gives."""
        features = len(self.scale)
        weights, reach = (0, 0) if self.weight is None else (self.weight.size, features)
        dense = (weights + features) * passes
        if any(each.kind != "spikes" for each in inputs):
            added = sum(each.size * each.frames for each in inputs)
            return Cost(0, added, weights + features, dense, weights + features)
        spikes, active = (float(each.sum()) for each in pooled)
        return Cost(0, spikes * max(reach, 1), features, dense, active * reach + features)
