"""The classes of a model: add, remove, reinforce, score and decide."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isfinite
from typing import Self

import numpy as np

from everspike.answers import Prediction
from everspike.bank import reward
from everspike.bank.calibration import Calibration
from everspike.bank.head import Head
from everspike.bank.prototypes import Prototypes
from everspike.bank.records import EXAMPLE_WEIGHT, Lessons, Records, Verdict
from everspike.errors import InputError, ModelError
from everspike.fewshot import Method
from everspike.fewshot.whitened import Whitened

WHOLE_CLASS = b""
"""In `Bank.retired`, in place of one example's digest."""


@dataclass(frozen=True, eq=False)
class Bank:
    """A bank never changes. Each change gives a new one, or itself if nothing would differ."""

    head: Head
    classes: Mapping[str, Lessons] = field(default_factory=dict)
    calibration: Calibration = field(default_factory=Calibration)
    method: Method = field(default_factory=Whitened)
    negatives: Mapping[str, Records] = field(default_factory=dict)
    """Integer features of things that are not taught, in named groups that each show one thing.
    The group named "" holds the rest."""
    retired: frozenset[tuple[str, bytes]] = frozenset()
    """Classes and examples that no merge may bring back."""

    @cached_property
    def prototypes(self) -> Prototypes:
        earlier = vars(self).pop("_earlier", None)
        return Prototypes(self.classes, self.head, self.calibration, self.method, earlier)

    @property
    def names(self) -> list[str]:
        return sorted(self.classes)

    def __getitem__(self, name: str) -> Lessons:
        if name not in self.classes:
            raise ModelError(f"there is no class named '{name}'")
        return self.classes[name]

    def mean(self, name: str) -> np.ndarray:
        """The mean of a class's examples, after the head."""
        return self.head(self[name].total() / self[name].count)

    def scores(self, features: np.ndarray) -> np.ndarray:
        """(sample, class), in the order of `names`, from integer features."""
        return self.prototypes.scores(features)

    def check_can_decide(self, top: int, threshold: float | None) -> None:
        if not self.classes:
            raise ModelError("the model has no classes: teach it one with learn")
        if top < 1 or (threshold is not None and not isfinite(threshold)):
            raise InputError("top must be at least 1, and a threshold must be a number")

    def decide(
        self, features: np.ndarray, top: int = 1, threshold: float | None = None
    ) -> list[Prediction]:
        """`threshold` takes the place of the calibrated one."""
        self.check_can_decide(top, threshold)
        least = self.calibration.known_score if threshold is None else threshold
        names, scores, found = self.prototypes.names, self.scores(features), []
        order = scores.argmax(1)[:, None] if top == 1 else np.argsort(-scores, 1, "stable")[:, :top]
        for row, columns in zip(scores, order.tolist(), strict=True):
            (label, score), *others = ((names[column], float(row[column])) for column in columns)
            known = None if least is None else score >= least
            found.append(Prediction(label, score, known, others=tuple(others)))
        return found

    def shared(self, marks: Collection[bytes]) -> dict[tuple[str, ...], list[bytes]]:
        """Those of these examples that several classes hold, by the names of those classes."""
        wanted, holders = set(marks), dict[bytes, list[str]]()
        for name, lessons in self.classes.items():
            for held in (lessons.examples.keys(), *(tally.digests for tally in lessons.tallies)):
                for mark in held & wanted:
                    holders.setdefault(mark, []).append(name)
        found: dict[tuple[str, ...], list[bytes]] = {}
        for mark in (mark for mark in marks if len(holders.get(mark, ())) > 1):
            found.setdefault(tuple(sorted(holders[mark])), []).append(mark)
        return found

    def with_classes(self, changes: Mapping[str, Lessons]) -> Self:
        """A class that is left with no example goes, with its verdicts and kept samples."""
        if not changes:
            return self
        classes = {**self.classes, **changes}
        for name in [name for name, lessons in changes.items() if not lessons.count]:
            del classes[name]
        changed = replace(self, classes=classes)
        vars(changed)["_earlier"] = vars(self).get("prototypes") or vars(self).get("_earlier")
        return changed

    def taught(self, examples: Mapping[str, Records], kept: Mapping[str, Records]) -> Self:
        """With these records and kept samples, but for those that their class has already."""
        changes = {}
        for name in examples.keys() | kept.keys():
            old = self.classes.get(name, Lessons())
            new = {mark: row for mark, row in examples.get(name, {}).items() if mark not in old}
            self.check_unretired(name, new)
            if new or kept.get(name, {}).keys() - old.kept.keys():
                keeping = {**old.kept, **kept.get(name, {})}
                changes[name] = replace(old, examples={**old.examples, **new}, kept=keeping)
        return self.with_classes(changes)

    def check_unretired(self, name: str, marks: Iterable[bytes]) -> None:
        if any((name, mark) in self.retired for mark in (WHOLE_CLASS, *marks)):
            what = "" if (name, WHOLE_CLASS) in self.retired else "one of these examples of "
            raise ModelError(f"{what}'{name}' was retired, and a merge would drop it again")

    def retiring(self, entries: Iterable[tuple[str, bytes]]) -> Self:
        return replace(self, retired=self.retired.union(entries))

    def forgotten(self, names: list[str], base: bool, taught_only: bool, retire: bool) -> Self:
        if taught_only and (base or retire):
            raise ModelError("--taught-only goes with neither --base nor --retire")
        changes = {}
        for name in names:
            old = self[name]
            if old.base is None or base:
                changes[name] = Lessons()
            elif not taught_only:
                also = ", or --taught-only to drop its taught examples" * (old.taught > 0)
                raise ModelError(f"'{name}' is a base class: use --base to remove it{also}")
            elif old.taught:
                kept = old.without(old.taught_digests()).kept
                changes[name] = replace(old, examples={}, sums=(), kept=kept)
        changed = self.with_classes(changes)
        return changed.retiring((name, WHOLE_CLASS) for name in names) if retire else changed

    def renamed(self, old: str, new: str) -> Self:
        lessons = self[old]
        if new == old:
            return self
        if new in self.classes:
            raise ModelError(f"there is a class named '{new}' already")
        self.check_unretired(new, lessons.digests())
        # What was retired from the class must stay out of it under its new name.
        follow = {(new, mark) for name, mark in self.retired if name == old}
        return self.with_classes({old: Lessons(), new: lessons}).retiring(follow)

    def judged(self, name: str, samples: Records, right: bool) -> Self:
        """With a verdict on each sample. A repeat changes nothing, and a reversal replaces."""
        bank, shown = self, self.names.index(name)
        for mark, features in samples.items():
            lessons, revision = bank[name], 0
            if (earlier := lessons.verdicts.get(mark)) is not None:
                if earlier.right == right:
                    continue
                verdicts = {key: each for key, each in lessons.verdicts.items() if key != mark}
                lessons, revision = replace(lessons, verdicts=verdicts), earlier.revision + 1
                bank = bank.with_classes({name: lessons})
            modulation = reward.modulator(bank.scores(features[None])[0], shown, right)
            verdict = Verdict(revision, right, round(EXAMPLE_WEIGHT * modulation), features)
            verdicts = {**lessons.verdicts, mark: verdict}
            bank = bank.with_classes({name: replace(lessons, verdicts=verdicts)})
        return bank
