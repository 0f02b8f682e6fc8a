"""Telling a drifted sensor from an unusual mix of classes, without labels.

Both change firing rates, and both can send most samples to a few classes with high scores. But
undoing drift makes the samples differ from one another more as the classes do, while samples of
one class never differ in that way. That is what clarity measures.
"""

import numpy as np

from everspike.bank import Bank
from everspike.fewshot import normalise

LEAST_GAIN = 0.03
"""The share by which a repair must raise clarity."""
LEAST_ERRORS = 3
"""The standard errors by which it must."""
TIE = 0.01
LEAST_VARIETY = 0.9
LEAST_COVERAGE = 0.6
FEWEST_CLASSES = 12
"""The samples of fewer classes share a direction even without drift."""
LEAST_OFFSET = 0.15
"""As a share of a feature's length."""
OF_THRESHOLD = 0.9
OF_EXAMPLES = 0.5


def resembles_classes(bank: Bank, features: np.ndarray) -> bool:
    """Whether a quarter of these samples score about as a taught one should.

    Things that were never taught also fire the network unusually, and "repairing" that makes them
    a little clearer and ruins the real classes. But it leaves their scores low. The bar is near the
    threshold, or half of what the stored examples score, as a user's threshold may be strict.
    """
    threshold = bank.calibration.known_score
    bars = [] if threshold is None else [OF_THRESHOLD * threshold]
    if examples := [row for each in bank.classes.values() for row in each.examples.values()]:
        own = bank.scores(np.array(examples[:: len(examples) // 256 + 1])).max(1)
        bars.append(OF_EXAMPLES * float(np.median(own)))
    return bool(np.quantile(bank.scores(features).max(1), 0.75) >= min(bars, default=-np.inf))


class Judge:
    """Compares the features of one set of samples under different networks."""

    def __init__(self, means: np.ndarray, known_score: float | None) -> None:
        """`means` has a row for each class."""
        self.centre, self.known_score = means.mean(0), known_score
        self.means = means - self.centre
        self.directions = normalise(self.means)

    def clarity(self, features: np.ndarray) -> np.ndarray:
        """Each sample's best cosine to a class, once what the samples share is taken away."""
        return self._cosines(features - features.mean(0)).max(1)

    def best(self, trials: list[np.ndarray]) -> int:
        """The last trial that is as good as the clearest: a deeper repair leaves less drift."""
        found = np.array([self.clarity(features).mean() for features in trials])
        return int(np.flatnonzero(found >= found.max() - TIE * abs(found.max()))[-1])

    def is_clearer(self, after: np.ndarray, before: np.ndarray) -> bool:
        start = self.clarity(before)
        gains = self.clarity(after) - start
        error = gains.std() / np.sqrt(len(gains))
        return bool(gains.mean() > max(LEAST_GAIN * abs(start.mean()), LEAST_ERRORS * error))

    def is_varied(self, after: np.ndarray, before: np.ndarray) -> bool:
        """Samples of a few classes owe their scores to what they share, and lose them with it."""
        enough = LEAST_VARIETY * self._cosines(before - self.centre).max(1).mean()
        if self.known_score is not None:
            # Strong drift can by itself give every sample a high score for one class.
            enough = min(enough, self.known_score)
        return bool(self.clarity(after).mean() >= enough)

    def offset(self, features: np.ndarray) -> np.ndarray | None:
        """How far the samples lie from their nearest classes, if all in one direction.

        None if chance could explain it, or if they do not spread over many classes and most
        of them, as the offset might then be a class that the model lacks.
        """
        centred, count = features - self.centre, len(features)
        nearest = self._cosines(centred).argmax(1)
        sizes = np.bincount(nearest)
        # Samples that spread evenly over k classes share a class in one pair out of k.
        sharing = (sizes * (sizes - 1)).sum() / (count * (count - 1))
        residuals = centred - self.means[nearest]
        offset, chance = residuals.mean(0), residuals.var(0).sum() / count
        least = LEAST_OFFSET**2 * np.square(centred).sum(1).mean() + LEAST_ERRORS * chance
        spread = sharing * max(LEAST_COVERAGE * len(self.means), FEWEST_CLASSES) <= 1
        return offset if spread and offset @ offset > least else None

    def _cosines(self, centred: np.ndarray) -> np.ndarray:
        return normalise(centred) @ self.directions.T
