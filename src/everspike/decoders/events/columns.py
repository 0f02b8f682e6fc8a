"""Columns of numbers as people write them: their names, time units and polarity codes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from everspike.decoders.events.recording import MAX_SENSOR_SIDE, MAX_TIME, NAME_THE_UNIT, pack
from everspike.errors import InputError

_NAMES = {
    "t": r"t|ts|time|times|timestamp|timestamps",
    "x": r"x|xs|xpos|xcoord|xaddr|col|column",
    "y": r"y|ys|ypos|ycoord|yaddr|row",
    "p": r"p|ps|pol|polarity|polarities|on",
}
_UNITS = {
    r"s|secs?|seconds?": 1e6,
    r"ms|msecs?|milliseconds?": 1e3,
    r"[uμ]s|[uμ]secs?|microseconds?": 1.0,
    r"ns|nsecs?|nanoseconds?": 1e-3,
}
_SECONDS = 1e6
_FEWEST_JUDGED = 100
# Microseconds between a pixel's events. The medians of public recordings run from 100 to 70,000.
_FASTEST_PIXEL = 30
_SLOWEST_PIXEL = 200_000
JUDGED = 1 << 14
"""The events at the start of a table from which its columns and its unit are told."""

Block = Sequence[np.ndarray]
"""The t, x, y and p of some events, in any type of number."""


class Columns(NamedTuple):
    positions: tuple[int, ...]
    """Where t, x, y and p are."""
    unit: float | None
    """Microseconds in one unit of t, or None if nothing says."""


@lru_cache(maxsize=64)
def role_of(name: str) -> tuple[str, float | None] | None:
    """Which of t, x, y and p a column's name stands for, and the time unit that it states."""
    letters = re.sub(r"[\s_()\[\]/#%.-]|@\d+", "", name.casefold())
    for role, pattern in _NAMES.items():
        if re.fullmatch(f"(?:{pattern})(?:px|pixels?)?", letters):
            # "ts" is short for timestamp, but "t_s" and "t (s)" state seconds.
            return role, _SECONDS if re.search(r"[\W_]s\b", name.casefold()) else None
    for pattern, unit in _UNITS.items():
        if re.fullmatch(f"(?:t|ts|time|timestamp)?(?:{pattern})", letters):
            return "t", unit
    return None


def find_columns(names: Sequence[str]) -> Columns:
    roles = [role_of(name) for name in names]
    found = []
    for wanted in "txyp":
        matches = [(i, role[1]) for i, role in enumerate(roles) if role and role[0] == wanted]
        if len(matches) != 1:
            raise InputError(
                f"has {'more than one' if matches else 'no'} {wanted} among its columns "
                f"{list(names)!r:.120}; events need x, y, t and p"
            )
        found += matches
    return Columns(tuple(position for position, _ in found), found[0][1])


def guess_columns(table: Block, remedy: str) -> Columns:
    """Of four unnamed columns, time is the one that rises and polarity the one of two values."""
    table = [column[:JUDGED] for column in table]

    def unclear(what: str) -> InputError:
        return InputError(f"names no columns, and its {what} unclear; {remedy}")

    polarities = [i for i in range(4) if _is_polarity(table[i]).all()]
    if len(polarities) != 1:
        raise unclear("polarity column is")
    others = [i for i in range(4) if i not in polarities]
    # Cameras emit a few events out of order, but a coordinate falls about as often as it rises.
    times = [
        i
        for i in others
        if (table[i][1:] < table[i][:-1]).sum() * 10 < (table[i][1:] > table[i][:-1]).sum()
    ]
    if len(times) != 1:
        raise unclear("time column is")
    x, y = (i for i in others if i not in times)
    if y != x + 1 or max(table[x].max(), table[y].max()) >= MAX_SENSOR_SIDE:
        raise unclear("x and y columns are")
    return Columns((times[0], x, y, polarities[0]), None)


def whole_table(blocks: Iterable[Block], unit: float | None) -> Iterator[np.ndarray]:
    """The events of a recording. Without a unit, its start must show seconds or microseconds."""
    interval = None
    for index, (t, x, y, p) in enumerate(blocks):
        judge = index == 0 and unit is None
        if judge:
            unit = _fraction_unit(t[:JUDGED])
        events = to_events(t, x, y, p, unit)
        if judge and unit is None and len(events) >= _FEWEST_JUDGED:
            interval = _judge_microseconds(events[:JUDGED])
        yield events
    # This waits until the end, because so dense a recording may be past a limit instead.
    if interval is not None:
        raise InputError(
            f"has times that look like milliseconds: as microseconds, its pixels fire every "
            f"{interval} µs; {NAME_THE_UNIT}"
        )


def _fraction_unit(t: np.ndarray) -> float | None:
    """Seconds if times have fractions and could be nothing else; None for whole numbers."""
    if t.dtype.kind != "f":
        return None
    t = np.sort(t[np.abs(t) < MAX_TIME].astype(np.float64))
    if _is_whole(t).all():
        return None
    if len(t) >= _FEWEST_JUDGED:
        too_sparse = _quantile(t[20:] - t[:-20], 0.5) > 0.2  # under 100 events a second
        three_decimals = np.allclose(t * 1e3, np.rint(t * 1e3), rtol=0, atol=1e-4)
        if too_sparse or (three_decimals and np.count_nonzero(np.diff(t)) >= len(t) / 2):
            raise InputError(
                f"has times such as {t[len(t) // 2]:.12g}, which may be seconds or a smaller "
                f"unit; {NAME_THE_UNIT}"
            )
    return _SECONDS


def _judge_microseconds(events: np.ndarray) -> int | None:
    """Refuse nanoseconds. If pixels fire too often for microseconds, return their interval."""
    t = np.sort(events["t"])
    steps = np.diff(t)
    too_sparse = _quantile(t[20:] - t[:-20], 0.1) > 200_000  # never 100 events a second
    # A camera's clock counts microseconds, so its nanoseconds all end alike.
    in_thousands = not (steps % 1000).any()
    shares_times = np.count_nonzero(steps) < len(t) / 2
    intervals = _pixel_intervals(events) if in_thousands or shares_times else steps[:0]
    usual = _quantile(intervals, 0.5) if len(intervals) >= len(t) / 10 else None
    if too_sparse or (in_thousands and usual and usual > _SLOWEST_PIXEL):
        raise InputError(
            f"has times that look like nanoseconds: as microseconds, {len(t):,} events take "
            f"{(t[-1] - t[0]) / 1e6:,.0f} s; {NAME_THE_UNIT}"
        )
    return int(usual) if shares_times and usual and usual < _FASTEST_PIXEL else None


def _pixel_intervals(events: np.ndarray) -> np.ndarray:
    """The times from one event to the next of the same pixel, where they differ."""
    pixels = events["y"].astype(np.int64) * MAX_SENSOR_SIDE + events["x"]
    pixels, order = np.divmod(np.sort(pixels * JUDGED + np.arange(len(events))), JUDGED)
    intervals = np.diff(events["t"][order])
    return intervals[(np.diff(pixels) == 0) & (intervals > 0)]


def _quantile(values: np.ndarray, share: float) -> float:
    """np.quantile imports numpy.ma, which takes longer than reading a small file."""
    rank = int(share * len(values))
    return np.partition(values, rank)[rank]


def to_events(
    t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray, unit: float | None
) -> np.ndarray:
    """Check columns of any number type. Times without a unit must be whole microseconds."""
    for name, values in (("x", x), ("y", y)):
        _check(values, _is_whole(values), name, "a coordinate must be a whole number")
    _check(p, _is_polarity(p), "polarity", "it must be 0 or 1, or -1 or 1")
    _check(t, np.isfinite(t), "t", "a time must be a finite number")
    if unit is None:
        _check(t, _is_whole(t), "t", f"that is not whole microseconds, so {NAME_THE_UNIT}")
    elif unit != 1 or t.dtype.kind == "f":
        with np.errstate(over="ignore"):
            t = np.rint(t.astype(np.float64) * unit)
    return pack(t, x, y, p > 0)


def _is_polarity(values: np.ndarray) -> np.ndarray:
    return (values == 1) | (values == 0) | (values == -1)


def _is_whole(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return np.ones(len(values), bool)
    with np.errstate(invalid="ignore"):
        return np.isfinite(values) & (values == np.rint(values))


def _check(values: np.ndarray, good: np.ndarray, name: str, rule: str) -> None:
    if not good.all():
        raise InputError(f"has an event with {name} = {values[np.argmin(good)]:.12g}; {rule}")
