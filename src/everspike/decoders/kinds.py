"""Tell images, sounds and event recordings apart by their file names."""

import os

from everspike.errors import InputError

VIDEO_SUFFIXES = ".3g2 .3gp .avi .m4v .mkv .mov .mp4 .ogv .webm .wmv"
"""Containers that count as sounds, and that may also lie beside pictures or events."""
SUFFIXES = {
    "image": ".apng .avif .bmp .dib .gif .heic .heif .hif .jfif .jp2 .jpe .jpeg .jpg .mpo .pbm "
    ".pgm .png .pnm .ppm .tif .tiff .webp",
    "sound": ".3ga .3gpp .aac .ac3 .aif .aifc .aiff .amr .ape .au .awb .caf .flac .m4a .m4b .m4r "
    ".mka .mp2 .mp3 .mpga .oga .ogg .opus .rf64 .snd .sph .spx .w64 .wav .wave .weba .wma .wv "
    + VIDEO_SUFFIXES,
    "events": ".aedat .aedat2 .aedat3 .aedat4 .bin .csv .dat .es .h5 .hdf5 .npy .npz .raw .tsv "
    ".txt",
}
# These count as samples, so that they are refused by name instead of being left out unnoticed.
UNREADABLE_SUFFIXES = {
    "image": ".arw .cr2 .cr3 .dng .jxl .nef .orf .psd .raf .rw2 .svg",
    "sound": "",
    "events": ".aedatz",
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


def suffix_of(path: str | os.PathLike[str]) -> str:
    return os.path.splitext(path)[1].lower()  # noqa: PTH122 (several times as fast as a Path)


def kind_of(path: str | os.PathLike[str]) -> str | None:
    """Return "image", "sound" or "events" by the suffix, in any case; None if it is unknown."""
    return _KINDS.get(suffix_of(path))


def wrong_kind(path: str | os.PathLike[str], kind: str) -> InputError:
    suffix = suffix_of(path)
    found = "a video" if suffix in VIDEO_SUFFIXES.split() else SINGULAR[_KINDS[suffix]]
    found = "text" if suffix == ".txt" else found
    return InputError(f"{path}: is {found}, but this model takes {PLURAL[kind]}")


def expect(path: str | os.PathLike[str], kind: str) -> None:
    """Refuse a file of another kind, or of a format that is known to be unreadable.

    A file with an unknown suffix passes, to be tried by the reader.
    """
    suffix = suffix_of(path)
    if _KINDS.get(suffix, kind) != kind:
        raise wrong_kind(path, kind)
    if suffix in UNREADABLE_SUFFIXES[kind].split():
        raise InputError(f"{path}: {suffix} files cannot be read; convert to {_CONVERT_TO[kind]}")
