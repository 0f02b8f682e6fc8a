"""Columns of numbers as people write them: their names, time units and polarity codes."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from everspike.decoders.events.recording import MAX_TIME, pack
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
_NAME_THE_UNIT = "name the time column t_s, t_ms, t_us or t_ns"


class Columns(NamedTuple):
    positions: tuple[int, ...]
    """Where t, x, y and p are."""
    unit: float | None
    """Microseconds in one unit of t, or None if nothing says."""


@lru_cache(maxsize=64)
def role_of(name: str) -> tuple[str, float | None] | None:
    """Which of t, x, y and p a column's name stands for, and the time unit that it states."""
    letters = re.sub(r"[\s_()\[\]/#%.-]", "", name.casefold())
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


def guess_unit(t: np.ndarray) -> float | None:
    """Seconds if times have fractions and could be nothing else; None for whole numbers."""
    t = np.sort(t[np.abs(t) < MAX_TIME].astype(np.float64))
    if _is_whole(t).all():
        return None
    if len(t) >= 100:
        too_sparse = np.median(t[20:] - t[:-20]) > 0.2  # under 100 events a second
        three_decimals = np.allclose(t * 1e3, np.rint(t * 1e3), rtol=0, atol=1e-4)
        if too_sparse or (three_decimals and len(np.unique(t)) > len(t) / 2):
            raise InputError(
                f"has times such as {t[len(t) // 2]:.12g}, which may be seconds or a smaller "
                f"unit; {_NAME_THE_UNIT}"
            )
    return _SECONDS


def to_events(
    t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray, unit: float | None
) -> np.ndarray:
    """Check columns of any number type. Times without a unit must be whole microseconds."""
    for name, values in (("x", x), ("y", y)):
        _check(values, _is_whole(values), name, "a coordinate must be a whole number")
    _check(p, (p == 1) | (p == 0) | (p == -1), "polarity", "it must be 0 or 1, or -1 or 1")
    _check(t, np.isfinite(t), "t", "a time must be a finite number")
    if unit is None:
        _check(t, _is_whole(t), "t", f"that is not whole microseconds, so {_NAME_THE_UNIT}")
    else:
        with np.errstate(over="ignore"):
            t = np.rint(t.astype(np.float64) * unit)
    return pack(t, x, y, p > 0)


def _is_whole(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return np.ones(len(values), bool)
    with np.errstate(invalid="ignore"):
        return np.isfinite(values) & (values == np.rint(values))


def _check(values: np.ndarray, good: np.ndarray, name: str, rule: str) -> None:
    if not good.all():
        raise InputError(f"has an event with {name} = {values[np.argmin(good)]:.12g}; {rule}")
