"""What every reader produces, and the limits on it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from everspike.errors import EverspikeError, InputError

EVENT = np.dtype([("t", np.int64), ("x", np.uint16), ("y", np.uint16), ("p", np.uint8)])
"""Time in microseconds, column, row, and polarity (1 for ON)."""

MAX_SENSOR_SIDE = 4096
MAX_EVENTS = 50_000_000
"""In one sample or one window of a stream; a stream as a whole has no limit."""
MAX_HOURS = 24
MAX_DURATION = MAX_HOURS * 3600 * 1_000_000
MAX_TIME = 2**53
"""Microseconds stay exact in a float64 up to here, which is the year 2255 in Unix time."""
CHUNK = 1 << 16
"""Events that a reader decodes at a time."""

NAME_THE_UNIT = "name the time column t_s, t_ms, t_us or t_ns"
_OPAQUE = np.dtype((np.void, EVENT.itemsize))

Sensor = tuple[int, int]
"""Width and height in pixels."""


class Recording(NamedTuple):
    events: np.ndarray
    """An array of `EVENT`, in the file's order."""
    sensor: Sensor | None
    """The size that the header states, if it does."""


class Source(NamedTuple):
    """A recording whose header has been read, and whose events are decoded on demand."""

    chunks: Iterator[np.ndarray]
    sensor: Sensor | None = None
    records: int | None = None
    """The number of events, or at least so many, where that is known without decoding them."""
    most: float = math.inf
    """The number of events that there is room for."""
    states_unit: bool = True
    """Whether the format or a column's name says what the times count."""
    again: Callable[[], Iterator[np.ndarray]] = lambda: iter(())
    """Decode the chunks from the start. `open_events` provides this."""


@contextmanager
def named(name: object) -> Iterator[None]:
    """Turn a failure into one line that starts with the name of what was being read."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {' '.join(str(error).split())}") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from error
    except MemoryError:
        raise InputError(
            f"{name}: holds more events at once than fit in memory "
            f"(the limit for one sample or window is {MAX_EVENTS:,})"
        ) from None


@contextmanager
def library_errors() -> Iterator[None]:
    """Take whatever a decoding library raises as damage to the file."""
    try:
        yield
    except (EverspikeError, MemoryError):
        raise
    except BaseException as error:
        # A Rust panic is not an Exception, and its class cannot be imported.
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":
            raise InputError(f"is cut short or damaged: {error}") from error
        raise


def pack(t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray) -> np.ndarray:
    """Join columns of whole numbers into events, refusing values that no sensor gives."""
    events = np.empty(len(t), EVENT)
    if not len(events):
        return events
    if not -MAX_TIME < float(t.min()) <= float(t.max()) < MAX_TIME:
        raise InputError(f"has a time that is too large to be in microseconds; {NAME_THE_UNIT}")
    for axis, values in (("x", x), ("y", y)):
        for value in (int(values.min()), int(values.max())):
            if not 0 <= value < MAX_SENSOR_SIDE:
                raise InputError(
                    f"has an event at {axis} = {value:g}; the range is 0 to {MAX_SENSOR_SIDE - 1}"
                )
    events["t"], events["x"], events["y"], events["p"] = t, x, y, p
    return events


def join(pieces: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate events as bytes: NumPy copies fields one by one, several times slower."""
    return np.concatenate([piece.view(_OPAQUE) for piece in pieces]).view(EVENT)


def extent(events: np.ndarray) -> Sensor:
    """The smallest sensor that holds these events."""
    return int(events["x"].max()) + 1, int(events["y"].max()) + 1


def describe(sensor: Sensor) -> str:
    return f"{sensor[0]}x{sensor[1]}"


def check_sensor(sensor: Sensor) -> None:
    if not all(1 <= side <= MAX_SENSOR_SIDE for side in sensor):
        raise InputError(
            f"a sensor of {describe(sensor)} is outside the limit of "
            f"1 to {MAX_SENSOR_SIDE} pixels a side"
        )


def check_inside(reach: Sensor, sensor: Sensor) -> None:
    """Refuse events whose extent does not fit the sensor."""
    for axis, needed, side in zip("xy", reach, sensor, strict=True):
        if needed > side:
            raise InputError(
                f"has an event at {axis} = {needed - 1}, outside the {describe(sensor)} sensor"
            )


def check_count(count: int) -> None:
    if count > MAX_EVENTS:
        raise InputError(f"holds more than {MAX_EVENTS:,} events, the limit for one sample")
