"""AEDAT 4, decoded by the aedat library.

The library trusts the offsets in the header and the length of each packet, so they are checked
here before it sees them.
"""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from everspike.decoders.events.binary import MAX_HEADER_BYTES, read_exactly
from everspike.decoders.events.compression import expanded_size_bound
from everspike.decoders.events.recording import Source, library_errors, pack
from everspike.errors import InputError, require

MAX_PACKET_BYTES = 256 << 20
_MAGIC = b"#!AER-DAT4.0\r\n"
_NO_INDEX = -1
_SMALLEST_PACKET = 13


def open_aedat4(file: BinaryIO, path: Path) -> Source:
    aedat = require("aedat", "events")
    compressed, index_position = _read_header(file)
    with library_errors():
        decoder = aedat.Decoder(path)
    cameras = [stream for stream in decoder.id_to_stream().values() if stream["type"] == "events"]
    if not cameras:
        raise InputError("holds no events")
    if len(cameras) > 1:
        raise InputError("holds events from more than one camera")
    chunks = _decode(decoder, file, compressed, index_position)
    return Source(chunks, (cameras[0]["width"], cameras[0]["height"]))


def _read_header(file: BinaryIO) -> tuple[bool, int]:
    """Check the FlatBuffers table; return whether packets are compressed, and where they end."""
    magic, size = struct.unpack("<14sI", read_exactly(file, 18, "its header"))
    if magic != _MAGIC or size > MAX_HEADER_BYTES:
        raise InputError("has a damaged header")
    header = read_exactly(file, size, "its header")

    def value(layout: str, offset: int) -> Any:
        if not 0 <= offset <= size - struct.calcsize(layout):
            raise InputError("has a damaged header")
        return struct.unpack_from(layout, header, offset)[0]

    table = value("<I", 0)
    vtable = table - value("<i", table)
    compression, index, description = (
        value("<H", vtable + slot) if slot < value("<H", vtable) else 0 for slot in (4, 6, 8)
    )
    start = table + description + value("<I", table + description)
    text = value(f"{value('<I', start)}s", start + 4)
    try:
        text.decode()
    except UnicodeDecodeError:
        raise InputError("has a damaged header") from None
    return (
        bool(compression and value("<i", table + compression)),
        value("<q", table + index) if index else _NO_INDEX,
    )


def _decode(
    decoder: Any, file: BinaryIO, compressed: bool, index_position: int
) -> Iterator[np.ndarray]:
    position = file.tell()
    file_end = file.seek(0, io.SEEK_END)
    end = file_end if index_position == _NO_INDEX else index_position
    if end > file_end:
        raise InputError(f"is cut short: {end - file_end:,} bytes of its packets are missing")
    while position < end:
        file.seek(position)
        _, size = struct.unpack("<II", read_exactly(file, 8, "a packet"))
        position += 8 + size
        if position > end:
            raise InputError("is cut short inside a packet")
        if compressed and size <= MAX_PACKET_BYTES:
            size = expanded_size_bound(file.read(size))
        if size < _SMALLEST_PACKET:
            raise InputError("has a damaged packet")
        if size > MAX_PACKET_BYTES:
            raise InputError(f"has a packet of more than {MAX_PACKET_BYTES >> 20} MiB")
        with library_errors():
            packet = next(decoder)
        if "events" in packet:
            events = packet["events"]
            yield pack(events["t"], events["x"], events["y"], events["on"])
