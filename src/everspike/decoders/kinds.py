"""Tell images, sounds and event recordings apart by their file names."""

import os
from pathlib import PurePath

from everspike.errors import InputError

SUFFIXES = {
    "image": ".avif .bmp .gif .jfif .jpe .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp",
    "sound": ".aif .aiff .au .caf .flac .mp3 .oga .ogg .opus .wav .wave",
    "events": ".aedat .aedat4 .bin .csv .dat .npy .raw",
}
# These count as samples, so that they are refused by name instead of being left out unnoticed.
UNREADABLE_SUFFIXES = {
    "image": ".arw .cr2 .cr3 .dng .heic .heif .jxl .nef .orf .psd .raf .rw2 .svg",
    "sound": ".aac .amr .m4a .weba .wma",
    "events": ".aedat2 .aedat3 .aedatz .es",
}
SINGULAR = {"image": "an image", "sound": "a sound", "events": "an event recording"}
PLURAL = {"image": "images", "sound": "sounds", "events": "event recordings"}

_CONVERT_TO = {"image": "JPEG or PNG", "sound": "WAV or FLAC", "events": "AEDAT 4 or CSV"}
_KINDS = {
    suffix: kind
    for table in (SUFFIXES, UNREADABLE_SUFFIXES)
    for kind, suffixes in table.items()
    for suffix in suffixes.split()
}


def kind_of(path: str | os.PathLike[str]) -> str | None:
    """Return "image", "sound" or "events" by the suffix, in any case; None if it is unknown."""
    return _KINDS.get(PurePath(path).suffix.lower())


def expect(path: str | os.PathLike[str], kind: str) -> None:
    """Refuse a file of another kind, or of a format that is known to be unreadable.

    A file with an unknown suffix passes, to be tried by the reader.
    """
    found = kind_of(path)
    if found is not None and found != kind:
        raise InputError(f"{path}: is {SINGULAR[found]}, but this model takes {PLURAL[kind]}")
    suffix = PurePath(path).suffix.lower()
    if suffix in UNREADABLE_SUFFIXES[kind].split():
        raise InputError(f"{path}: {suffix} files cannot be read; convert to {_CONVERT_TO[kind]}")
