"""Prophesee's EVT 2.0, 2.1 and 3.0, decoded by c/evt.c.

No library will do. faery mistimes a file that starts mid-stream, and stops EVT 3's clock at a wrap;
evlib holds a whole file in memory; evt3 has no build for Linux on ARM.
"""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from everspike.decoders.events import _core
from everspike.decoders.events.binary import count_records, read_records
from everspike.decoders.events.recording import CHUNK, EVENT, Source, join
from everspike.errors import InputError


class _Encoding(NamedTuple):
    number: int
    word: str
    most_events: int


_ENCODINGS = {
    "2": _Encoding(0, "u4", 1),
    "21": _Encoding(1, "u8", 32),
    "3": _Encoding(3, "u2", 12),
}
_EVT21_SWAPPED = _Encoding(2, "u8", 32)


def open_evt(file: BinaryIO, version: str, halves_swapped: bool) -> Source:
    """`halves_swapped` is the order in which the IMX636 sends the 64 bits of EVT 2.1."""
    name = version.removesuffix(".0").replace(".", "")
    if name not in _ENCODINGS:
        raise InputError(f"is EVT {version:.8}; only EVT 2.0, 2.1 and 3.0 can be read")
    encoding = _EVT21_SWAPPED if name == "21" and halves_swapped else _ENCODINGS[name]
    count = count_records(file, np.dtype(encoding.word).itemsize)
    return Source(_decode(file, encoding, count), most=encoding.most_events * count)


def _decode(file: BinaryIO, encoding: _Encoding, count: int) -> Iterator[np.ndarray]:
    state = np.full(5, -1, np.int64)
    room = np.empty(min(count, CHUNK) * encoding.most_events, EVENT)
    for words in read_records(file, np.dtype(encoding.word), count):
        written = _core.decode(encoding.number, words, state, room)
        if written < 0:
            raise InputError("is damaged, or its header states the wrong format or endianness")
        yield join([room[:written]])
