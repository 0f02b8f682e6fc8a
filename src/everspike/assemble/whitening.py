"""A linear map under which a class's samples scatter about equally in every direction.

Training makes it the network's readout, and `calibrate` makes it the head.
"""

import numpy as np

SHRINKAGE = 1.0
"""Added to each direction's variance, as a share of their mean, so that quiet ones stay quiet."""


def _scatter(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each sample less its class's mean."""
    scatter = features.copy()
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        scatter[members] -= features[members].mean(0)
    return scatter


def _main_axes(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal rows along which `rows` vary most, and the mean square along every axis. An axis
    that `rows` do not span may be zero."""
    few = len(rows) < rows.shape[1]
    squares, columns = np.linalg.eigh(rows @ rows.T if few else rows.T @ rows)
    squares, axes = np.maximum(squares[::-1], 0), np.ascontiguousarray(columns.T[::-1][:most])
    if few:
        spanned = np.where(squares > 1e-6 * squares[0], squares, np.inf)
        axes = axes / np.sqrt(spanned[:most, None]) @ rows
    return axes, squares.astype(np.float64) / len(rows)


def _shrinkage(variances: np.ndarray, size: int, repeats: int) -> float:
    """By oracle approximating shrinkage (Chen et al. 2010): large if the scatter is much as white
    noise would give, as it is with few samples or features that training has whitened."""
    total, squares = variances.sum() ** 2, np.square(variances).sum()
    share = (squares + total) / max((repeats + 1) * (squares - total / size), 1e-100)
    share = min(max(share, 0.2), 0.99)
    return float(share / (1 - share))


def fit(
    features: np.ndarray, labels: np.ndarray, most: int, shrinkage: float | None = SHRINKAGE
) -> tuple[np.ndarray, np.ndarray]:
    """The main axes of the scatter within classes, and the factor that whitens along each.

    A direction without scatter would have a factor of 1. With no `shrinkage`, the scatter decides.
    """
    (axes, variances), size = _main_axes(_scatter(features, labels), most), features.shape[1]
    if shrinkage is None:
        shrinkage = _shrinkage(variances, size, len(labels) - len(np.unique(labels)))
    least = shrinkage * variances.sum() / size + 1e-9
    return axes, np.sqrt(least / (variances[:most] + least))


def reduction(
    features: np.ndarray, labels: np.ndarray, dimensions: int, shrinkage: float = SHRINKAGE
) -> np.ndarray:
    """(input, output) weights that keep the features' main `dimensions`, and whiten in those."""
    centred = features - features.mean(0)
    main = _main_axes(centred, dimensions)[0]
    axes, factors = fit((centred @ main.T).astype(np.float64), labels, dimensions, shrinkage)
    return main.T @ axes.T * factors
