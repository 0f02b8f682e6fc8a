"""Real weights as int8."""

import numpy as np


def quantise(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 weights, and the size of one unit for each output, which is the last axis."""
    unit = np.maximum(np.abs(weight).max(tuple(range(weight.ndim - 1))), 1e-12) / 127
    return np.ascontiguousarray(np.rint(weight / unit), np.int8), unit
