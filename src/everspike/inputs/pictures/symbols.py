"""A picture of one drawn symbol to a standard form: its ink alone, centred, at one size and width.

So a network sees the same thing in a photo of pen on shaded paper, a tablet's screenshot and chalk
on a board.
"""

import math

import numpy as np

from everspike.errors import InputError
from everspike.inputs.pictures import _core
from everspike.inputs.pictures.filters import EDGE, blurred, closed, extreme, resized

WORKING_SIDE = 768
"""Larger pictures shrink to about this, where a pen's line on a whole page still shows."""
LEAST_CONTRAST = 0.06
"""How much darker than its paper the ink must be."""
PEN_PARTS = 24
"""A pen's line on a sheet that is wholly in view is thinner than the picture's side over this."""
TIGHT_SHARE = 0.9
"""A picture whose ink spans this much of it is taken to be cropped to the symbol."""
STRAY_RADII = 3
"""Ink further from the symbol's middle than this many of its radii is a speck."""
FILLED_SHARE = 0.75
"""The extent of the strokes' centre lines, as a share of the result's side."""
STROKE_SHARE = 0.055
HAIRLINE_PIXELS = 2.3
_DRAWING_SIDE = 128


def standardise(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """From a grey picture to uint8 (height, width), where 0 is paper and 255 is ink."""
    strokes = _even_strokes(_enlarged(_cut_out(_find_ink(pixels))))
    return resized(strokes, width, height)


def _darkness(pixels: np.ndarray, window: int, cropped: bool = False) -> np.ndarray:
    """How much darker than the paper each pixel is, in marks narrower than `window`.

    A dark edge is the table or a shadow, unless the picture is `cropped` to the symbol.
    """
    paper = closed(pixels, window, int(pixels.max()) if cropped else EDGE)
    _core.darkness(pixels, paper, darkness := np.empty(pixels.shape, np.float32))
    some = darkness[::4, ::4].flatten()
    some.partition(rank := (len(some) - 1) * 3 // 10)
    if grain := some[rank]:
        darkness -= grain
    return darkness


def _peak(darkness: np.ndarray) -> float:
    """The darkness of the ink, which a few specks do not set."""
    return _core.ranked(darkness, max(darkness.shape) // 32 + 1)


def _stretched(darkness: np.ndarray) -> np.ndarray:
    """uint8 ink, in which grain and faint rulings are 0."""
    ink = np.zeros(darkness.shape, np.uint8)
    if (peak := _peak(darkness)) >= LEAST_CONTRAST:
        _core.stretch(darkness, ink, peak)
    return ink


def _find_ink(pixels: np.ndarray) -> np.ndarray:
    side = max(pixels.shape)
    # Ink is the side on which a few pixels lie far from their surroundings.
    if _core.cubed_difference(pixels, blurred(pixels, side // 4)) > 0:
        pixels = 255 - pixels
    ink = _stretched(_darkness(pixels, side // 2 + 1))
    if side >= 8 * PEN_PARTS and extreme(ink, side // 12, largest=False).max():
        # Too broad for a stroke: a filled shape, or else a sheet of paper or a shadow.
        found = [lines for way in (pixels, 255 - pixels) if (lines := _pen(way)) is not None]
        ink = _stretched(max(found, key=_peak)) if found else ink
    rows, columns = _core.inked_lines(ink)
    if 0 < max(rows / ink.shape[0], columns / ink.shape[1]) < TIGHT_SHARE:
        return ink
    # Strokes may run along the edges, so the paper is whatever most of the picture is.
    pixels = pixels if np.median(pixels) >= pixels.mean() else 255 - pixels
    return _stretched(_darkness(pixels, side // 2 + 1, cropped=True))


def _pen(pixels: np.ndarray) -> np.ndarray | None:
    """The darkness of thin lines, if any. Unlike corners, they gain little from a wider window."""
    window = max(pixels.shape) // PEN_PARTS
    thin, wider = _darkness(pixels, window), _darkness(pixels, 2 * window)
    level = max(_peak(wider) / 2, LEAST_CONTRAST)
    return thin if np.count_nonzero(thin > level) > 0.6 * np.count_nonzero(wider > level) else None


def _stroke_width(ink: np.ndarray) -> float:
    """A stroke's area over half its outline."""
    area, outline = _core.outline(np.ascontiguousarray(ink))
    return 2 * area / max(outline, 1)


def _cut_out(ink: np.ndarray) -> np.ndarray:
    """The square around the symbol, with paper where it reaches past the picture."""
    left, top, right, bottom = _core.bounds(ink, STRAY_RADII)
    if not (extent := max(right - left, bottom - top)):
        raise InputError("shows no symbol: nothing stands out from the background")
    width = _stroke_width(ink[top:bottom, left:right])
    side = round((extent - min(width, extent / 5)) / FILLED_SHARE)
    top, left = round((top + bottom - side) / 2), round((left + right - side) / 2)
    inside = ink[max(top, 0) : top + side, max(left, 0) : left + side]
    square = np.zeros((side, side), np.uint8)
    square[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return square


def _enlarged(ink: np.ndarray) -> np.ndarray:
    """At the drawing side. Thin lines are thickened first, or resampling would fade them."""
    is_hairline = 2 * len(ink) >= _DRAWING_SIDE and _stroke_width(ink) < HAIRLINE_PIXELS
    window = max(round(len(ink) / _DRAWING_SIDE), 1) + is_hairline
    return resized(extreme(ink, window, largest=True), _DRAWING_SIDE, _DRAWING_SIDE, cubic=False)


def _even_strokes(ink: np.ndarray) -> np.ndarray:
    """Widen thin strokes to the standard, and narrow thick ones by up to a half."""
    width = _stroke_width(ink)
    # Over all directions, a square is 4 / pi times as wide as its side.
    change = round(max(STROKE_SHARE * _DRAWING_SIDE - width, -width / 2) * math.pi / 4)
    return extreme(ink, abs(change) + 1, largest=change > 0)
