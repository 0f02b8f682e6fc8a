"""One direction and one gain for each class, and the scores that they give."""

from collections.abc import Mapping

import numpy as np

from everspike.bank import _core
from everspike.bank.calibration import Calibration
from everspike.bank.head import GRID, Head, directions
from everspike.bank.records import Lessons
from everspike.fewshot import Method


class Prototypes:
    """A row depends on its own class alone, so `earlier` lends those whose lessons are the same.

    Rows are sorted by name, so that even a tie does not depend on what was taught first.
    """

    def __init__(
        self,
        classes: Mapping[str, Lessons],
        head: Head,
        calibration: Calibration,
        method: Method,
        earlier: "Prototypes | None" = None,
    ) -> None:
        self.head, self.rival_weight, self.names = head, calibration.rival_weight, sorted(classes)
        self._lessons = [classes[name] for name in self.names]
        self.directions = np.empty((len(classes), head.size), np.int16)
        self.gains = np.empty(len(classes), np.float32)
        known = {} if earlier is None else {each: n for n, each in enumerate(earlier._lessons)}
        rows = np.array([known.get(lessons, -1) for lessons in self._lessons], np.intp)
        if earlier is not None and known:
            self.directions, self.gains = earlier.directions[rows], earlier.gains[rows]
        for row in np.flatnonzero(rows < 0):
            lessons = self._lessons[row]
            total, weight = lessons.weighted()
            mean = head.vectors(total[None], np.array([weight]))[0]
            self.directions[row] = directions(mean if lessons.base else method.prototype(mean))
            self.gains[row] = calibration.gain(lessons.count)

    @property
    def weights(self) -> np.ndarray:
        """(class, feature). Before any penalty, a score is a row times a unit vector."""
        return self.directions * (self.gains[:, None] / np.float32(GRID))

    def scores(self, features: np.ndarray) -> np.ndarray:
        """float32 (sample, class), from integer features."""
        found = np.empty((len(features), len(self.names)), np.float32)
        samples = directions(self.head.vectors(features))
        rivals = self.head.rivals, self.rival_weight
        _core.scores(samples, self.head.size, self.directions, self.gains, *rivals, found)
        return found
