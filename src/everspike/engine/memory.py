"""Working memory: where each signal lies, given how long it must live."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

HUGE_PAGE = 2 << 20


class Lifetime(NamedTuple):
    """From the operation that writes a signal to the last that needs it."""

    first: int
    last: int
    bytes: int


def place(lifetimes: Mapping[int, Lifetime]) -> tuple[dict[int, int], int]:
    """Each signal's offset, and the bytes that all take. The largest goes first, and each goes in
    the lowest gap among those that live at the same time."""
    offsets: dict[int, int] = {}
    taken: list[tuple[int, int, int, int]] = []
    for signal, (first, last, size) in sorted(lifetimes.items(), key=lambda item: -item[1].bytes):
        offset = 0
        for start, end, *_ in sorted(
            each for each in taken if each[2] <= last and first <= each[3]
        ):
            if offset + size <= start:
                break
            offset = max(offset, end)
        offsets[signal] = offset
        taken.append((offset, offset + size, first, last))
    return offsets, max(each[1] for each in taken)


def aligned(size: int) -> np.ndarray:
    """Zeroed bytes in which no vector straddles two cache lines.

    Events jump about in their weights, and on small pages would keep missing the TLB. NumPy asks
    for huge pages for a large array, so a large one starts on such a page.
    """
    unit = HUGE_PAGE if size >= HUGE_PAGE else 64
    room = np.zeros(size + unit - 1, np.uint8)
    start = -room.__array_interface__["data"][0] % unit
    return room[start : start + size]
