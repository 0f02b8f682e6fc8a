"""Decode a picture file, by its content, through the one Pillow plug-in that it needs."""

import importlib
import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from everspike.decoders.images import depth
from everspike.errors import InputError, require

MAX_PIXELS = 300_000_000

# Image.open would import every plug-in for all but the five commonest formats.
_SIGNATURES = re.compile(
    rb"(?P<Png>\x89PNG)|(?P<Jpeg>\xff\xd8\xff)|(?P<WebP>RIFF....WEBP)|(?P<Gif>GIF8)|(?P<Bmp>BM)"
    rb"|(?P<Tiff>II[*+]\0|MM\0[*+])|(?P<Ppm>P[1-6f]\s)|(?P<Jpeg2K>\0\0\0\x0cjP  |\xff\x4f\xff\x51)"
    rb"|(?P<Avif>....ftyp(?:avi[fs]|m[is]f1(?:....){1,6}avi[fs]))"
    rb"|(?P<Heif>....ftyp(?:he[iv][cxms]|m[is]f1))",
    re.DOTALL,
)
_pillow_limit_lock = threading.Lock()

log = logging.getLogger("everspike")


def check_size(width: int, height: int) -> None:
    if width * height == 0:
        raise InputError("has no pixels")
    if width * height > MAX_PIXELS:
        raise InputError(f"has more pixels than the limit of {MAX_PIXELS:,}")


def decode(file: BinaryIO, least_side: int) -> tuple[Image.Image | np.ndarray, bytes | None]:
    """A file's picture and its colour profile. A JPEG may shrink, but not below `least_side`."""
    signature = _SIGNATURES.match(file.read(64))
    if not (signature and (form := signature.lastgroup)):
        raise UnidentifiedImageError
    if form == "Heif":
        return _decode_heif(file)
    picture = _opened(file, form)
    if getattr(picture, "is_animated", False):
        log.warning(f"{file.name}: has several pages or frames, and only the first is read")
    picture.draft(None, (least_side, least_side))
    tiles = list(picture.tile)
    _load(picture)
    profile = picture.info.get("icc_profile")
    if depth.has_lost_depth(picture, tiles):
        rest = _opened(file, form)
        rest.tile = depth.for_low_bytes(tiles)
        _load(rest)
        return depth.joined(picture, rest), profile
    return picture, profile


@cache
def _plug_in(form: str) -> Any:
    return getattr(importlib.import_module(f"PIL.{form}ImagePlugin"), f"{form}ImageFile")


def _opened(file: BinaryIO, form: str) -> ImageFile.ImageFile:
    file.seek(0)
    try:
        picture = _plug_in(form)(file)
    except SyntaxError:
        raise UnidentifiedImageError from None
    check_size(*picture.size)
    if form == "Ppm":
        picture.tile = depth.as_raw(picture.tile)
    return picture


def _load(picture: ImageFile.ImageFile) -> None:
    with _without_pillow_limit() if picture.format == "TIFF" else nullcontext():
        picture.load()


@contextmanager
def _without_pillow_limit() -> Iterator[None]:
    """Lift the process-wide pixel limit that the TIFF decoder consults."""
    with _pillow_limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _decode_heif(file: BinaryIO) -> tuple[np.ndarray, bytes | None]:
    """The primary picture, which libheif turns upright. As an array, it is not copied."""
    file.seek(0)
    heif = require("pi_heif", "heic").open_heif(file, convert_hdr_to_8bit=True)
    check_size(*heif.size)
    # The plug-in's own array does not keep its memory alive, so this one's base holds the owner.
    view = np.asarray(heif)
    owner = SimpleNamespace(__array_interface__=view.__array_interface__, held=(heif, view))
    return np.asarray(owner), heif.info.get("icc_profile")
