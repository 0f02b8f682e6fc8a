"""Bin events into frames of bytes, through the kernel in c/event_frames.c."""

from typing import NamedTuple

import numpy as np

from everspike.decoders.events.recording import extent
from everspike.inputs.events import _core

_HOT = 1 << 31


class Geometry(NamedTuple):
    """The kernel's `es_event_format`."""

    sensor_width: int
    sensor_height: int
    width: int = 1
    height: int = 1
    frames: int = 1
    by_time: bool = False
    duration: int = 1000
    typical_events: int = 1

    def new_pixels(self) -> np.ndarray:
        """Room for each pixel's count, and its mark if it is hot."""
        return np.empty((self.sensor_height, self.sensor_width), np.uint32)


def without_hot_pixels(events: np.ndarray) -> np.ndarray:
    geometry = Geometry(*extent(events))
    pixels = geometry.new_pixels()
    if _core.mark_hot(geometry, events, pixels) == len(events):
        return events
    return events.compress(pixels[events["y"], events["x"]] < _HOT)


def in_time_order(events: np.ndarray) -> np.ndarray:
    t = events["t"]
    return events.take(np.argsort(t, kind="stable")) if (t[1:] < t[:-1]).any() else events


def to_frames(events: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Turn a recording into uint8 (frames, height, width, 2), with OFF before ON."""
    pixels = geometry.new_pixels()
    _core.mark_hot(geometry, events, pixels)
    return marked_frames(in_time_order(events), geometry, pixels)


def marked_frames(events: np.ndarray, geometry: Geometry, pixels: np.ndarray) -> np.ndarray:
    frames = np.empty((geometry.frames, geometry.height, geometry.width, 2), np.uint8)
    _core.frames(geometry, events, pixels, np.empty(frames.size, np.uint64), frames)
    return frames
