"""How a model turns events into its network's input."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from everspike.answers import Prediction
from everspike.decoders.events.arrays import convert_chunk
from everspike.decoders.events.reading import (
    FilePath,
    Opening,
    gather,
    name_of,
    open_events,
    read_opening,
)
from everspike.decoders.events.recording import (
    MAX_DURATION,
    MAX_EVENTS,
    MAX_SENSOR_SIDE,
    NAME_THE_UNIT,
    Sensor,
    check_inside,
    check_sensor,
    extent,
    join,
    named,
)
from everspike.errors import InputError, ModelError
from everspike.inputs.events.frames import Geometry, to_frames
from everspike.inputs.events.survey import survey
from everspike.inputs.events.windows import LONG_WINDOWS, LiveStream, SteadyClock, WindowFinder
from everspike.inputs.front_end import Classify, StreamingFrontEnd
from everspike.inputs.segment import Segment

BINNINGS = ("count", "time")
MAX_FRAMES = 64
MAX_FRAME_SIDE = 512
MAX_FRAME_VALUES = 1 << 23
_DEFAULT_SIDE = 48
_MIN_DURATION = 1000
_ODD_RATE = 100
_STREAM = "event stream"


@dataclass(frozen=True)
class EventFormat(StreamingFrontEnd):
    """The sensor that a model listens to, and the frames that it makes of its events."""

    kind: ClassVar[str] = "events"

    sensor_width: int
    sensor_height: int
    width: int
    height: int
    frames: int = 4
    binning: str = "count"
    """Whether frames hold an equal "count" of events or an equal "time"."""
    duration_us: int = 300_000
    """How long a typical training recording lasts, and so a window of a stream."""
    typical_events: int = 4000
    """How many events a typical training recording holds; pauses hold far fewer."""

    def __post_init__(self) -> None:
        self._check("sensor_width", 1, MAX_SENSOR_SIDE)
        self._check("sensor_height", 1, MAX_SENSOR_SIDE)
        self._check("width", 1, min(self.sensor_width, MAX_FRAME_SIDE))
        self._check("height", 1, min(self.sensor_height, MAX_FRAME_SIDE))
        self._check("frames", 1, MAX_FRAMES)
        self._check("duration_us", _MIN_DURATION, MAX_DURATION + 1)
        self._check("typical_events", 1, MAX_EVENTS)
        if self.binning not in BINNINGS:
            raise ModelError(f'event binning must be "count" or "time", not {self.binning!r:.40}')
        if math.prod(self.shape) > MAX_FRAME_VALUES:
            raise ModelError(f"event frames of {self.shape} exceed {MAX_FRAME_VALUES:,} values")

    def _check(self, field: str, low: int, high: int) -> None:
        value = getattr(self, field)
        if type(value) is not int or not low <= value <= high:
            raise ModelError(
                f"the event format's {field} must be a whole number from {low:,} to {high:,}"
            )

    @classmethod
    def fit(
        cls,
        paths: Sequence[FilePath],
        size: int | None = None,
        sensor: Sensor | None = None,
        frames: int = 4,
        binning: str = "count",
    ) -> Self:
        """Choose the format for a training set.

        `size` is the frames' longer side; they keep the sensor's proportions and never exceed it.
        `sensor` is (width, height), for recordings whose headers state none.
        """
        if size is not None and size < 1:
            raise InputError(f"the frame size must be at least 1, not {size}")
        if sensor is not None:
            sensor = (sensor[0], sensor[1])
            check_sensor(sensor)
        sensor, duration, events = survey(paths, sensor)
        scale = min(1, (size or _DEFAULT_SIDE) / max(sensor))
        width, height = (max(1, round(side * scale)) for side in sensor)
        return cls(*sensor, width, height, frames, binning, max(duration, _MIN_DURATION), events)

    @property
    def sensor(self) -> Sensor:
        return self.sensor_width, self.sensor_height

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.frames, self.height, self.width, 2

    @property
    def geometry(self) -> Geometry:
        sizes = *self.sensor, self.width, self.height, self.frames
        return Geometry(*sizes, self.binning == "time", self.duration_us, self.typical_events)

    @property
    def _longest_sample(self) -> int:
        return min(LONG_WINDOWS * self.duration_us, MAX_DURATION)

    def prepare(self, sample: FilePath | np.ndarray) -> np.ndarray:
        """Bin a file or an array of events into uint8 frames of `shape`."""
        with open_events(sample, self.sensor) as source:
            return to_frames(gather(source), self.geometry)

    def examples(self, sample: FilePath | np.ndarray) -> Iterator[np.ndarray]:
        part = None
        for part in self._parts(sample):
            yield part.frames if isinstance(part, Segment) else part
        if part is None:
            raise InputError(
                f"{name_of(sample)}: nothing happens in this long recording, so it holds no "
                f"example; the model's are about {self.duration_us / 1e6:.2g} s long, with "
                f"{self.typical_events:,} events"
            )

    def answers(self, sample: FilePath | np.ndarray, classify: Classify) -> Iterator[Prediction]:
        for part in self._parts(sample):
            if isinstance(part, Segment):
                yield classify([part.frames])[0].at(part.start, part.end)
            else:
                yield from classify([part])

    def triggers(
        self, sample: FilePath | np.ndarray, classify: Classify
    ) -> tuple[list[np.ndarray], float]:
        finder = WindowFinder(self.geometry)
        with open_events(sample, self.sensor) as source:
            return [part.frames for part in finder.follow(source.chunks)], finder.now / 1e6

    def _parts(self, sample: FilePath | np.ndarray) -> Iterator[np.ndarray | Segment]:
        """In one reading: the frames of a short recording, or the segments of a long one."""
        with open_events(sample, self.sensor) as source:
            opening = read_opening(source, self._longest_sample, self.duration_us)
            if not source.states_unit:
                self._check_rate(opening, name_of(sample))
            if self._is_long(opening):
                yield from WindowFinder(self.geometry).follow(opening.chunks)
            else:
                yield to_frames(join(list(opening.chunks)), self.geometry)

    def _is_long(self, opening: Opening) -> bool:
        return opening.duration > self._longest_sample or opening.events > MAX_EVENTS

    def _check_rate(self, opening: Opening, name: object) -> None:
        """A wrong unit of time would make a long recording short, or a short one long."""
        rate = opening.events / (opening.duration + 1) * self.duration_us / self.typical_events
        if rate > _ODD_RATE and opening.duration * 1000 > self._longest_sample:
            doubt = f"has {rate:,.0f} times the model's usual event rate, as if in milliseconds"
            if opening.duration < self.duration_us / 10:
                raise InputError(f"{doubt}; {NAME_THE_UNIT}")
        elif rate < 1 / _ODD_RATE and opening.events > self.typical_events / 4:
            doubt = f"has 1/{1 / rate:,.0f} of the model's usual event rate, as if in nanoseconds"
        else:
            return
        logging.getLogger("everspike").warning(
            "%s: %s. To be sure of the unit, %s.", name, doubt, NAME_THE_UNIT
        )

    def is_long(self, path: FilePath) -> bool:
        """Whether a file is better streamed than given one label. Reads only its beginning."""
        with open_events(path, self.sensor) as source:
            return self._is_long(read_opening(source, self._longest_sample))

    def chunks(self, path: FilePath) -> Iterator[np.ndarray]:
        """Read a file of any length piece by piece, for `segments`."""
        clock = SteadyClock(self.duration_us)
        with open_events(path, self.sensor) as source:
            for chunk in source.chunks:
                clock.steady(chunk["t"])  # Refused here, a jump back in time names the file.
                yield chunk

    def segments(self, chunks: Iterable[np.ndarray]) -> Iterator[Segment]:
        """Yield the frames of each stretch of activity, timed from the stream's first event."""
        stream = LiveStream(self.geometry)
        for chunk in chunks:
            with named(_STREAM):
                for events in convert_chunk(chunk):
                    check_inside(extent(events), self.sensor)
                    yield from stream.push(events)
        with named(_STREAM):
            yield from stream.finish()
