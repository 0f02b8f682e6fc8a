"""Bring pixels of more than 8 bits down to 8, keeping their levels apart.

A 16-bit file does not say how many of its bits the sensor fills, so its values have to.
"""

from typing import Any

import numpy as np
from PIL import Image

from everspike.errors import InputError

WHITES = (255, 1023, 4095, 16383, 65535)
NARROW_SHARE = 1 / 8
"""Values that span less of their range than this are readings on an offset, as of heat."""
PIXELS_PER_OUTLIER = 5000
"""One pixel in so many may be dead, and as many stuck."""

_PHOTOMETRIC_TAG = 262
_OTHER_BYTE = {"RGB;16B": "RGB;16L", "RGB;16L": "RGB;16B", "RGB;16N": "RGB;16B"}


def eight_bit_grey(picture: Image.Image) -> Image.Image:
    """Scale deep grey pixels, which Pillow's own conversion would clip to white."""
    values = np.asarray(picture)
    levels = _eight_bits(values)
    # Pillow honours a TIFF's "white is zero" only up to 8 bits.
    is_negative = getattr(picture, "tag_v2", {}).get(_PHOTOMETRIC_TAG) == 0
    grey = Image.fromarray(255 - levels if is_negative else levels)
    if "transparency" in picture.info:
        grey.putalpha(Image.fromarray(values != picture.info["transparency"]))
    return grey


def _eight_bits(values: np.ndarray) -> np.ndarray:
    black, white = _black_and_white(values)
    levels = values.astype(np.float32)
    levels -= black
    levels *= np.float32(255 / (white - black))
    levels += 0.5
    return levels.clip(0, 255, levels).astype(np.uint8)


def _black_and_white(values: np.ndarray) -> tuple[float, float]:
    least, most = values.min(), values.max()
    if not 0 <= least <= most <= 65535:
        raise InputError(f"has pixel values from {least} to {most}; 0 to 65535 can be read")
    is_float = values.dtype.kind == "f"
    if is_float and most <= 1:
        return 0, 1
    # These are 8-bit pictures, which an editor has widened.
    if most <= 255 and not (is_float and (values % 1).any()):
        return 0, 255
    if not is_float and not (values % 257).any():
        return 0, 65535
    outliers = values.size // PIXELS_PER_OUTLIER
    ends = [outliers, values.size - 1 - outliers]
    low, high = map(float, np.partition(values, ends, axis=None)[ends])
    if low == high:
        low, high = float(least), float(most)
    # Rounding can carry a full level one past its range.
    white = next(white for white in WHITES if white + 1 >= high)
    return (low, high) if 0 < high - low < white * NARROW_SHARE else (0, white)


def _packing(tile: Any) -> object:
    return tile.args[0] if isinstance(tile.args, tuple) else tile.args


def as_raw(tiles: list[Any]) -> list[Any]:
    """Pillow rounds a 16-bit colour PPM to 8 bits as it decodes, unless its tiles are raw."""
    return [
        tile._replace(codec_name="raw", args=("RGB;16B", 0, 1))
        if (tile.codec_name, tile.args) == ("ppm", ("RGB", 65535))
        else tile
        for tile in tiles
    ]


def has_lost_depth(picture: Image.Image, tiles: list[Any]) -> bool:
    """Whether this is 16-bit colour whose high bytes, all that Pillow keeps, are nearly empty."""
    is_deep = picture.mode == "RGB" and tiles and all(_packing(t) in _OTHER_BYTE for t in tiles)
    return bool(is_deep and np.max(picture.getextrema()) <= (WHITES[-2] + 1) >> 8)


def for_low_bytes(tiles: list[Any]) -> list[Any]:
    """Tiles that unpack with the other byte order, and so give the bytes that were dropped."""
    swapped = []
    for tile in tiles:
        packing = _OTHER_BYTE[str(_packing(tile))]
        args = (packing, *tile.args[1:]) if isinstance(tile.args, tuple) else packing
        swapped.append(tile._replace(args=args))
    return swapped


def joined(high: Image.Image, low: Image.Image) -> Image.Image:
    picture = Image.fromarray(_eight_bits(np.asarray(high, np.uint16) << 8 | np.asarray(low)))
    picture.info = high.info
    return picture
