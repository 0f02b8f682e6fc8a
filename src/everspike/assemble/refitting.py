"""Choose a bank's head and rivals by cross-validation on its own records."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from everspike.assemble import heads
from everspike.assemble.validation import FOLDS, WRONG, Fit, Folds, Groups, Validation, examples
from everspike.bank import Bank, Records
from everspike.graph import Readout

FEWEST_REPEATS = 8
"""Examples beyond the first of each class that whitening needs."""
JUDGED_RATES = 0.02, 0.05, 0.1, 0.2, 0.5, 1.0
"""The false accepts at which two heads are compared."""
RIVAL_WEIGHT = 0.5


def untaught(bank: Bank) -> Mapping[str, Records]:
    """The stored negatives, but for those that have been taught since."""
    taught = set[bytes]().union(*(lessons.digests() for lessons in bank.classes.values()))
    groups = {
        group: {mark: row for mark, row in records.items() if mark not in taught}
        for group, records in bank.negatives.items()
        if group not in bank.classes
    }
    return {group: records for group, records in groups.items() if records}


def can_refit(bank: Bank) -> bool:
    """A head that is fitted on the stored examples must not decide for classes that have none."""
    repeats = [len(lessons.examples) - 1 for lessons in bank.classes.values() if lessons.examples]
    covered = len(repeats) == len(bank.classes) and not any(c.base for c in bank.classes.values())
    return bank.method.whitens and covered and sum(repeats) >= FEWEST_REPEATS


def _things(bank: Bank, readout: Readout, negatives: Mapping[str, Records]) -> Groups:
    """The negatives by the thing that they show. Too few folders cannot be held out in turn."""
    named = [heads.rows(negatives[group]) for group in sorted(negatives) if group]
    loose = [heads.rows(negatives[""])] if "" in negatives else []
    if len(named) < FOLDS:
        named, loose = [], named + loose
    if not loose:
        return named
    head = heads.whitened(readout, examples(bank, bank.names)) if can_refit(bank) else bank.head
    return named + heads.clustered(head, np.concatenate(loose), FOLDS)


def _is_better(trial: Validation, best: Validation, errors: float) -> bool:
    """In hits over a range of false accepts, by more than so many standard errors."""

    def merit(found: Validation) -> np.ndarray:
        if not len(found.strangers):
            return (found.hits > WRONG).astype(float)
        return np.mean([found.hits >= found.threshold(rate) for rate in JUDGED_RATES], 0)

    gains = merit(trial) - merit(best)
    return bool(gains.mean() > errors * gains.std() / np.sqrt(len(gains)))


def _chosen(bank: Bank, readout: Readout, others: Groups) -> tuple[Bank, Validation]:
    """Features that training has whitened keep their head unless a new one is clearly better.
    Others always gain from one, and on a few examples the comparison could only mislead."""
    folds, weight = Folds(bank, others, partial(heads.whitened, readout)), 0.0
    best = folds.validate(0)
    if readout.weight is not None:
        trained = Folds(bank, others, lambda _: heads.plain(readout))
        if not _is_better(best, trial := trained.validate(0), errors=1):
            folds, best = trained, trial
    if others and _is_better(trial := folds.validate(RIVAL_WEIGHT), best, errors=0):
        weight, best = RIVAL_WEIGHT, trial
    return folds.whole(weight), best


def _unchanged(bank: Bank, readout: Readout, others: Groups) -> Validation:
    """A head that was fitted on these records would flatter them, so each fold fits its own."""
    fit: Fit | None = None
    if can_refit(bank) and len(bank.head.axes):
        fit = partial(heads.whitened, readout)
    elif can_refit(bank) and len(bank.head.rivals):
        fit = lambda _: heads.plain(readout)  # noqa: E731
    return Folds(bank, others, fit).validate(bank.calibration.rival_weight)


def refit(bank: Bank, readout: Readout, keep_head: bool = False) -> tuple[Bank, Validation]:
    """The bank with the head that its records call for, and how it scores what it has not seen."""
    negatives = untaught(bank)
    others = _things(bank, readout, negatives)
    if keep_head or not can_refit(bank):
        found = _unchanged(bank, readout, others)
    else:
        bank, found = _chosen(bank, readout, others)
    samples = max(count_examples(bank) + sum(map(len, negatives.values())), 1)
    return replace(bank, calibration=replace(bank.calibration, samples=samples)), found


def count_examples(bank: Bank) -> int:
    return sum(len(lessons.examples) for lessons in bank.classes.values())
