"""Bin events into frames of bytes."""

import numpy as np

from everspike.decoders.events.recording import CHUNK, MAX_SENSOR_SIDE, Sensor

_HOT_RATIO = 4
_HOT_MINIMUM = 16
# One spare column keeps the ends of adjacent rows from being neighbours.
_ROW = MAX_SENSOR_SIDE + 1
_NEIGHBOURS = np.array([-_ROW - 1, -_ROW, -_ROW + 1, -1, 1, _ROW - 1, _ROW, _ROW + 1])


def pixel_numbers(events: np.ndarray) -> np.ndarray:
    return events["y"].astype(np.int32) * _ROW + events["x"]


def without_hot_pixels(events: np.ndarray) -> np.ndarray:
    """Drop pixels that fire far more than most active pixels and than all their neighbours."""
    numbers = pixel_numbers(events)
    pixels, counts = np.unique(numbers, return_counts=True)
    usual = np.quantile(counts, 0.9, method="lower")
    suspects = np.flatnonzero(counts > max(_HOT_MINIMUM, _HOT_RATIO * usual))
    around = pixels[suspects, None] + _NEIGHBOURS
    places = np.searchsorted(pixels, around).clip(max=len(pixels) - 1)
    busiest = np.where(pixels[places] == around, counts[places], 0).max(axis=1)
    hot = pixels[suspects[counts[suspects] > _HOT_RATIO * busiest]]
    return events[~np.isin(numbers, hot)] if len(hot) else events


def to_frames(
    events: np.ndarray, sensor: Sensor, shape: tuple[int, int, int, int], binning: str
) -> np.ndarray:
    """Turn at least one event into uint8 (frames, height, width, 2), with OFF before ON."""
    events = without_hot_pixels(events)
    if (events["t"][1:] < events["t"][:-1]).any():
        events = events[np.argsort(events["t"], kind="stable")]
    frames, height, width, _ = shape
    counts = np.zeros(shape)
    parts = np.split(events, _boundaries(events["t"], frames, binning))
    for frame, part in zip(counts, parts, strict=True):
        for start in range(0, len(part), CHUNK):
            frame += _count(part[start : start + CHUNK], sensor, width, height)
    return _to_bytes(counts)


def _boundaries(t: np.ndarray, frames: int, binning: str) -> np.ndarray:
    """Where each frame but the first starts."""
    steps = np.arange(1, frames)
    if binning == "count":
        return steps * len(t) // frames
    return np.searchsorted(t, t[0] + steps * (t[-1] - t[0] + 1) // frames)


def _count(events: np.ndarray, sensor: Sensor, width: int, height: int) -> np.ndarray:
    counts = np.zeros(height * width * 2)
    columns = _shares(events["x"], sensor[0], width)
    for row, row_share in _shares(events["y"], sensor[1], height):
        for column, column_share in columns:
            cells = (row * width + column) * 2 + events["p"]
            counts += np.bincount(cells, row_share * column_share, len(counts))
    return counts.reshape(height, width, 2)


def _shares(position: np.ndarray, pixels: int, cells: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Divide each pixel between the one or two cells that it overlaps, in whole parts.

    Giving a pixel to one cell would leave some cells with more pixels than others: stripes.
    """
    cell, offset = np.divmod(position.astype(np.int64) * cells, pixels)
    share = np.minimum(cells, pixels - offset)
    if pixels % cells == 0:
        return [(cell, share)]
    return [(cell, share), (np.minimum(cell + 1, cells - 1), cells - share)]


def _to_bytes(counts: np.ndarray) -> np.ndarray:
    """Scale so that the cell of an average event is mid-grey, and only an empty cell is 0."""
    active = counts[counts > 0]
    active = np.minimum(active, np.quantile(active, 0.99, method="lower"))
    average = np.square(active).sum() / active.sum()
    return np.ceil(np.minimum(counts / average * 127.5, 255)).astype(np.uint8)
