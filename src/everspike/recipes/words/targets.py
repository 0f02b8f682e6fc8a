"""The teacher's descriptions as short unit vectors that say little of who is speaking."""

import numpy as np

DIRECTIONS = 128
_FITTED = 8000


def targets(described: np.ndarray, speakers: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Take away each speaker's mean, keep the main directions, and half whiten them."""
    centred = described.astype(np.float32)
    for speaker in np.unique(speakers):
        centred[speakers == speaker] -= centred[speakers == speaker].mean(0)
    centred /= centred.std(0)
    chosen = centred[random.permutation(len(centred))[:_FITTED]]
    variances, axes = np.linalg.eigh(chosen.T @ chosen)
    return unit(centred @ (axes[:, -DIRECTIONS:] * variances[-DIRECTIONS:] ** -0.25))


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows of zeros stay so."""
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12))
