"""The headerless ATIS format of N-MNIST and N-Caltech101."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from everspike.decoders.events.binary import WrappingClock, count_records, read_records
from everspike.decoders.events.recording import Source, pack
from everspike.errors import InputError

_RECORD = np.dtype([("x", "u1"), ("y", "u1"), ("high", "u1"), ("low", ">u2")])
_OVERFLOW_ROW = 240
_OVERFLOW_MICROSECONDS = 1 << 13


def open_atis(file: BinaryIO) -> Source:
    count = count_records(file, _RECORD.itemsize)
    return Source(_decode(file, count), records=count, most=count)


def _decode(file: BinaryIO, count: int) -> Iterator[np.ndarray]:
    clock = WrappingClock(23)
    earlier_overflows = 0
    for records in read_records(file, _RECORD, count):
        if records["y"].max() > _OVERFLOW_ROW:
            raise InputError(f"is not an ATIS recording: it has a row above {_OVERFLOW_ROW}")
        is_event = records["y"] != _OVERFLOW_ROW
        overflows: np.ndarray | int = earlier_overflows
        if not is_event.all():
            overflows = earlier_overflows + np.cumsum(~is_event)[is_event]
            earlier_overflows += int((~is_event).sum())
            records = records[is_event]
        ticks = (records["high"].astype(np.int64) & 0x7F) << 16 | records["low"]
        times = clock.unwrap(ticks) + overflows * _OVERFLOW_MICROSECONDS
        yield pack(times, records["x"], records["y"], records["high"] >> 7)
