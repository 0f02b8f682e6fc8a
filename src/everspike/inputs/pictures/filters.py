"""Filters on uint8 pictures. Those that Pillow 13.0 has give its pixels, several times as fast."""

import numpy as np

from everspike.inputs.pictures import _core

EDGE = -1
"""As a `fill`: the picture's edge repeats outwards."""


def resized(
    pixels: np.ndarray,
    width: int,
    height: int,
    box: tuple[float, float, float, float] | None = None,
    cubic: bool = True,
) -> np.ndarray:
    """Resample the `box` (left, top, right, bottom) with an antialiased cubic or linear filter."""
    rows, columns, *channels = pixels.shape
    left, top, right, bottom = box or (0, 0, columns, rows)
    plane = pixels.reshape(rows, -1)
    # Each pass rounds, so their order is Pillow's.
    down_first = rows - height > max(2 * (columns - width), 0)
    if down_first:
        plane = _resampled(plane, height, top, bottom, cubic)
    if (left, right, columns) != (0, width, width):
        narrow = _resampled(_transposed(plane).reshape(columns, -1), width, left, right, cubic)
        plane = _transposed(narrow.reshape(-1, len(plane)))
    if not down_first and (top, bottom, rows) != (0, height, height):
        plane = _resampled(plane, height, top, bottom, cubic)
    return plane.reshape(height, width, *channels)


def reduced(pixels: np.ndarray, across: int, down: int) -> np.ndarray:
    """The mean of each box of pixels. The last boxes may be smaller."""
    if across == down == 1:
        return pixels
    rows, columns, *channels = pixels.shape
    result = np.empty((-(-rows // down), -(-columns // across), *channels), np.uint8)
    source, target = pixels.reshape(rows, -1), result.reshape(len(result), -1)
    _core.reduce(source, target, channels[0] if channels else 1, across, down)
    return result


def blurred(pixels: np.ndarray, radius: int) -> np.ndarray:
    for _ in range(2):
        source = _transposed(pixels)
        _core.blur_down(source, pixels := np.empty_like(source), radius)
    return pixels


def extreme(pixels: np.ndarray, window: int, largest: bool) -> np.ndarray:
    """The largest or least value in the square around each pixel, with 0 outside the picture."""
    for _ in range(2 if window > 1 else 0):
        source = _transposed(pixels)
        pixels = _extreme(source, len(source), window, window // 2, 0, largest)
    return pixels


def closed(pixels: np.ndarray, window: int, fill: int = EDGE) -> np.ndarray:
    """The picture without its dark marks that are narrower than `window`."""
    rows, columns = pixels.shape
    tall = _transposed(_extreme(pixels, rows + window - 1, window, window - 1, fill, True))
    light = _extreme(tall, columns + window - 1, window, window - 1, fill, True)
    tall = _transposed(_extreme(light, columns, window, 0, EDGE, False))
    return _extreme(tall, rows, window, 0, EDGE, False)


def _transposed(plane: np.ndarray) -> np.ndarray:
    _core.transpose(plane, result := np.empty(plane.shape[::-1], np.uint8))
    return result


def _resampled(plane: np.ndarray, rows: int, start: float, end: float, cubic: bool) -> np.ndarray:
    result = np.empty((rows, plane.shape[1]), np.uint8)
    _core.resample_down(plane, result, start, end, cubic)
    return result


def _extreme(
    plane: np.ndarray, rows: int, window: int, before: int, fill: int, largest: bool
) -> np.ndarray:
    result = np.empty((rows, plane.shape[1]), np.uint8)
    _core.extreme_down(plane, result, window, before, fill, largest)
    return result
