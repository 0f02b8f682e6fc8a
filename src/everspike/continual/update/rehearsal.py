"""What carrying classes without samples to a new network's features will cost."""

from collections.abc import Callable, Sequence

import numpy as np

from everspike.assemble.feature_map import fit

FOLDS = 5
TRIALS = 2000
HARD = 0.95
NOISES = 1.12 ** np.arange(25)


class Rehearsal:
    """Made-up samples of classes that have none, given those classes' old means.

    Each borrows from a real sample of another class: its scatter about that class's mean, in both
    networks, and the error that a map fitted without that class makes on it.
    """

    def __init__(
        self, old: np.ndarray, new: np.ndarray, labels: np.ndarray, means: np.ndarray
    ) -> None:
        classes, members = np.unique(labels, return_inverse=True)
        centres, arrived = (
            np.stack([each[members == member].mean(0) for member in range(len(classes))])
            for each in (old, new)
        )
        guessed, folds = centres.copy(), np.arange(len(classes)) % FOLDS
        for fold in np.unique(folds):
            if (others := folds[members] != fold).any():
                guessed[folds == fold] = fit(old[others], new[others])(centres[folds == fold])
        samples = np.random.default_rng(0).integers(len(old), size=TRIALS)
        self.rows = np.arange(TRIALS) % len(means)
        """Which of the means each sample belongs to."""
        errors = (arrived - guessed)[members[samples]]
        self._means = means[self.rows], fit(old, new)(means)[self.rows] + errors
        self._scatter = (old - centres[members])[samples], (new - arrived[members])[samples]

    def features(self, new: bool, noise: float = 1) -> np.ndarray:
        return self._means[new] + noise * self._scatter[new]

    def accuracies(
        self, labellers: Sequence[Callable[[np.ndarray], np.ndarray]], truth: np.ndarray
    ) -> tuple[float, float]:
        """Of the old model and the new one. Another class's scatter seldom points at this class's
        rivals, so it is first amplified until the old network errs as it might in use."""

        def accuracy(new: bool, noise: float) -> float:
            return float(np.mean(labellers[new](self.features(new, noise)) == truth))

        noise = next((n for n in NOISES if accuracy(False, n) <= HARD), NOISES[-1])
        return accuracy(False, noise), accuracy(True, noise)
