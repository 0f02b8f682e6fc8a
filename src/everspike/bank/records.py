"""What a model holds of one class. Everything is integers, which add up the same in any order."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

DIGEST_BYTES = 8
EXAMPLE_WEIGHT = 256
"""What an example weighs in its class. A verdict weighs a whole number, mostly a smaller one."""

Records = Mapping[bytes, np.ndarray]
"""An array for each sample, by its digest."""


def digest(frames: np.ndarray) -> bytes:
    """Recognises a prepared sample that was seen before, without keeping it."""
    return hashlib.blake2b(np.ascontiguousarray(frames).data, digest_size=DIGEST_BYTES).digest()


@dataclass(frozen=True, eq=False)
class Tally:
    """The sum of some samples' integer features, which cannot be split again."""

    total: np.ndarray
    count: int
    digests: frozenset[bytes] = frozenset()
    """Of those samples, as far as they are known."""

    def __add__(self, other: Self) -> "Tally":
        total = self.total.astype(np.int64) + other.total
        return Tally(total, self.count + other.count, self.digests | other.digests)

    @cached_property
    def key(self) -> bytes:
        """Equal for equal tallies."""
        parts = b"%d:" % self.count, self.total.astype("<i8").tobytes(), *sorted(self.digests)
        return hashlib.sha256(b"".join(parts)).digest()


class Verdict(NamedTuple):
    revision: int
    """How often the verdict on this sample was reversed, so that a merge keeps the latest."""
    right: bool
    weight: int
    features: np.ndarray


@dataclass(frozen=True, eq=False)
class Lessons:
    base: Tally | None = None
    """From training."""
    sums: tuple[Tally, ...] = ()
    """Taught examples that came without records: from formats 1 and 2, or a microcontroller."""
    examples: Records = field(default_factory=dict)
    """The integer features of each taught example."""
    verdicts: Mapping[bytes, Verdict] = field(default_factory=dict)
    corrections: tuple[Tally, ...] = ()
    """Verdicts that came without records. Each total is weighted already, and weighs nothing."""
    kept: Records = field(default_factory=dict)
    """Prepared samples that the user asked to keep."""

    @property
    def tallies(self) -> tuple[Tally, ...]:
        return self.sums if self.base is None else (self.base, *self.sums)

    @property
    def count(self) -> int:
        """Of examples, base ones included."""
        return len(self.examples) + sum(tally.count for tally in self.tallies)

    @property
    def taught(self) -> int:
        return len(self.examples) + sum(tally.count for tally in self.sums)

    @property
    def judged(self) -> int:
        return len(self.verdicts) + sum(tally.count for tally in self.corrections)

    def __contains__(self, mark: bytes) -> bool:
        return mark in self.examples or any(mark in tally.digests for tally in self.tallies)

    def digests(self) -> set[bytes]:
        return set(self.examples).union(*(tally.digests for tally in self.tallies))

    def taught_digests(self) -> set[bytes]:
        return set(self.examples).union(*(tally.digests for tally in self.sums))

    def total(self) -> np.ndarray:
        """The sum of the examples' integer features."""
        parts = [*self.examples.values(), *(tally.total for tally in self.tallies)]
        return np.add.reduce(parts, dtype=np.int64)

    def weighted(self) -> tuple[np.ndarray, int]:
        """The weighted sum of examples and verdicts, and the sum of their weights."""
        total, weight = self.total() * EXAMPLE_WEIGHT, self.count * EXAMPLE_WEIGHT
        if self.verdicts:
            _, _, weights, rows = zip(*self.verdicts.values(), strict=True)
            total += np.einsum("v,vf->f", np.array(weights), np.array(rows), dtype=np.int64)
            weight += sum(weights)
        return sum((tally.total for tally in self.corrections), total), weight

    def without(self, marks: Iterable[bytes]) -> Self:
        """With no record of these samples."""
        gone = set(marks)
        return replace(
            self,
            examples={mark: row for mark, row in self.examples.items() if mark not in gone},
            verdicts={mark: each for mark, each in self.verdicts.items() if mark not in gone},
            kept={mark: frames for mark, frames in self.kept.items() if mark not in gone},
        )
