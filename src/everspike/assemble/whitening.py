"""A linear map under which a class's samples scatter about equally in every direction.

Training makes it the network's readout, and `calibrate` makes it the head.
"""

import numpy as np

SHRINKAGE = 1.0
"""Added to each direction's variance, as a share of their mean, so that quiet ones stay quiet."""


def _scatter(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each sample less its class's mean."""
    _, members, counts = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), features.shape[1]))
    np.add.at(sums, members, features)
    return features - (sums / counts[:, None])[members]


def _gram(rows: np.ndarray) -> np.ndarray:
    """The smaller of the two products of `rows` with itself. They share their eigenvalues."""
    return rows @ rows.T if len(rows) < rows.shape[1] else rows.T @ rows


def _main_axes(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal rows along which `rows` vary most, and the mean square along each. Those
    that `rows` do not span may be zero."""
    squares, columns = np.linalg.eigh(_gram(rows))
    squares, axes = np.maximum(squares[::-1][:most], 0), columns.T[::-1][:most]
    if len(rows) < rows.shape[1]:
        spanned = squares > 1e-6 * squares[0]
        axes = axes @ rows / np.sqrt(np.where(spanned, squares, np.inf))[:, None]
    return axes, squares / len(rows)


def _shrinkage(scatter: np.ndarray, repeats: int) -> float:
    """By oracle approximating shrinkage (Chen et al. 2010): large if the scatter is much as white
    noise would give, as it is with few samples or features that training has whitened."""
    gram = _gram(scatter)
    total, squares = float(gram.trace()) ** 2, float(np.square(gram, dtype=np.float64).sum())
    share = (squares + total) / ((repeats + 1) * (squares - total / scatter.shape[1]) + 1e-30)
    share = min(max(share, 0.2), 0.99)
    return share / (1 - share)


def fit(
    features: np.ndarray, labels: np.ndarray, most: int, shrinkage: float | None = SHRINKAGE
) -> tuple[np.ndarray, np.ndarray]:
    """The main axes of the scatter within classes, and the factor that whitens along each.

    A direction without scatter would have a factor of 1. With no `shrinkage`, the scatter decides.
    """
    scatter = _scatter(features, labels)
    axes, variances = _main_axes(scatter, most)
    if shrinkage is None:
        shrinkage = _shrinkage(scatter, len(labels) - len(np.unique(labels)))
    least = shrinkage * np.square(scatter).mean() + 1e-9
    return axes, np.sqrt(least / (variances + least))


def reduction(features: np.ndarray, labels: np.ndarray, dimensions: int) -> np.ndarray:
    """(input, output) weights that keep the features' main `dimensions`, and whiten in those."""
    centred = features - features.mean(0)
    main = _main_axes(centred, dimensions)[0]
    axes, factors = fit((centred @ main.T).astype(np.float64), labels, dimensions)
    return main.T @ axes.T * factors
