"""Mend the times that cameras get wrong: a 32-bit clock that wraps, and a few stale times."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from everspike.decoders.events.recording import EVENT, MAX_TIME, join

LATE = 20_000
"""Microseconds by which an event may come late without being stale."""
_PERIOD = 1 << 32
_MOST_STALE = 256
_FEW = 20
"""One event in this many may be stale."""


class Timeline:
    """A run of up to `reach` events that time jumps to, and back from, takes its neighbour's.

    A jump is a step of more than `tolerance`. Events after one are held until `reach` more have
    shown whether it lasts, so the way that they are divided into chunks changes nothing.
    """

    def __init__(self, tolerance: int, reach: int) -> None:
        self._tolerance, self._reach = tolerance, reach
        self._held = np.empty(0, EVENT)
        self._last_tick: int | None = None
        self._wraps = 0
        self._last = -2 * MAX_TIME

    def push(self, events: np.ndarray) -> np.ndarray:
        """Take over an array of at least one event, and return those whose times are settled."""
        self.unwrap(events["t"])
        return self._settle(join([self._held, events]) if len(self._held) else events, False)

    def finish(self) -> np.ndarray:
        return self._settle(self._held, True) if len(self._held) else self._held

    def unwrap(self, t: np.ndarray) -> None:
        """Continue these times, in place, past each wrap of the clock."""
        before = int(t[0]) if self._last_tick is None else self._last_tick
        self._last_tick = int(t[-1])
        if max(before, t.max()) - min(before, t.min()) > _PERIOD // 2:
            steps = np.diff(t, prepend=before)
            forward = (steps >= -_PERIOD) & (steps < _PERIOD // 16 - _PERIOD)
            late = (steps <= _PERIOD) & (steps > _PERIOD - LATE)
            wraps = self._wraps + np.cumsum(forward.astype(np.int64) - late)
            self._wraps = int(wraps[-1])
            t += wraps * _PERIOD
        elif self._wraps:
            t += self._wraps * _PERIOD

    def _settle(self, events: np.ndarray, is_end: bool) -> np.ndarray:
        t = np.concatenate([[self._last], events["t"]])
        steps, horizon = t[1:] - t[:-1], len(events)
        if (backs := np.flatnonzero(steps < -self._tolerance)).size:
            for place in backs.tolist():
                if not is_end and place + self._reach >= len(events):
                    horizon = place
                    break
                self._mend(t, place + 1)
            events["t"], steps = t[1:], t[1:] - t[:-1]
        start = max(0, horizon - self._reach)
        jumps = np.flatnonzero(np.abs(steps[start:]) > self._tolerance)
        cut = start + int(jumps[0]) if len(jumps) and not is_end else len(events)
        self._held, self._last = events[cut:], int(t[cut])
        return events[:cut]

    def _mend(self, t: np.ndarray, at: int) -> None:
        """Time goes back at `at`: the events from there are stale, or those just before are."""
        before, after, tolerance = t[at - 1], t[at], self._tolerance
        if before - after <= tolerance:
            return
        following, first = t[at : at + self._reach + 1], max(0, at - self._reach - 1)
        returns = np.flatnonzero(following >= before - tolerance)
        leading = t[first:at]
        leaps = np.flatnonzero((leading[:-1] <= after + tolerance) & (np.diff(leading) > tolerance))
        if len(returns):
            following[: returns[0]] = before
        elif len(leaps):
            leading[leaps[-1] + 1 :] = after
        elif len(following) <= self._reach:
            following[:] = before


def mended(chunks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """A whole recording with its times mended. One that is not in time order is only unwrapped."""
    for first in chunks:
        reach = min(len(first) // _FEW, _MOST_STALE)
        timeline, in_order = Timeline(LATE, reach), _is_in_order(first, reach)
        for chunk in chain([first], chunks):
            if in_order:
                chunk = timeline.push(chunk)
            else:
                timeline.unwrap(chunk["t"])
            if len(chunk):
                yield chunk
        if len(rest := timeline.finish()):
            yield rest


def _is_in_order(events: np.ndarray, reach: int) -> bool:
    """Whether only a few times need mending. Events sorted by pixel step back all the time."""
    t = events["t"]
    if not (backs := np.count_nonzero(t[1:] < t[:-1] - LATE)):
        return True
    if backs * _FEW > len(t):
        return False
    unwrapped = t.copy()
    Timeline(LATE, reach).unwrap(unwrapped)
    settled = Timeline(LATE, reach).push(events.copy())["t"]
    return bool(np.count_nonzero(settled != unwrapped[: len(settled)]) * _FEW <= len(t))
