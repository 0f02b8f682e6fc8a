"""AEDAT 3.1, the packet format of DVS128 Gesture."""

import io
import re
import struct
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import BinaryIO

import numpy as np

from everspike.decoders.events.aedat2 import chip_size
from everspike.decoders.events.binary import bytes_left, read_exactly, read_header
from everspike.decoders.events.recording import CHUNK, Source, pack
from everspike.errors import InputError

_PACKET_HEAD = struct.Struct("<2H6I")
_POLARITY_PACKET = 1
_RECORD = np.dtype([("data", "<u4"), ("t", "<u4")])
_CHUNK_BYTES = CHUNK * _RECORD.itemsize


def open_aedat3(file: BinaryIO) -> Source:
    header = read_header(file, b"#", b"#!END-HEADER")
    if not header.rstrip().endswith("#!END-HEADER"):
        raise InputError("is cut short or damaged inside its header")
    if re.search(r"^#Format: *(?!RAW)\S", header, re.MULTILINE):
        raise InputError("is compressed; AEDAT 3.1 is read only in its RAW format")
    chip = re.search(r"^#Source \d+: *(.*)", header, re.MULTILINE)
    most = bytes_left(file) // _RECORD.itemsize
    return Source(_decode(file), chip_size(chip[1]) if chip else None, most=most)


def _decode(file: BinaryIO) -> Iterator[np.ndarray]:
    """Packets are often tiny, so those of one period of the clock are decoded together."""
    for overflow, packets in groupby(_packets(file), key=itemgetter(0)):
        bodies = bytearray()
        for _, body in packets:
            bodies += body
            if len(bodies) >= _CHUNK_BYTES:
                yield _events(bodies, overflow)
                bodies = bytearray()
        yield _events(bodies, overflow)


def _events(bodies: bytearray, overflow: int) -> np.ndarray:
    records = np.frombuffer(bodies, _RECORD)
    valid = records.compress(records["data"] & 1 == 1)
    data, times = valid["data"], valid["t"].astype(np.int64) + (overflow << 31)
    return pack(times, data >> 17, data >> 2 & 0x7FFF, data >> 1 & 1)


def _packets(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The clock's overflow count and the records, for each packet of camera events."""
    position = file.tell()
    file_end = file.seek(0, io.SEEK_END)
    cameras = set()
    while position < file_end:
        file.seek(position)
        head = read_exactly(file, _PACKET_HEAD.size, "a packet")
        kind, camera, size, _, overflow, capacity, count, _ = _PACKET_HEAD.unpack(head)
        position += _PACKET_HEAD.size + size * capacity
        if position > file_end:
            raise InputError("is cut short inside a packet")
        if kind != _POLARITY_PACKET:
            continue
        if size != _RECORD.itemsize or count > capacity or overflow >= 1 << 31:
            raise InputError("has a damaged packet")
        cameras.add(camera)
        if len(cameras) > 1:
            raise InputError("holds events from more than one camera")
        for left in range(count * size, 0, -_CHUNK_BYTES):
            yield overflow, file.read(min(left, _CHUNK_BYTES))
