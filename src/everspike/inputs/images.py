"""Pictures of any size, depth and orientation to the small array that a network takes."""

import re
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from everspike.errors import ModelError
from everspike.inputs.fields import check_flag, check_integer, spread
from everspike.inputs.front_end import FrontEnd
from everspike.inputs.pictures import filters, symbols

if TYPE_CHECKING:
    from everspike.decoders.images import Picture

MAX_SIDE = 512
DEFAULT_SIDE = 32
SMALL_SIDE = 16

# Fast, coarse shrinking stops at this multiple of the final size.
_OVERSAMPLING = 8
_QUICK_OVERSAMPLING = 1.5
_WHITE = "#ffffff"


@dataclass(frozen=True)
class ImageFormat(FrontEnd):
    """How a model sees pictures."""

    kind: ClassVar[str] = "image"

    height: int = DEFAULT_SIDE
    width: int = DEFAULT_SIDE
    channels: int = 3
    invert: bool = False
    """Measure ink instead of light: the background becomes 0 and black becomes 255."""
    plain: bool = False
    """The training pictures have a plain background, as drawings do."""
    background: str = _WHITE
    """The colour behind transparent pixels, and the one that `invert` turns into 0."""
    symbol: bool = False
    """Each picture shows one drawn symbol, to be cut out and redrawn as `symbols` describes."""
    quick: bool = False
    """Shrink large pictures coarsely to near the final size, so that JPEGs decode small."""
    srgb: bool = False
    """Convert colours to sRGB by the file's profile."""
    crop: float = 1.0
    """The share of each side that is kept, about the centre."""
    mirror: bool = False
    """A picture and its mirror image show the same thing, so an example teaches both."""

    def __post_init__(self) -> None:
        check_integer("image height", self.height, 1, MAX_SIDE)
        check_integer("image width", self.width, 1, MAX_SIDE)
        if type(self.channels) is not int or self.channels not in (1, 3):
            raise ModelError(f"image channels must be 1 or 3, not {self.channels!r:.40}")
        check_flag("image invert", self.invert)
        check_flag("image plain", self.plain)
        check_flag("image symbol", self.symbol)
        check_flag("image quick", self.quick)
        check_flag("image srgb", self.srgb)
        check_flag("image mirror", self.mirror)
        if type(self.crop) not in (int, float) or not 0.25 <= self.crop <= 1:
            raise ModelError(f"image crop must be from 0.25 to 1, not {self.crop!r:.40}")
        if self.symbol and (self.channels != 1 or self.invert):
            raise ModelError("an image of a symbol has one channel, and is not inverted")
        if type(self.background) is not str or not re.fullmatch("#[0-9a-f]{6}", self.background):
            raise ModelError(f"image background must be #rrggbb, not {self.background!r:.40}")

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return 1, self.height, self.width, self.channels

    @property
    def takes_photos(self) -> bool:
        return not self.plain

    @classmethod
    def fit(cls, paths: Sequence[object], size: int | None = None) -> Self:
        """Choose the fields from training samples. `size` is the side in pixels."""
        thumbnails = [_thumbnail(sample) for sample in spread(paths)]
        if size is None:
            side = np.median([max(pixels.shape[:2]) for pixels in thumbnails])
            size = SMALL_SIDE if side <= SMALL_SIDE else DEFAULT_SIDE
        # Lossy compression leaves a faint tint on grey pictures.
        channels = 1 if all(np.ptp(pixels, axis=2).max() <= 4 for pixels in thumbnails) else 3
        quick, srgb = size > DEFAULT_SIDE, channels == 3

        borders = [colour for colour in map(_border_colour, thumbnails) if colour is not None]
        if len(borders) < 0.75 * len(thumbnails):
            return cls(size, size, channels, quick=quick, srgb=srgb)
        paper = np.median(borders, axis=0).astype(np.uint8)
        # Inverting discards whatever is lighter than the paper, so there must be next to none,
        # and the pictures must have ink to show for it.
        lighter = np.mean([np.mean(pixels > paper + 32.0) for pixels in thumbnails])
        inked = np.mean([np.any(pixels < paper - 32.0) for pixels in thumbnails])
        invert = bool(paper.min() >= 128 and lighter < 0.02 and inked >= 0.75)
        return cls(
            size, size, channels, invert, True, "#" + paper.tobytes().hex(), quick=quick, srgb=srgb
        )

    def prepare(self, sample: object) -> np.ndarray:
        """Turn a path, a uint8 RGB array or a PIL image into a uint8 array of `shape`."""
        if self.symbol:
            return self._symbol(sample).reshape(self.shape)
        with _open(sample, int(max(self.height, self.width) * self._oversampling)) as picture:
            pixels = self._resized(picture).reshape(self.shape)
        if not self.invert:
            return pixels
        paper = self._paper
        ink = np.maximum(paper - pixels, 0) * 255 // np.maximum(paper, 1)
        return ink.astype(np.uint8)

    def views(self, frames: np.ndarray) -> list[np.ndarray]:
        return [frames, frames[:, :, ::-1].copy()] if self.mirror else [frames]

    @property
    def sensors(self) -> tuple[str, ...]:
        return ("pad", "camera") if self.symbol or self.plain else ("camera", "pad")

    def restore(self, frames: np.ndarray, onto: FrontEnd) -> np.ndarray | None:
        """The picture behind `frames`, if they hold all the detail that `onto` would see."""
        if not isinstance(onto, ImageFormat) or self.symbol or onto.symbol:
            return None
        zoom = self.crop / onto.crop
        too_coarse = onto.height * zoom > self.height or onto.width * zoom > self.width
        if zoom < 1 or too_coarse or onto.channels > self.channels:
            return None
        pixels = frames[0]
        if self.invert:
            pixels = np.rint(self._paper * (1 - pixels / 255)).astype(np.uint8)
        # A margin stands for what was cropped, and `onto` crops it away again.
        margins = [[round(side * (1 / self.crop - 1) / 2)] * 2 for side in pixels.shape[:2]]
        return np.pad(pixels, [*margins, [0, 0]], "edge")

    @property
    def _paper(self) -> np.ndarray:
        from PIL import ImageColor

        return np.array(ImageColor.getcolor(self.background, self._mode), np.int32)

    @property
    def _mode(self) -> str:
        return "L" if self.channels == 1 else "RGB"

    @property
    def _oversampling(self) -> float:
        if not self.quick:
            return _OVERSAMPLING
        # Up to the default side's share of pixels, there is no time to gain.
        ample = _OVERSAMPLING * DEFAULT_SIDE / max(self.height, self.width, DEFAULT_SIDE)
        return max(ample, _QUICK_OVERSAMPLING)

    def _resized(self, picture: "Picture") -> np.ndarray:
        across = max(int(picture.width / self.width / self._oversampling), 1)
        down = max(int(picture.height / self.height / self._oversampling), 1)
        strips = picture.strips(self._mode, self.background, down, self.srgb)
        width, height, margin = picture.width / across, picture.height / down, (1 - self.crop) / 2
        box = width * margin, height * margin, width * (1 - margin), height * (1 - margin)
        pixels = filters.resized(_joined(strips, across, down), self.width, self.height, box)
        return picture.in_srgb(pixels) if self.srgb else pixels

    def _symbol(self, sample: object) -> np.ndarray:
        with _open(sample, symbols.WORKING_SIDE) as picture:
            factor = max(max(picture.width, picture.height) // symbols.WORKING_SIDE, 1)
            pixels = _joined(picture.strips("L", _WHITE, factor), factor, factor)
            return symbols.standardise(pixels, self.width, self.height)


def _open(sample: object, least_side: int) -> AbstractContextManager["Picture"]:
    from everspike.decoders.images import open_picture  # Pillow is slow to import.

    return open_picture(sample, least_side)


def _joined(strips: Iterable[np.ndarray], across: int, down: int) -> np.ndarray:
    return np.concatenate([filters.reduced(strip, across, down) for strip in strips])


def _thumbnail(sample: object) -> np.ndarray:
    with _open(sample, DEFAULT_SIDE * _OVERSAMPLING) as picture:
        height, width = min(picture.height, DEFAULT_SIDE), min(picture.width, DEFAULT_SIDE)
        return ImageFormat(height, width)._resized(picture)


def _border_colour(pixels: np.ndarray) -> np.ndarray | None:
    """Return the colour that most of the picture's edge has, if there is one."""
    border = np.concatenate([pixels[0], pixels[-1], pixels[1:-1, 0], pixels[1:-1, -1]])
    colour = np.median(border, axis=0)
    return colour if np.mean(np.abs(border - colour).max(axis=1) <= 12) >= 0.55 else None
