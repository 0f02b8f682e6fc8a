"""What a model remembers of a class's examples. Integers add up the same in any order."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

DIGEST_BYTES = 8


def digest(frames: np.ndarray) -> bytes:
    """Recognises an example that was taught before, without keeping it."""
    return hashlib.blake2b(frames.tobytes(), digest_size=DIGEST_BYTES).digest()


@dataclass(frozen=True, eq=False)
class Tally:
    total: np.ndarray
    """The sum of the examples' integer readouts."""
    count: int
    digests: frozenset[bytes] = frozenset()

    def __add__(self, other: Self) -> "Tally":
        total = self.total.astype(np.int64) + other.total
        return Tally(total, self.count + other.count, self.digests | other.digests)
