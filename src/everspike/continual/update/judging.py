"""Whether an update keeps the old classes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from everspike.assemble import Extractor
from everspike.bank import Bank
from everspike.continual.task import Task
from everspike.continual.update.rehearsal import Rehearsal
from everspike.continual.update.stock import Stock
from everspike.errors import ModelError
from everspike.graph import Readout

MOST_LOSS = 0.1
"""Of the old classes' accuracy."""


class Contender(NamedTuple):
    bank: Bank
    extractor: Extractor
    readout: Readout

    def scores(self, task: Task) -> np.ndarray:
        return self.bank.scores(self.extractor.features(task.inputs.numpy()))

    def nearest(self, features: np.ndarray) -> np.ndarray:
        """The best class for each of the readout's real features."""
        mapped = self.bank.head((features - self.readout.bias) / self.readout.scale)
        return (mapped @ self.bank.prototypes.weights.T).argmax(1)


def compare(
    before: Contender,
    after: Contender,
    stock: Stock,
    pairs: Sequence[np.ndarray],
    labels: np.ndarray,
) -> dict[str, Any]:
    """Each model's accuracy on held-out samples, and a stress test of the classes that have none.

    `pairs` holds the two models' features of samples with these labels. Raises ModelError if the
    old classes lose too much.
    """
    record: dict[str, Any] = {}
    for key, held in ("new", stock.new_held), ("old", stock.old_held):
        if not held:
            continue
        truth = stock.columns(held)
        was, now = (model.scores(held).argmax(1) == truth for model in (before, after))
        counts = {"classes": len(set(truth)), "samples": len(held)}
        record[key] = {**counts, "before": float(was.mean()), "after": float(now.mean())}
        # Few samples are held out, so a loss must also be more than chance would give.
        lost, chance = was.sum() - now.sum(), 2 * np.sqrt(np.sum(was != now))
        if key == "old" and lost > max(MOST_LOSS * len(held), chance):
            raise ModelError(
                "not updated: accuracy on held-out old samples would fall by "
                f"{100 * lost / len(held):.0f} points. Give more old samples with --old, or use "
                "the default method or fewer epochs"
            )
    if unseen := stock.unseen():
        names, old = [stock.names[label] for label in unseen], before.bank
        means = before.readout.features(np.stack([old[n].total() / old[n].count for n in names]))
        trial, columns = (
            Rehearsal(pairs[0], pairs[1], labels, means),
            [*map(old.names.index, names)],
        )
        first, second = trial.accuracies(
            [before.nearest, after.nearest], np.array(columns)[trial.rows]
        )
        record["unseen"] = {"classes": len(unseen), "before": first, "after": second}
        if first - second > MOST_LOSS:
            raise ModelError(
                f"not updated: the old classes without samples ({len(unseen)}, such as "
                f"'{names[0]}') lose {100 * (first - second):.0f} points in a "
                "stress test. Give about 20 samples of each with --old, or use learn"
            )
    return record
