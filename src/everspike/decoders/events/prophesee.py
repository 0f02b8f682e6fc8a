"""Prophesee's files: their header, and the DAT format."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from everspike.decoders.events.binary import (
    WrappingClock,
    count_records,
    read_exactly,
    read_header,
    read_records,
)
from everspike.decoders.events.evt import open_evt
from everspike.decoders.events.recording import Sensor, Source, pack
from everspike.errors import InputError

_DAT_RECORD = np.dtype([("t", "<u4"), ("data", "<u4")])
_DAT_CAMERA_TYPES = (0, 12)
# Older cameras write no size, only the name of their driver.
_PLUGINS = {"gen3": (640, 480), "gen4": (1280, 720), "imx636": (1280, 720), "genx320": (320, 320)}


def open_prophesee(file: BinaryIO, path: Path) -> Source:
    header = read_header(file, b"%", b"% end").lower()
    sensor = _sensor(header)
    encoding = _find(r"^% *(?:evt +|format +evt)([\d.]+)", header)
    if encoding and path.suffix.lower() != ".dat":
        halves_swapped = bool(_find(r"endianness[ =]+(legacy)", header))
        return open_evt(file, encoding, halves_swapped)._replace(sensor=sensor)
    if path.suffix.lower() == ".raw":
        raise InputError("has no '% evt' or '% format' line to say whether it is EVT2 or EVT3")
    if _find(r"^% *version +(\S+)", header) != "2":
        raise InputError("is not a Prophesee DAT file of version 2")
    kind, size = read_exactly(file, 2, "its header")
    if kind not in _DAT_CAMERA_TYPES or size != _DAT_RECORD.itemsize:
        raise InputError(f"holds records of type {kind} and {size} bytes, not camera events")
    count = count_records(file, size)
    return Source(_decode_dat(file, count), sensor, count, count)


def _find(pattern: str, header: str) -> str | None:
    found = re.search(pattern, header, re.MULTILINE)
    return found[1] if found else None


def _sensor(header: str) -> Sensor | None:
    width = _find(r"(?:^% *width +|;width=|^% *geometry +)(\d{1,9})", header)
    height = _find(r"(?:^% *height +|;height=|^% *geometry +\d+x)(\d{1,9})", header)
    if width and height:
        return int(width), int(height)
    plugin = _find(r"^% *plugin_name +(\S+)", header) or ""
    return next((size for name, size in _PLUGINS.items() if name in plugin), None)


def _decode_dat(file: BinaryIO, count: int) -> Iterator[np.ndarray]:
    clock = WrappingClock(32)
    for records in read_records(file, _DAT_RECORD, count):
        data = records["data"]
        yield pack(clock.unwrap(records["t"]), data & 0x3FFF, data >> 14 & 0x3FFF, data >> 28 & 1)
