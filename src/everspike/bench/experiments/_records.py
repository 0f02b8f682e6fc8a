"""A data set's integer features, run through the engine once and then taught in many draws."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from everspike import Model
from everspike.bank import Bank, Records

Set = Mapping[str, Records]
"""Records by class name."""


def extract(model: Model, classes: Mapping[str, Sequence[Any]], taught: bool = False) -> Set:
    """`taught` samples have the mean features of their views, as in `learn`."""
    prepare, records = model.state.format.prepare, model.extractor.records
    return {name: records(map(prepare, samples), taught) for name, samples in classes.items()}


def drawn(pool: Set, names: Iterable[str], shots: int, random: np.random.Generator) -> Set:
    """Fewer shots are the first of more."""
    marks = {name: [*pool[name]] for name in names}
    places = {name: random.permutation(len(marks[name]))[:shots] for name in marks}
    return {
        name: {marks[name][n]: pool[name][marks[name][n]] for n in places[name]} for name in marks
    }


def holding(start: Model, bank: Bank) -> Model:
    return Model(start.state.with_bank(bank))


def taught(start: Model, shots: Set) -> Model:
    """What `learn` makes of these samples."""
    return holding(start, start.state.bank.taught(shots, {}))


def flat(records: Set, names: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """The rows of these classes, and each one's class."""
    truths, rows = zip(*((n, row) for n in names for row in records[n].values()), strict=True)
    return np.array(rows), np.array(truths)


def answers(bank: Bank, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's label and score."""
    scores = bank.scores(rows)
    return np.array(bank.names)[scores.argmax(1)], scores.max(1)


def accuracy(model: Model, rows: np.ndarray, truths: np.ndarray) -> float:
    return round(float(np.mean(answers(model.state.bank, rows)[0] == truths)), 4)


def spread(shares: Sequence[float]) -> str:
    """The mean over draws, and their standard deviation in points."""
    return f"{np.mean(shares):.1%}" + f" ± {100 * np.std(shares):.1f}" * (len(shares) > 1)
