"""AEDAT 2.0, as jAER writes it for DVS128 and DAVIS cameras."""

import re
from collections.abc import Iterator
from itertools import chain, islice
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


def open_aedat2(file: BinaryIO, expected: Sensor | None) -> Source:
    header = read_header(file, b"#", b"#End Of ASCII Header")
    count = count_records(file, _RECORD.itemsize)
    blocks = read_records(file, _RECORD, count)
    if line := re.search(r"^# *AEChip: *(\S+)", header, re.MULTILINE):
        chip = line[1].rpartition(".")[2]
        sensor, is_davis = chip_size(chip), "davis" in chip.lower()
        if sensor is None:
            raise InputError(f"is from a {chip!r:.40} chip; AEDAT 2.0 is read for DVS128 and DAVIS")
    else:
        # Converted data sets and simulators name no chip. DAVIS columns count from the right edge.
        first = list(islice(blocks, 1))
        blocks = chain(first, blocks)
        is_wide = any(block["address"].max() > 0xFFFF for block in first)
        is_davis = is_wide and expected not in (None, _DVS128)
        sensor = expected if expected and is_davis else _DVS128
    chunks = _decode_davis(blocks, sensor) if is_davis else _decode_dvs128(blocks)
    return Source(chunks, sensor, most=count)


def _decode_dvs128(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    clock = WrappingClock(32)
    for records in blocks:
        if records["address"].max() > 0xFFFF:
            raise InputError(
                "has addresses that no DVS128 gives, and names no other AEChip; "
                "if it is from a DAVIS camera, give the size with --sensor WxH"
            )
        kept = records.compress(records["address"] & _DVS128_SYNC == 0)
        address = kept["address"]
        yield pack(clock.unwrap(kept["t"]), 127 - (address >> 1 & 127), address >> 8, ~address & 1)


def _decode_davis(blocks: Iterator[np.ndarray], sensor: Sensor) -> Iterator[np.ndarray]:
    clock = WrappingClock(32)
    for records in blocks:
        kept = records.compress(records["address"] & _DAVIS_FRAME_OR_TRIGGER == 0)
        address = kept["address"].astype(np.int64)
        x = sensor[0] - 1 - (address >> 12 & 0x3FF)
        yield pack(clock.unwrap(kept["t"]), x, address >> 22, address >> 11 & 1)
