"""The union of banks. Their order, their grouping and repeats do not change it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from everspike.bank.bank import WHOLE_CLASS, Bank
from everspike.bank.records import Lessons, Tally, Verdict
from everspike.errors import ModelError

Value = TypeVar("Value")


def _row_rank(row: np.ndarray) -> bytes:
    """Devices that were adapted differently record one sample differently. Any rule would do that
    always picks the same."""
    return row.astype("<i8").tobytes()


def _verdict_rank(verdict: Verdict) -> tuple[Any, ...]:
    return *verdict[:3], _row_rank(verdict.features)


def _calibration_rank(bank: Bank) -> tuple[Any, ...]:
    arrays = (array.tobytes() for array in bank.head.to_file().values())
    return bank.calibration.samples, repr(astuple(bank.calibration)), *arrays


def _copy_verdict(verdict: Verdict) -> Verdict:
    return verdict._replace(features=verdict.features.copy())


def _gather(
    held: dict[bytes, Value],
    offered: Mapping[bytes, Value],
    rank: Callable[[Value], Any] = _row_rank,  # type: ignore[assignment]
    copy: Callable[[Any], Value] = np.array,  # type: ignore[assignment]
) -> int:
    """Returns how many were new. They are copied, so as not to keep their whole file in memory."""
    before = len(held)
    for mark, value in offered.items():
        if mark not in held or rank(value) > rank(held[mark]):
            held[mark] = copy(value)
    return len(held) - before


def _gather_tallies(held: dict[bytes, Tally], offered: Iterable[Tally]) -> list[Tally]:
    new = {each.key: each for each in offered if each.key not in held}
    held |= {key: replace(each, total=each.total.copy()) for key, each in new.items()}
    return [*new.values()]


@dataclass
class _Class:
    bases: dict[bytes, Tally] = field(default_factory=dict)
    sums: dict[bytes, Tally] = field(default_factory=dict)
    examples: dict[bytes, np.ndarray] = field(default_factory=dict)
    verdicts: dict[bytes, Verdict] = field(default_factory=dict)
    corrections: dict[bytes, Tally] = field(default_factory=dict)
    kept: dict[bytes, np.ndarray] = field(default_factory=dict)
    seen: set[bytes] = field(default_factory=set)

    def add(self, lessons: Lessons) -> Counter[str]:
        _gather_tallies(self.bases, [lessons.base] if lessons.base else [])
        _gather_tallies(self.sums, lessons.sums)
        _gather(self.examples, lessons.examples)
        _gather(self.kept, lessons.kept)
        verdicts = _gather(self.verdicts, lessons.verdicts, _verdict_rank, _copy_verdict)
        verdicts += sum(t.count for t in _gather_tallies(self.corrections, lessons.corrections))
        examples = lessons.taught_digests() - self.seen
        self.seen |= examples
        return Counter(example=len(examples), verdict=verdicts)

    def lessons(self, name: str, retired: set[bytes]) -> Lessons:
        if len(self.bases) > 1:
            raise ModelError(f"'{name}' is a different base class in two files: rename one")
        if len(self.corrections) > 1:
            raise ModelError(
                f"'{name}' has feedback from release 0.2.0 in two files, which may overlap and "
                f"cannot be split: run feedback --reset --label on all but one"
            )
        base, sums, covered = next(iter(self.bases.values()), None), [], set[bytes]()
        for tally in sorted(self.sums.values(), key=lambda each: (-each.count, each.key)):
            if tally.digests and tally.digests <= covered:
                continue
            if tally.digests & (covered | retired) or len(tally.digests) < tally.count:
                fault = "a retired example" if tally.digests & retired else "examples of another"
                raise ModelError(
                    f"'{name}' has a sum of examples that cannot be split, and it holds {fault}: "
                    "forget the class in the file with that sum, and teach it there again"
                )
            sums.append(tally)
            covered |= tally.digests
        covered |= base.digests if base else set()
        examples = {mark: row for mark, row in self.examples.items() if mark not in covered}
        corrections = tuple(self.corrections.values())
        whole = Lessons(base, tuple(sums), examples, self.verdicts, corrections, self.kept)
        return whole.without(retired) if retired else whole


class Union:
    """Takes banks of one network one by one, and holds no more than their union."""

    def __init__(self) -> None:
        self._classes = defaultdict[str, _Class](_Class)
        self._negatives = defaultdict[str, dict[bytes, np.ndarray]](dict)
        self._retired: set[tuple[str, bytes]] = set()
        self._calibrated: Bank | None = None
        self.calibrations: set[int] = set()
        """A hash of each different one."""

    def add_classes(self, classes: Mapping[str, Lessons]) -> Counter[str]:
        """Returns how many of each thing were new: "class", "example" and "verdict"."""
        added = Counter({"class": len(classes.keys() - self._classes.keys())})
        for name, lessons in classes.items():
            added.update(self._classes[name].add(lessons))
        return added

    def add(self, bank: Bank) -> Counter[str]:
        bank.method.check_mergeable()
        added = self.add_classes(bank.classes)
        for group, records in bank.negatives.items():
            added["negative"] += _gather(self._negatives[group], records)
        self._retired |= bank.retired
        self.calibrations.add(hash(rank := _calibration_rank(bank)))
        if self._calibrated is None or rank > _calibration_rank(self._calibrated):
            self._calibrated = replace(bank, classes={}, negatives={})
        return added

    @property
    def dropped(self) -> list[str]:
        """The classes that some file held, and another had retired."""
        return sorted(name for name in self._classes if (name, WHOLE_CLASS) in self._retired)

    def bank(self) -> Bank:
        """With the head and threshold that were calibrated on the most samples."""
        assert self._calibrated is not None
        retired = defaultdict[str, set[bytes]](set)
        for name, mark in self._retired:
            retired[name].add(mark)
        classes = {
            name: gathered.lessons(name, retired[name])
            for name, gathered in self._classes.items()
            if WHOLE_CLASS not in retired[name]
        }
        negatives, gone = dict(self._negatives), frozenset(self._retired)
        return replace(self._calibrated, negatives=negatives, retired=gone).with_classes(classes)
