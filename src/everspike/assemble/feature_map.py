"""A linear map from one network's features to another's, for classes that have no samples."""

from dataclasses import dataclass

import numpy as np

RIDGE = 30.0
"""The map stays near a plain scaling as firmly as this many samples would hold it."""


@dataclass(frozen=True)
class FeatureMap:
    """new = old @ weight + bias."""

    weight: np.ndarray
    bias: np.ndarray

    def __call__(self, old: np.ndarray) -> np.ndarray:
        return old @ self.weight + self.bias


def fit(old: np.ndarray, new: np.ndarray) -> FeatureMap:
    """Ridge regression, on samples that both networks have run. Where they say little, the map
    assumes that each feature survives as well as they do on the whole, and no better."""
    centred, prior = old - old.mean(0), np.zeros((old.shape[1], new.shape[1]))
    if old.shape == new.shape:
        np.fill_diagonal(prior, (centred * new).sum() / (np.square(centred).sum() + 1e-12))
    gram = centred.T @ centred + (RIDGE * centred.var(0).mean() + 1e-12) * np.eye(len(prior))
    weight = prior + np.linalg.solve(gram, centred.T @ (new - old @ prior))
    return FeatureMap(weight, new.mean(0) - old.mean(0) @ weight)
