"""Cross-validation on a bank's records: each is scored by a bank that was fitted without it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from everspike.assemble import heads
from everspike.bank import Bank, Head

FOLDS = 5
THING_FOLDS = 10
"""A head that lacks a fifth of the untaught things would pass twice as many as the whole one."""
MOST_SPARED = 2000
"""Of the examples that are held out in turn."""
LOOK_ALIKES = 0.25
"""The most that may pass of things as like the classes as the classes are like one another."""
FEWEST_STAND_INS = 8
WRONG = -2.0
"""The score of a sample that got another class's label: no threshold makes it a hit."""

Groups = Sequence[np.ndarray]
"""The integer features of several things, an array for each."""
Fit = Callable[[Groups], Head]
Held = Sequence[tuple[str, bytes]]
"""Examples, by class and digest."""
Item = TypeVar("Item")


def threshold_for(untaught: np.ndarray, passing: float) -> float:
    """The lowest threshold that at most `passing` of these scores reach."""
    ranked = np.sort(untaught.astype(np.float32))[::-1]
    return float(np.nextafter(ranked[min(int(passing), len(ranked) - 1)], np.float32(np.inf)))


@dataclass(frozen=True, eq=False)
class Validation:
    hits: np.ndarray
    """Each example's score, or WRONG."""
    negatives: np.ndarray
    stand_ins: np.ndarray
    """Without its own class, an example stands for a thing that was never taught."""

    @property
    def strangers(self) -> np.ndarray:
        return self.negatives if len(self.negatives) else self.stand_ins

    def sobered(self, flattery: float) -> "Validation":
        """As if the examples had been asked as plain samples, like the negatives."""
        hits = np.where(self.hits == WRONG, self.hits, self.hits / flattery)
        return Validation(hits, self.negatives, self.stand_ins / flattery)

    def loosest(self, rate: float) -> float:
        return threshold_for(self.strangers, rate * len(self.strangers))

    def threshold(self, rate: float) -> float:
        """Negatives that are all unlike the classes would let in whatever is like them."""
        least, count = self.loosest(rate), len(self.stand_ins)
        if count < FEWEST_STAND_INS:
            return least
        return max(least, threshold_for(self.stand_ins, max(rate, LOOK_ALIKES) * count))


class _Asked(NamedTuple):
    bank: Bank
    features: np.ndarray
    columns: np.ndarray
    """Each sample's place in the bank's names."""
    others: Groups
    """The untaught things that the bank may know of."""


def hits_and_stand_ins(scores: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    own = np.arange(scores.shape[1]) == columns[:, None]
    hits = np.where(scores.argmax(1) == columns, scores.max(1), WRONG)
    return hits, np.where(own, WRONG, scores).max(1)


def noise(bank: Bank, features: np.ndarray, columns: np.ndarray) -> float:
    """See `Calibration.noise`."""
    means = bank.head(np.array([bank[name].total() / bank[name].count for name in bank.names]))
    scatter = np.square(bank.head(features) - means[columns]).sum(1).mean()
    return min(float(scatter / (np.square(means).sum(1).mean() + 1e-9)), 1e6)


def examples(bank: Bank, names: Sequence[str]) -> Groups:
    return [heads.rows(bank[name].examples) for name in names if bank[name].examples]


class Folds:
    """Examples, classes and untaught things, each held out in turn. A thing is held out whole,
    as a head that saw one of its samples knows the rest.

    Without `fit` the bank keeps its head, its rivals and its gain.
    """

    def __init__(self, bank: Bank, others: Groups, fit: Fit | None) -> None:
        self._bank, self._others, self._fit = bank, others, fit
        self._columns = {name: column for column, name in enumerate(bank.names)}
        most = max(MOST_SPARED // len(bank.classes), 1)
        held = [(n, mark) for n in bank.names for mark in sorted(bank[n].examples)[:most]]
        spare = [(name, mark) for name, mark in held if bank[name].count > 1]
        self._examples = [*map(self._without_examples, _dealt(spare, FOLDS))]
        classes = _dealt(bank.names, FOLDS) if len(bank.classes) > 1 else []
        self._classes = [self._without_classes({*names}, held) for names in classes]
        self._things = [*map(self._without_things, _dealt(range(len(others)), THING_FOLDS))]
        self._noise = bank.calibration.noise
        if fit is not None:
            self._noise = float(np.mean([noise(*each[:3]) for each in self._examples]))

    def _fitted(self, bank: Bank, names: Sequence[str], others: Groups) -> Bank:
        if self._fit is None:
            return bank
        return replace(bank, head=self._fit([*examples(bank, names), *others]))

    def _asked(self, bank: Bank, held: Held) -> _Asked:
        features = np.array([self._bank[name].examples[mark] for name, mark in held], np.int64)
        columns = np.array([self._columns[name] for name, _ in held], np.intp)
        return _Asked(bank, features.reshape(-1, bank.head.size), columns, self._others)

    def _without_examples(self, held: Held) -> _Asked:
        marks: dict[str, list[bytes]] = {}
        for name, mark in held:
            marks.setdefault(name, []).append(mark)
        bank = self._bank.with_classes({n: self._bank[n].without(marks[n]) for n in marks})
        return self._asked(self._fitted(bank, bank.names, self._others), held)

    def _without_classes(self, names: set[str], held: Held) -> _Asked:
        """Only the head is without them. A centre that they helped to fit would push them away
        from the other classes."""
        rest = [name for name in self._bank.names if name not in names]
        bank = self._fitted(self._bank, rest, self._others)
        return self._asked(bank, [each for each in held if each[0] in names])

    def _without_things(self, places: Sequence[int]) -> _Asked:
        rest = [group for place, group in enumerate(self._others) if place not in places]
        features = np.concatenate([self._others[place] for place in places])
        return _Asked(self._fitted(self._bank, self._bank.names, rest), features, np.empty(0), rest)

    def _ready(self, bank: Bank, others: Groups, rival_weight: float) -> Bank:
        if self._fit is None:
            return bank
        calibration = replace(bank.calibration, noise=self._noise, rival_weight=rival_weight)
        head = heads.with_rivals(bank, others) if rival_weight and others else bank.head
        return replace(bank, head=head, calibration=calibration)

    def whole(self, rival_weight: float) -> Bank:
        """The bank with nothing held out."""
        bank = self._fitted(self._bank, self._bank.names, self._others)
        return self._ready(bank, self._others, rival_weight)

    def validate(self, rival_weight: float) -> Validation:
        def scores(asked: _Asked) -> np.ndarray:
            return self._ready(asked.bank, asked.others, rival_weight).scores(asked.features)

        found = (
            [hits_and_stand_ins(scores(each), each.columns)[0] for each in self._examples],
            [scores(each).max(1) for each in self._things],
            [hits_and_stand_ins(scores(each), each.columns)[1] for each in self._classes],
        )
        return Validation(*(np.concatenate([np.empty(0, np.float32), *each]) for each in found))


def _dealt(items: Sequence[Item], folds: int) -> list[Sequence[Item]]:
    return [items[fold::folds] for fold in range(min(folds, len(items)))]
