"""Find the sensor size and the typical recording of a training set."""

import logging
import random
from collections.abc import Sequence
from statistics import median_high
from typing import NamedTuple

import numpy as np

from everspike.decoders.events.reading import FilePath, gather, open_events
from everspike.decoders.events.recording import (
    MAX_EVENTS,
    Sensor,
    check_inside,
    describe,
    extent,
    named,
)
from everspike.errors import InputError
from everspike.inputs.events.frames import in_time_order, without_hot_pixels
from everspike.inputs.events.windows import LONG_WINDOWS

_MOST_FILES = 200
_ENOUGH_FILES = 40
_AGREEING_FILES = 20
_BIN = 25_000
_PAUSE_BINS = 10
_FEWEST_TAKES = 3


class Survey(NamedTuple):
    sensor: Sensor
    duration: int
    """The median, in microseconds."""
    events: int
    """The median number that count as activity."""


def survey(paths: Sequence[FilePath], sensor: Sensor | None) -> Survey:
    """Read a fixed random choice of the files: fewer when they are large."""
    if not len(paths):
        raise InputError("there are no event recordings to train on")
    chosen = random.Random(0).sample(list(paths), min(len(paths), _MOST_FILES))
    extents, durations, counts, total = [], [], [], 0
    for path in chosen:
        with open_events(path, sensor) as source:
            events = gather(source)
        sensor = sensor or source.sensor
        extents.append(extent(events))
        total += len(events)
        takes = _takes(without_hot_pixels(events))
        durations.append(median_high(map(_duration, takes)))
        counts.append(median_high(map(_activity, takes)))
        if len(counts) >= _ENOUGH_FILES and total > MAX_EVENTS:
            break
    sensor = sensor or _agreed_extent(extents, chosen[0])
    for path, reach in zip(chosen, extents, strict=False):
        with named(path):
            check_inside(reach, sensor)
    return Survey(sensor, median_high(durations), median_high(counts))


def _duration(events: np.ndarray) -> int:
    return int(np.ptp(events["t"])) + 1


def _activity(events: np.ndarray) -> int:
    """As in a stream, one pixel firing again and again does not count."""
    x, y = events["x"], events["y"]
    return 1 + int(np.count_nonzero((x[1:] != x[:-1]) | (y[1:] != y[:-1])))


def _takes(events: np.ndarray) -> list[np.ndarray]:
    """The bursts between pauses, if they would make this a long recording; or else all of it."""
    ordered = in_time_order(events)
    bins = (ordered["t"] - ordered["t"][0]) // _BIN
    counts = np.bincount(bins)
    # Busy is a tenth of the rate around an average event.
    busy = np.flatnonzero(counts * 10 > np.square(counts).sum() / len(events))
    runs = np.split(busy, np.flatnonzero(np.diff(busy) > _PAUSE_BINS) + 1)
    takes = [ordered[slice(*np.searchsorted(bins, (run[0], run[-1] + 1)))] for run in runs]
    largest = max(map(len, takes))
    takes = [take for take in takes if len(take) * 5 > largest]
    is_long = _duration(events) > LONG_WINDOWS * median_high(map(_duration, takes))
    return takes if is_long and len(takes) >= _FEWEST_TAKES else [events]


def _agreed_extent(extents: list[Sensor], example: FilePath) -> Sensor:
    largest = max(width for width, _ in extents), max(height for _, height in extents)
    agreeing = extents.count(largest)
    if agreeing < _AGREEING_FILES or 2 * agreeing <= len(extents):
        raise InputError(
            f"{example}: states no sensor size, and too few recordings agree on one; "
            f"give it with --sensor WxH (the events need at least {describe(largest)})"
        )
    logging.getLogger("everspike").warning(
        "The recordings state no sensor size. Using %s, which %d of the %d examined fill exactly; "
        "give --sensor WxH if that is wrong.",
        describe(largest),
        agreeing,
        len(extents),
    )
    return largest
