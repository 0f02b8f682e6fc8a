"""Feed a stream to the kernel that finds its stretches of activity."""

from collections.abc import Iterable, Iterator

import numpy as np

from everspike.decoders.events.recording import EVENT, MAX_EVENTS, join
from everspike.decoders.events.timeline import LATE, Timeline
from everspike.errors import InputError
from everspike.inputs.events import _core
from everspike.inputs.events.frames import Geometry, marked_frames
from everspike.inputs.segment import Segment

LONG_WINDOWS = 4
"""A recording that lasts more windows than this is a stream, and not one sample."""
_MAX_PIECES = 1024
_MOST_STALE = 16
_STREAM_END = np.iinfo(np.int64).max


class SteadyClock:
    """Holds time still for events that come slightly late, and refuses a jump back."""

    def __init__(self, duration: int) -> None:
        self._tolerance = _tolerance(duration)
        self._now: int | None = None

    def steady(self, times: np.ndarray) -> np.ndarray:
        steady = times.copy()
        if self._now is not None:
            steady[0] = max(steady[0], self._now)
        if steady[0] != times[0] or (steady[1:] < steady[:-1]).any():
            np.maximum.accumulate(steady, out=steady)
            if len(jumps := np.flatnonzero(steady - times > self._tolerance)):
                raise InputError(
                    f"time goes back from {steady[jumps[0]] / 1e6:.6f} s to "
                    f"{times[jumps[0]] / 1e6:.6f} s; a stream must be in time order"
                )
        self._now = int(steady[-1])
        return steady


class WindowFinder:
    """Cuts windows from a stream, timed from its first event."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._pixels = geometry.new_pixels()
        self._clock = SteadyClock(geometry.duration)
        self._origin: int | None = None
        self._stream = (0, -geometry.duration)
        self._pieces = [np.empty(0, EVENT)]
        self._held = 0
        self.now = 0

    def follow(self, chunks: Iterable[np.ndarray]) -> Iterator[Segment]:
        for chunk in chunks:
            yield from self.push(chunk)
        yield from self.finish()

    def push(self, events: np.ndarray) -> Iterator[Segment]:
        """Take over an array of events, and yield the windows that it completes."""
        if not len(events):
            return
        if self._origin is None:
            self._origin = int(events["t"][0])
        events["t"] = self._clock.steady(events["t"]) - self._origin
        self._pieces.append(events)
        self._held += len(events)
        now = self.now = int(events["t"][-1])
        if now >= self._stream[0] + self._geometry.duration or len(self._pieces) > _MAX_PIECES:
            yield from self._scan(now)
        if self._held > MAX_EVENTS:
            raise InputError(f"has more than {MAX_EVENTS:,} events in one window")

    def finish(self) -> Iterator[Segment]:
        """Yield the windows that the end of the stream cuts short."""
        return self._scan(_STREAM_END)

    def _scan(self, now: int) -> Iterator[Segment]:
        """Yield the windows that ended by `now`, and keep only what a later one could hold."""
        self._pieces = [events := join(self._pieces)]
        while True:
            found, first, end, self._stream = _core.next_window(
                self._geometry, events, self._pixels, self._stream, now
            )
            if not found:
                break
            window, events = events[first:end], events[end - 1 :]
            frames = marked_frames(window, self._geometry, self._pixels)
            yield Segment(int(window["t"][0]) / 1e6, (int(window["t"][-1]) + 1) / 1e6, frames)
        self._pieces, self._held = [events[first:]], end - first


class LiveStream:
    """A `WindowFinder` for events whose times no file reader has mended."""

    def __init__(self, geometry: Geometry) -> None:
        self._timeline = Timeline(_tolerance(geometry.duration), _MOST_STALE)
        self._finder = WindowFinder(geometry)

    def push(self, events: np.ndarray) -> Iterator[Segment]:
        return self._finder.push(self._timeline.push(events))

    def finish(self) -> Iterator[Segment]:
        yield from self._finder.push(self._timeline.finish())
        yield from self._finder.finish()


def _tolerance(duration: int) -> int:
    return max(duration // 2, LATE)
