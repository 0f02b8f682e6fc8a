"""Two numbers, measured on held-out base samples, that put scores on a common footing."""

import math
from dataclasses import dataclass

import numpy as np

from everspike.errors import ModelError
from everspike.fewshot.prototypes import normalise

FEWEST_SAMPLES = 30


@dataclass(frozen=True)
class Calibration:
    noise: float = 0.0
    """A sample's squared distance from its class mean, as a share of that mean's squared length."""
    known_score: float | None = None
    """The least score of a sample that resembles a class."""

    def __post_init__(self) -> None:
        if not (
            0 <= self.noise < 1e9 and (self.known_score is None or abs(self.known_score) < 1e9)
        ):
            raise ModelError("the calibration must be finite")

    def gain(self, examples: int) -> float:
        """A mean of few examples is longer than the true mean by this factor, and its cosines are
        that much lower. Without it, base classes would win every close call. It is capped where
        the mean is half noise: lifting that further only takes samples from other classes."""
        return math.sqrt(1 + min(self.noise / examples, 1))


def fit(
    features: np.ndarray, labels: np.ndarray, means: np.ndarray, counts: np.ndarray, by_count: bool
) -> Calibration:
    """From held-out samples and the base classes' means. `by_count` turns the gain on."""
    scatter = np.square(features - means[labels]).sum(1).mean()
    noise = float(scatter / (np.square(means).sum(1).mean() + 1e-9)) if by_count else 0.0
    plain = Calibration(min(noise, 1e6))
    if len(labels) < FEWEST_SAMPLES:
        return plain
    scores = normalise(features) @ normalise(means).T * [plain.gain(count) for count in counts]
    rows = np.arange(len(labels))
    taught = scores.max(1)
    # Without its own class, a sample stands for one that was never taught.
    scores[rows, labels] = -np.inf
    untaught = scores.max(1)
    candidates = np.sort(np.concatenate([taught, untaught]))
    rejected = np.searchsorted(np.sort(taught), candidates)
    accepted = len(labels) - np.searchsorted(np.sort(untaught), candidates)
    return Calibration(plain.noise, float(candidates[np.argmax(rejected >= accepted)]))
