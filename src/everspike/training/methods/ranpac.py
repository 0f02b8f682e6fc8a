"""RanPAC (McDonnell et al. 2023) on calibrated statistics (Goswami et al. 2024).

    h = relu(f R);  G += h^T h;  Q += h^T onehot(y);  scores = h solve(G + lambda I, Q)

Every class weighs the same in G and Q. A new class is a Gaussian whose mean and covariance lean on
those of similar base classes, and what is drawn from it goes into the sums.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from everspike.fewshot import normalise
from everspike.training.base_stage import Examples
from everspike.training.method import Kept, OwnHead, softmax

WIDTH = 2000
DRAWS = 800
SHARPNESS = 16
OWN_MEAN = 0.9
OWN_COVARIANCE = 0.5
RIDGES = 10.0 ** np.arange(-4, 3)
"""As shares of G's mean diagonal entry."""


def covariance(features: np.ndarray) -> np.ndarray:
    centred = features - features.mean(0)
    return centred.T @ centred / max(len(features) - 1, 1)


def calibrated(
    features: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A new class's mean and covariance, from its examples and the base classes' statistics."""
    mean = features.mean(0)
    weights = softmax(SHARPNESS * normalise(means) @ normalise(mean))
    borrowed = np.tensordot(weights, covariances, 1)
    return (
        OWN_MEAN * mean + (1 - OWN_MEAN) * weights @ means,
        OWN_COVARIANCE * covariance(features) + (1 - OWN_COVARIANCE) * borrowed,
    )


def sums(classes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """G, and Q's columns, for each class's rows of h."""
    weighted = np.concatenate([rows / np.sqrt(len(rows)) for rows in classes])
    return weighted.T @ weighted, np.stack([rows.mean(0) for rows in classes], 1)


def solve(gram: np.ndarray, columns: np.ndarray, ridge: float) -> np.ndarray:
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), columns)


class RanPac(OwnHead):
    title = "RanPAC, calibrated"
    network = "means"

    def hidden(self, features: np.ndarray) -> np.ndarray:
        return np.maximum(features.astype(np.float32) @ self.projection, 0)

    @cached_property
    def projection(self) -> np.ndarray:
        shape = self.base.means.shape[1], WIDTH
        return np.random.default_rng(self.settings["seed"]).standard_normal(shape, np.float32)

    @cached_property
    def _start(self) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
        """G, Q, the lambda with the least error on a fifth of the base samples, and covariances."""
        examples, labels = self.base.studied
        classes = [examples.features[labels == label] for label in range(len(self.base.classes))]
        hidden = [self.hidden(features).astype(np.float64) for features in classes]
        gram, columns = sums([rows[np.arange(len(rows)) % 5 != 1] for rows in hidden])
        asked = np.concatenate([rows[1::5] for rows in hidden])
        truth = np.repeat(np.eye(len(hidden)), [len(rows[1::5]) for rows in hidden], 0)
        ridges = RIDGES * max(gram.diagonal().mean(), 1e-12)
        ridge = min(ridges, key=lambda r: np.square(asked @ solve(gram, columns, r) - truth).sum())
        return *sums(hidden), ridge, np.stack([covariance(features) for features in classes])

    def reset(self) -> None:
        super().reset()
        self.gram, self.columns, self.ridge, self.covariances = self._start
        self.random = np.random.default_rng(self.settings["seed"])

    def learn(self, classes: Mapping[str, Examples]) -> None:
        drawn = []
        for examples in classes.values():
            mean, spread = calibrated(examples.features, self.base.means, self.covariances)
            draw = self.random.multivariate_normal
            drawn.append(self.hidden(draw(mean, spread, DRAWS, "ignore", method="eigh")))
        gram, columns = sums(drawn)
        self.gram, self.columns = self.gram + gram, np.hstack([self.columns, columns])

    def kept(self) -> Kept:
        return [self.base.means, self.covariances, self.projection, self.gram, self.columns]

    def scores(self, asked: Examples) -> np.ndarray:
        weights = solve(self.gram, self.columns, self.ridge).astype(np.float32)
        return self.hidden(asked.features) @ weights


METHOD = RanPac
