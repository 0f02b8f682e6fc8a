"""A linear map under which a class's samples scatter about equally in every direction.

It becomes the network's readout, so it costs nothing at run time and never changes after training.
"""

import numpy as np

SHRINKAGE = 1.0
"""Added to each direction's variance, as a share of their mean, so that quiet ones stay quiet."""


def fit(spikes: np.ndarray, labels: np.ndarray, features: int) -> tuple[np.ndarray, np.ndarray]:
    """(weight, bias) that centre `spikes`, keep the main directions, and whiten within classes."""
    centre = spikes.mean(0)
    centred = spikes - centre
    if len(centred) < centred.shape[1]:
        main = np.linalg.svd(centred, full_matrices=False)[2][:features].T
    else:
        main = np.linalg.eigh(centred.T @ centred)[1][:, -features:]
    reduced = (centred @ main).astype(np.float64)
    _, members, counts = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), reduced.shape[1]))
    np.add.at(sums, members, reduced)
    scatter = reduced - (sums / counts[:, None])[members]
    variances, axes = np.linalg.eigh(scatter.T @ scatter / len(scatter))
    weight = main @ axes / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-9)
    return weight, -centre @ weight
