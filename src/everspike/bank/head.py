"""The map from a network's integer features to the space where cosines are taken."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from everspike.bank import _core
from everspike.errors import ModelError
from everspike.graph.weights import quantise

GRID = 2048
"""A direction is a unit vector times this, rounded to int16."""


def directions(vectors: np.ndarray) -> np.ndarray:
    """int16 rows, whose dot products are exact and so do not depend on what else is computed."""
    rows, found = np.array(vectors, np.float32, order="C"), np.empty(vectors.shape, np.int16)
    _core.directions(rows, rows.shape[-1], found)
    return found


def _is_row(values: object, size: int) -> bool:
    return (
        isinstance(values, np.ndarray)
        and values.shape == (size,)
        and values.dtype == np.float32
        and bool((abs(values) < 1e20).all())
    )


@dataclass(frozen=True, eq=False)
class Head:
    """With z = x * scale + bias, it gives z - axes' (damping * (axes z)).

    That whitens along a few axes and keeps every direction, which later classes may need. Only
    `calibrate` changes it.
    """

    scale: np.ndarray
    bias: np.ndarray
    axes: np.ndarray
    """int8, (axis, feature)."""
    damping: np.ndarray
    rivals: np.ndarray
    """int16 directions of untaught things. Resembling one lowers all of a sample's scores alike."""

    def __post_init__(self) -> None:
        size = self.scale.size
        if not (
            _is_row(self.scale, size)
            and _is_row(self.bias, size)
            and self.axes.shape[1:] == self.rivals.shape[1:] == (size,)
            and (self.axes.dtype, self.rivals.dtype) == (np.int8, np.int16)
            and _is_row(self.damping, len(self.axes))
        ):
            raise ModelError("the head's arrays do not fit one another")

    @classmethod
    def plain(cls, scale: np.ndarray, bias: np.ndarray) -> Self:
        none = np.empty((0, len(scale)), np.int8)
        scale, bias = scale.astype(np.float32), bias.astype(np.float32)
        return cls(scale, bias, none, np.empty(0, np.float32), none.astype(np.int16))

    def damped(self, axes: np.ndarray, shares: np.ndarray) -> Self:
        """Take these shares away along these orthonormal rows."""
        weight, units = quantise(axes.T)
        damping = (shares * np.square(units)).astype(np.float32)
        return replace(self, axes=np.ascontiguousarray(weight.T), damping=damping)

    @property
    def size(self) -> int:
        return len(self.scale)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The map in float64, for statistics. Scores go through `vectors`."""
        mapped, axes = features.astype(np.float64) * self.scale + self.bias, self.axes.astype(float)
        return mapped - (mapped @ axes.T * self.damping) @ axes

    def undo(self, change: np.ndarray) -> np.ndarray:
        """The change of the integer features that makes this change after the head."""
        axes = self.axes.astype(float)
        inner = np.eye(len(axes)) - self.damping[:, None] * (axes @ axes.T)
        change = change + np.linalg.solve(inner, self.damping * (axes @ change)) @ axes
        return np.divide(change, self.scale, out=np.zeros_like(change), where=self.scale != 0)

    def vectors(self, totals: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """float32 unit rows for integer features, or for sums of them with these total weights."""
        found = np.empty((len(totals), self.size), np.float32)
        weights = np.ones(len(totals), np.int64) if weights is None else weights
        totals, weights = (np.ascontiguousarray(each, np.int64) for each in (totals, weights))
        _core.vectors(self.scale, self.bias, self.axes, self.damping, totals, weights, found)
        return found

    def to_file(self) -> dict[str, np.ndarray]:
        names = "scale", "bias", "axes", "damping", "rivals"
        return {name: getattr(self, name) for name in names}
