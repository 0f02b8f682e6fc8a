"""Pictures of any size, depth and orientation to the small array that a network takes."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, ClassVar, Self

import numpy as np

from everspike.decoders.opening import open_sample
from everspike.errors import InputError, ModelError
from everspike.inputs.fields import check_flag, check_integer, spread
from everspike.inputs.front_end import FrontEnd

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_PIXELS = 300_000_000
MAX_SIDE = 512
DEFAULT_SIDE = 32
SMALL_SIDE = 16

# Pillow loads its other plugins only once the first five have failed.
_DECODERS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
# Fast, coarse shrinking stops at this multiple of the final size.
_OVERSAMPLING = 8
_ORIENTATION_TAG = 0x0112
_UPRIGHT = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
_WHITE = "#ffffff"
_pillow_limit_lock = threading.Lock()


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

    def __post_init__(self) -> None:
        check_integer("image height", self.height, 1, MAX_SIDE)
        check_integer("image width", self.width, 1, MAX_SIDE)
        if type(self.channels) is not int or self.channels not in (1, 3):
            raise ModelError(f"image channels must be 1 or 3, not {self.channels!r:.40}")
        check_flag("image invert", self.invert)
        check_flag("image plain", self.plain)
        check_flag("image symbol", self.symbol)
        if self.symbol and (self.channels != 1 or self.invert):
            raise ModelError("an image of a symbol has one channel, and is not inverted")
        if type(self.background) is not str or not re.fullmatch("#[0-9a-f]{6}", self.background):
            raise ModelError(f"image background must be #rrggbb, not {self.background!r:.40}")

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return 1, self.height, self.width, self.channels

    @classmethod
    def fit(cls, paths: Sequence[object], size: int | None = None) -> Self:
        """Choose the fields from training samples. `size` is the side in pixels."""
        thumbnails = [_thumbnail(sample) for sample in spread(paths)]
        if size is None:
            side = np.median([max(pixels.shape[:2]) for pixels in thumbnails])
            size = SMALL_SIDE if side <= SMALL_SIDE else DEFAULT_SIDE
        # Lossy compression leaves a faint tint on grey pictures.
        channels = 1 if all(np.ptp(pixels, axis=2).max() <= 4 for pixels in thumbnails) else 3

        borders = [colour for colour in map(_border_colour, thumbnails) if colour is not None]
        if len(borders) < 0.75 * len(thumbnails):
            return cls(size, size, channels)
        paper = np.median(borders, axis=0).astype(np.uint8)
        # Inverting discards whatever is lighter than the paper, so there must be next to none,
        # and the pictures must have ink to show for it.
        lighter = np.mean([np.mean(pixels > paper + 32.0) for pixels in thumbnails])
        inked = np.mean([np.any(pixels < paper - 32.0) for pixels in thumbnails])
        invert = bool(paper.min() >= 128 and lighter < 0.02 and inked >= 0.75)
        return cls(size, size, channels, invert, True, "#" + paper.tobytes().hex())

    def prepare(self, sample: object) -> np.ndarray:
        """Turn a path, a uint8 array or a PIL image into a uint8 array of `shape`."""
        from PIL import ImageColor

        if self.symbol:
            return _symbol(sample, self.width, self.height).reshape(self.shape)
        mode = "L" if self.channels == 1 else "RGB"
        picture = _read(sample, mode, self.background, max(self.height, self.width))
        pixels = _resize(picture, self.width, self.height).reshape(self.shape)
        if not self.invert:
            return pixels
        paper = np.array(ImageColor.getcolor(self.background, mode), np.int32)
        ink = np.maximum(paper - pixels, 0) * 255 // np.maximum(paper, 1)
        return ink.astype(np.uint8)


def _symbol(sample: object, width: int, height: int) -> np.ndarray:
    from everspike.inputs import symbols

    picture = _read(sample, "L", _WHITE, symbols.WORKING_SIDE // _OVERSAMPLING)
    try:
        return symbols.standardise(picture, width, height)
    except InputError as error:
        name = sample if isinstance(sample, str | os.PathLike) else "picture"
        raise InputError(f"{name}: {error}") from None


def _thumbnail(sample: object) -> np.ndarray:
    picture = _read(sample, "RGB", _WHITE, DEFAULT_SIDE)
    return _resize(picture, min(picture.width, DEFAULT_SIDE), min(picture.height, DEFAULT_SIDE))


def _border_colour(pixels: np.ndarray) -> np.ndarray | None:
    """Return the colour that most of the picture's edge has, if there is one."""
    border = np.concatenate([pixels[0], pixels[-1], pixels[1:-1, 0], pixels[1:-1, -1]])
    colour = np.median(border, axis=0)
    return colour if np.mean(np.abs(border - colour).max(axis=1) <= 12) >= 0.55 else None


def _resize(picture: Picture, width: int, height: int) -> np.ndarray:
    from PIL.Image import Resampling

    return np.array(picture.resize((width, height), Resampling.BICUBIC, None, _OVERSAMPLING))


def _read(sample: object, mode: str, background: str, side: int) -> Picture:
    """Return the sample upright, opaque and in `mode`, large enough to be resized to `side`."""
    from PIL import Image

    if isinstance(sample, str | os.PathLike):
        with open_sample(sample, "image") as file, _blame(sample):
            return _flatten(_upright(_decode(file, side)), mode, background)
    if isinstance(sample, np.ndarray):
        with _blame("array"):
            return _flatten(_from_array(sample), mode, background)
    if isinstance(sample, Image.Image):
        with _blame(getattr(sample, "filename", "") or "PIL image"):
            _check_size(*sample.size)
            sample.load()
            return _flatten(_upright(sample), mode, background)
    raise InputError(
        f"{type(sample).__name__}: this model takes images: a path, a uint8 array or a PIL image"
    )


@contextmanager
def _blame(name: object) -> Iterator[None]:
    """Turn any failure into one line that names the sample."""
    from PIL import UnidentifiedImageError

    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except UnidentifiedImageError:
        raise InputError(f"{name}: is not an image of a known format, or is damaged") from None
    except MemoryError:
        raise InputError(f"{name}: is too large for this device's memory") from None
    except Exception as error:  # Pillow's decoders raise a dozen types for damaged data.
        cause = " ".join(str(error).split())
        raise InputError(f"{name}: the image is damaged or cut short ({cause})") from error


@contextmanager
def _without_pillow_limit() -> Iterator[None]:
    """Lift Pillow's process-wide pixel limit, which is below the size of some phone photos."""
    from PIL import Image

    with _pillow_limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _decode(file: BinaryIO, side: int) -> Picture:
    from PIL import Image

    try:
        with _without_pillow_limit():
            picture = Image.open(file, formats=_DECODERS)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"has more pixels than the limit of {MAX_PIXELS:,}") from None
    _check_size(*picture.size)
    picture.draft(None, (side * _OVERSAMPLING, side * _OVERSAMPLING))
    # The TIFF decoder alone consults the limit again.
    with _without_pillow_limit() if picture.format == "TIFF" else nullcontext():
        picture.load()
    return picture


def _check_size(width: int, height: int) -> None:
    if width * height == 0:
        raise InputError("has no pixels")
    if width * height > MAX_PIXELS:
        raise InputError(f"has more pixels than the limit of {MAX_PIXELS:,}")


def _from_array(array: np.ndarray) -> Picture:
    from PIL import Image

    if array.dtype != np.uint8:
        raise InputError(f"this model takes images with uint8 pixels, not {array.dtype}")
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(
            f"an image is (height, width) or (height, width, 1, 3 or 4), not {array.shape}"
        )
    _check_size(array.shape[1], array.shape[0])
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def _upright(picture: Picture) -> Picture:
    # ImageOps.exif_transpose also rewrites the EXIF block, which fails on some cameras' tags.
    from PIL.Image import Transpose

    turn = _UPRIGHT.get(picture.getexif().get(_ORIENTATION_TAG, 1))
    return picture.transpose(Transpose[turn]) if turn else picture


def _flatten(picture: Picture, mode: str, background: str) -> Picture:
    if picture.mode.startswith(("I", "F")):
        picture = _to_eight_bits(picture)
    if picture.has_transparency_data:
        return _paint_on(background, picture.convert("RGBA"), mode)
    if picture.mode == "LAB":
        picture = picture.convert("RGB")
    return picture if picture.mode == mode else picture.convert(mode)


def _to_eight_bits(picture: Picture) -> Picture:
    """Scale deep grey pixels, which Pillow's own conversion would clip to white."""
    from PIL import Image

    values = np.asarray(picture)
    low, high = values.min(), values.max()
    if not 0 <= low <= high <= 65535:
        raise InputError(f"has pixel values from {low} to {high}; 0 to 65535 can be read")
    white = 65535 if high > 255 else 1 if picture.mode == "F" and high <= 1 else 255
    grey = Image.fromarray((values * np.float32(255 / white) + np.float32(0.5)).astype(np.uint8))
    if "transparency" in picture.info:
        grey.putalpha(Image.fromarray(values != picture.info["transparency"]))
    return grey


def _paint_on(background: str, picture: Picture, mode: str) -> Picture:
    """Put an RGBA picture on the background; ink that would not show turns black or white."""
    from PIL import Image, ImageChops, ImageColor

    alpha = picture.getchannel("A")
    least, most = np.ravel(alpha.getextrema())
    if most == 0:
        raise InputError("is wholly transparent")
    if least == 255:
        return picture.convert(mode)
    paper = Image.new(mode, picture.size, background)
    painted = Image.composite(picture.convert(mode), paper, alpha)
    if np.max(ImageChops.difference(painted, paper).getextrema()) >= most / 5:
        return painted
    ink = "black" if np.mean(ImageColor.getrgb(background)) >= 128 else "white"
    return Image.composite(Image.new(mode, picture.size, ink), paper, alpha)
