"""Real weights as int8."""

from collections.abc import Callable

import numpy as np

Rounding = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""`quantise`, or another way to do its work."""


def quantise(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 weights, and the size of one unit for each output, which is the last axis."""
    unit = np.maximum(np.abs(weight).max(tuple(range(weight.ndim - 1))), 1e-12) / 127
    return np.ascontiguousarray(np.rint(weight / unit), np.int8), unit
