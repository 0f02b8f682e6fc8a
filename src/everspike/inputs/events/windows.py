"""Find the stretches of a stream that hold activity.

Every decision depends on the events alone, and waits until they have all arrived, so the way that
the stream is divided into chunks changes nothing.
"""

from collections.abc import Iterator

import numpy as np

from everspike.decoders.events.recording import EVENT, MAX_EVENTS
from everspike.errors import InputError
from everspike.inputs.events.frames import pixel_numbers, without_hot_pixels

_MAX_PIECES = 1024


def activity(events: np.ndarray) -> np.ndarray:
    """Times of the events that count as activity: one pixel firing again and again does not."""
    return events["t"][np.diff(pixel_numbers(events), prepend=-1) != 0]


class SteadyClock:
    """Holds time still for events that come slightly late, and refuses a jump back."""

    def __init__(self, duration: int) -> None:
        self._tolerance = max(duration // 2, 20_000)
        self._now: int | None = None

    def steady(self, times: np.ndarray) -> np.ndarray:
        steady = np.maximum.accumulate(times)
        if self._now is not None:
            steady = np.maximum(steady, self._now)
        jumps = np.flatnonzero(steady - times > self._tolerance)
        if len(jumps):
            raise InputError(
                f"time goes back from {steady[jumps[0]] / 1e6:.6f} s to "
                f"{times[jumps[0]] / 1e6:.6f} s; a stream must be in time order"
            )
        self._now = int(steady[-1])
        return steady


class WindowFinder:
    """Cuts windows of `duration` microseconds, timed from the stream's first event.

    A window opens at an event that is followed by a quarter of the typical rate for a sixteenth
    of a window, and by a fifth of that rate for half a window. Noise fails the first test, and a
    click the second.
    """

    def __init__(self, duration: int, typical_events: int) -> None:
        self._duration = duration
        self._burst = max(2, typical_events // 64)
        self._sustained = max(2, typical_events // 10)
        self._clock = SteadyClock(duration)
        self._origin: int | None = None
        self._pieces = [np.empty(0, EVENT)]
        self._held = 0
        self._keep_from = 0
        self._last_end = -duration

    def push(self, events: np.ndarray) -> Iterator[np.ndarray]:
        """Take over an array of at least one event, and yield the windows that it completes."""
        if self._origin is None:
            self._origin = int(events["t"][0])
        events["t"] = self._clock.steady(events["t"]) - self._origin
        self._pieces.append(events)
        self._held += len(events)
        now = int(events["t"][-1])
        if now >= self._keep_from + self._duration or len(self._pieces) > _MAX_PIECES:
            yield from self._scan(now)
        if self._held > MAX_EVENTS:
            raise InputError(f"has more than {MAX_EVENTS:,} events in one window")

    def finish(self) -> Iterator[np.ndarray]:
        """Yield the windows that the end of the stream cuts short."""
        return self._scan(np.iinfo(np.int64).max)

    def _scan(self, now: int) -> Iterator[np.ndarray]:
        """Yield the windows that ended by `now`, and keep only what a later one could hold."""
        events = np.concatenate(self._pieces)
        times, active = events["t"].copy(), activity(events)
        starts = active[
            (active >= self._keep_from)
            & _could_reach(active, self._burst, self._duration // 16, now)
            & _could_reach(active, self._sustained, self._duration // 2, now)
        ]
        while len(starts) and starts[0] + self._duration <= now:
            start = int(starts[0])
            middle, end = start + self._duration // 2, start + self._duration
            follows_on = start < self._last_end + self._duration // 8
            if follows_on and len(active[_between(active, middle, end)]) < self._sustained:
                end = middle  # Only the tail of a recording that outlasted its window.
            else:
                window = events[_between(times, start, end)]
                if len(without_hot_pixels(window)) >= self._sustained:
                    self._last_end = end
                    yield window
            starts = starts[np.searchsorted(starts, end) :]
        self._keep_from = int(starts[0]) if len(starts) else now
        # One more event stays, because it decides whether the next counts as activity.
        self._pieces = [events[max(0, int(np.searchsorted(times, self._keep_from)) - 1) :]]
        self._held = len(self._pieces[0])


def _between(times: np.ndarray, start: int, end: int) -> slice:
    return slice(*np.searchsorted(times, (start, end)))


def _could_reach(times: np.ndarray, count: int, span: int, now: int) -> np.ndarray:
    """Whether `count` events fall within `span` of each, if the missing ones came right now."""
    reached = np.full(len(times), now)
    reached[: max(0, len(times) - count + 1)] = times[count - 1 :]
    return reached <= times + span
