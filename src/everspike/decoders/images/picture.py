"""A decoded picture, handed out in strips so that no second copy of a large one is made."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.Image import Transpose

from everspike.decoders.images import depth, files
from everspike.decoders.opening import open_sample
from everspike.errors import InputError, MissingExtraError

STRIP_PIXELS = 1 << 18

_ORIENTATION_TAG = 0x0112
_UPRIGHT = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
_TOP_COMES_LAST = (3, 4, 7, 8)


class Picture:
    """`width` and `height` are those of the upright picture."""

    def __init__(self, source: Image.Image | np.ndarray, profile: bytes | None = None) -> None:
        self._profile, self._orientation = profile, 1
        if isinstance(source, np.ndarray):
            source = _checked(source)
            self.height, self.width = source.shape[:2]
            self._mode = "L" if source.ndim == 2 else "RGBA"[: source.shape[2]]
            self._is_opaque = self._mode != "RGBA"
        else:
            self._orientation = _orientation(source)
            if source.mode.startswith(("I", "F")):
                source = depth.eight_bit_grey(source)
            self.width, self.height = source.size[:: -1 if self._orientation in _SIDEWAYS else 1]
            self._mode, self._is_opaque = source.mode, not source.has_transparency_data
        self._source = source

    def strips(
        self, mode: str, background: str, multiple: int = 1, srgb: bool = False
    ) -> Iterator[np.ndarray]:
        """Opaque "L" or "RGB" pixels from the top, a `multiple` of rows at a time.

        With `srgb`, CMYK is converted by its profile. For RGB, see `in_srgb`.
        """
        if isinstance(self._source, np.ndarray) and self._mode == mode:
            yield np.ascontiguousarray(self._source)
        elif self._is_opaque:
            for strip in self._cut(multiple):
                if srgb and strip.mode == "CMYK":
                    strip = self._by_profile(strip)
                strip = strip.convert("RGB") if strip.mode == "LAB" else strip
                yield _array(strip if strip.mode == mode else strip.convert(mode))
        else:
            ink = self._ink(mode, background)
            for strip in self._cut(multiple):
                yield _array(_painted(strip.convert("RGBA"), mode, background, ink))

    def in_srgb(self, pixels: np.ndarray) -> np.ndarray:
        """Apply an RGB picture's colour profile to its pixels, best once they have shrunk."""
        if not self._profile or self._mode == "CMYK" or pixels.ndim == 2:
            return pixels
        return np.array(self._by_profile(Image.fromarray(pixels)))

    def _by_profile(self, picture: Image.Image) -> Image.Image:
        if not isinstance(self._profile, bytes):
            return picture
        from everspike.decoders.images.profiles import to_srgb

        return to_srgb(picture, self._profile)

    def _cut(self, multiple: int = 1) -> Iterator[Image.Image]:
        """Upright strips."""
        rows = max(STRIP_PIXELS // (self.width * multiple), 1) * multiple
        for top in range(0, self.height, rows):
            bottom = min(top + rows, self.height)
            if self._orientation in _TOP_COMES_LAST:
                top, bottom = self.height - bottom, self.height - top
            if isinstance(self._source, np.ndarray):
                strip = Image.fromarray(self._source[top:bottom])
            elif rows >= self.height:
                strip = self._source
            elif self._orientation in _SIDEWAYS:
                strip = self._source.crop((top, 0, bottom, self.width))
            else:
                strip = self._source.crop((0, top, self.width, bottom))
            turn = _UPRIGHT.get(self._orientation)
            yield strip if turn is None else strip.transpose(turn)

    def _ink(self, mode: str, background: str) -> str | None:
        """Black or white, if the picture's own colours would not show on the background."""
        from PIL import ImageChops, ImageColor

        least, most, contrast = 255, 0, 0
        for strip in self._cut():
            strip = strip.convert("RGBA")
            low, high = np.ravel(strip.getchannel("A").getextrema())
            least, most = min(least, low), max(most, high)
            if high:
                paper = Image.new(mode, strip.size, background)
                change = ImageChops.difference(_painted(strip, mode, background), paper)
                if (contrast := max(contrast, np.max(change.getextrema()))) >= 255 / 5:
                    break
        if most == 0:
            raise InputError("is wholly transparent")
        if least == 255 or contrast >= most / 5:
            return None
        return "black" if np.mean(ImageColor.getrgb(background)) >= 128 else "white"


@contextmanager
def open_picture(sample: object, least_side: int) -> Iterator[Picture]:
    """Decode a path, an RGB array or a Pillow image. Errors inside the block get its name.

    A JPEG file may be decoded smaller, but with no side below `least_side`.
    """
    if isinstance(sample, str | os.PathLike):
        with open_sample(sample, "image") as file, _blame(sample):
            yield Picture(*files.decode(file, least_side))
    elif isinstance(sample, np.ndarray):
        with _blame("array"):
            yield Picture(sample)
    elif isinstance(sample, Image.Image):
        with _blame(getattr(sample, "filename", "") or "PIL image"):
            files.check_size(*sample.size)
            sample.load()
            yield Picture(sample, sample.info.get("icc_profile"))
    else:
        raise InputError(
            f"{type(sample).__name__}: this model takes images: a path, a uint8 array or a PIL "
            "image"
        )


@contextmanager
def _blame(name: object) -> Iterator[None]:
    """Turn any failure into one line that names the sample."""
    try:
        yield
    except (InputError, MissingExtraError) as error:
        raise InputError(f"{name}: {error}") from None
    except UnidentifiedImageError:
        raise InputError(f"{name}: is not an image of a known format, or is damaged") from None
    except MemoryError:
        raise InputError(f"{name}: is too large for this device's memory") from None
    except Exception as error:  # Pillow's decoders raise a dozen types for damaged data.
        cause = " ".join(str(error).split())
        raise InputError(f"{name}: the image is damaged or cut short ({cause})") from error


def _checked(array: np.ndarray) -> np.ndarray:
    if array.dtype != np.uint8:
        raise InputError(f"this model takes images with uint8 pixels, not {array.dtype}")
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(
            "an image is (height, width) or (height, width, 1, 3 or 4), in RGB order, "
            f"not {array.shape}"
        )
    files.check_size(array.shape[1], array.shape[0])
    return array[..., 0] if array.shape[2:] == (1,) else array


def _orientation(picture: Image.Image) -> int:
    """The EXIF orientation, or 1 where the tags are missing or damaged."""
    if picture.format == "PNG" and not picture.info:  # It has no tags to parse.
        return 1
    # ImageOps.exif_transpose also rewrites the EXIF block, which fails on some cameras' tags.
    try:
        found = picture.getexif().get(_ORIENTATION_TAG, 1)
        return int(found) if found in _UPRIGHT else 1
    except Exception:  # As many types as for damaged pixels.
        return 1


def _array(strip: Image.Image) -> np.ndarray:
    shape = strip.height, strip.width, 3
    return np.ndarray(shape[:2] if strip.mode == "L" else shape, np.uint8, strip.tobytes())


def _painted(strip: Image.Image, mode: str, background: str, ink: str | None = None) -> Image.Image:
    """An RGBA strip on the background, in its own colours or in `ink`."""
    paper = Image.new(mode, strip.size, background)
    paper.paste(ink or strip.convert(mode), mask=strip.getchannel("A"))
    return paper
