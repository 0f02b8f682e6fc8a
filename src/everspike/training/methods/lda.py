"""Streaming LDA (Hayes and Kanan 2020), with the covariance fixed at that of the base classes."""

from functools import cached_property

import numpy as np

from everspike.training.base_stage import Examples
from everspike.training.method import Kept, OwnHead

SHRINKAGE = 1e-4


def precision(residuals: np.ndarray) -> np.ndarray:
    """((1 - eps) S + eps I)^-1, where S is the covariance of samples about their class means."""
    covariance = residuals.T @ residuals / len(residuals)
    return np.linalg.inv((1 - SHRINKAGE) * covariance + SHRINKAGE * np.eye(len(covariance)))


def discriminants(features: np.ndarray, means: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    """Minus half the squared Mahalanobis distance. No priors: they would bury a few-shot class.

    This is f P mu - mu P mu / 2, less a term that is the same for every class. With that term,
    the best score also says how near a sample is to any class.
    """
    weights, own = means @ inverse, (features @ inverse * features).sum(1, keepdims=True)
    return features @ weights.T - 0.5 * (weights * means).sum(1) - 0.5 * own


class StreamingLda(OwnHead):
    title = "Streaming LDA"
    network = "means"

    @cached_property
    def inverse(self) -> np.ndarray:
        examples, labels = self.base.studied
        return precision(examples.features - self.base.means[labels])

    def kept(self) -> Kept:
        return [self.means, self.inverse]

    def scores(self, asked: Examples) -> np.ndarray:
        return discriminants(asked.features, self.means, self.inverse)


METHOD = StreamingLda
