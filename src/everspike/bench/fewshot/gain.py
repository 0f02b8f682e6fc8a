"""One number that trades base classes against new ones, for any method's scores."""

from typing import NamedTuple, Self

import numpy as np

_STEPS = np.geomspace(0.002, 4, 100)
GAINS = np.exp(np.concatenate([[0], np.stack([_STEPS, -_STEPS], 1).ravel()]))
"""Nearest to 1 first. Cosines need a few percent, and probabilities a multiple."""


class Duel(NamedTuple):
    """Each sample's best base class against its best new one."""

    scores: np.ndarray
    right: np.ndarray
    """Both are (sample, 2)."""

    @classmethod
    def of(cls, scores: np.ndarray, labels: np.ndarray, base_classes: int) -> Self:
        base, new = np.split(scores, [base_classes], 1)
        best = np.stack([base.argmax(1), base_classes + new.argmax(1)], 1)
        return cls(np.take_along_axis(scores, best, 1), best == labels[:, None])

    def outcome(self, gain: float = 1) -> np.ndarray:
        """Which samples are right. A negative score, such as minus a distance, is divided."""
        base, new = self.scores.T
        return np.where(new * gain ** np.sign(new) > base, self.right[:, 1], self.right[:, 0])
