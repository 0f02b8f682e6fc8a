"""AEDAT 2.0, as jAER writes it for DVS128 and DAVIS cameras."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from everspike.decoders.events.binary import WrappingClock, count_records, read_header, read_records
from everspike.decoders.events.recording import Sensor, Source, pack
from everspike.errors import InputError

_DVS128 = (128, 128)
_CHIPS = {
    "dvs128": _DVS128,
    "tmpdiff128": _DVS128,
    "davis128": (128, 128),
    "davis208": (208, 192),
    "davis240": (240, 180),
    "davis346": (346, 260),
    "davis640": (640, 480),
}
_RECORD = np.dtype([("address", ">u4"), ("t", ">u4")])
_DVS128_SYNC = 1 << 15
_DAVIS_FRAME_OR_TRIGGER = 1 << 31 | 1 << 10


def chip_size(chip: str) -> Sensor | None:
    """The size of an iniVation chip, by the name that a header gives it."""
    return next((size for name, size in _CHIPS.items() if name in chip.lower()), None)


def open_aedat2(file: BinaryIO) -> Source:
    header = read_header(file, b"#", b"#End Of ASCII Header")
    line = re.search(r"^# *AEChip: *(\S+)", header, re.MULTILINE)
    # Converted data sets name no chip; `_decode_dvs128` refuses addresses of any other layout.
    chip = line[1].rpartition(".")[2] if line else "DVS128"
    sensor = chip_size(chip)
    if sensor is None:
        raise InputError(f"is from a {chip!r:.40} chip; AEDAT 2.0 is read for DVS128 and DAVIS")
    records = read_records(file, _RECORD, count_records(file, _RECORD.itemsize))
    if "davis" in chip.lower():
        return Source(_decode_davis(records, sensor), sensor)
    return Source(_decode_dvs128(records), sensor)


def _decode_dvs128(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    clock = WrappingClock(32)
    for records in blocks:
        if records["address"].max() > 0xFFFF:
            raise InputError("has addresses that no DVS128 gives, and names no other AEChip")
        kept = records[records["address"] & _DVS128_SYNC == 0]
        address = kept["address"]
        yield pack(clock.unwrap(kept["t"]), 127 - (address >> 1 & 127), address >> 8, ~address & 1)


def _decode_davis(blocks: Iterator[np.ndarray], sensor: Sensor) -> Iterator[np.ndarray]:
    clock = WrappingClock(32)
    for records in blocks:
        kept = records[records["address"] & _DAVIS_FRAME_OR_TRIGGER == 0]
        address = kept["address"].astype(np.int64)
        x = sensor[0] - 1 - (address >> 12 & 0x3FF)
        yield pack(clock.unwrap(kept["t"]), x, address >> 22, address >> 11 & 1)
