"""The parts that binary formats share: a text header, fixed-size records, a wrapping clock."""

import io
import re
from collections.abc import Iterator
from typing import IO, BinaryIO

import numpy as np

from everspike.decoders.events.recording import CHUNK
from everspike.errors import InputError

MAX_HEADER_BYTES = 16 << 20
_TEXT_LINE = re.compile(rb"[^\x00-\x08\x0e-\x1f]*\n")


def read_header(file: BinaryIO, marker: bytes, last_line: bytes) -> str:
    """Read the lines that start with `marker`, and leave the file at the first record.

    A record may start with the marker too, so a line must also look like text.
    """
    header = bytearray()
    while True:
        line = file.readline(1 << 16)
        if not (line.startswith(marker) and _TEXT_LINE.fullmatch(line)):
            file.seek(len(header))
            break
        header += line
        if line.strip() == last_line:
            break
        if len(header) > MAX_HEADER_BYTES:
            raise InputError(f"has a header of more than {MAX_HEADER_BYTES >> 20} MiB")
    return header.decode("latin-1")


def bytes_left(file: BinaryIO) -> int:
    position = file.tell()
    end = file.seek(0, io.SEEK_END)
    file.seek(position)
    return end - position


def read_exactly(file: IO[bytes], size: int, part: str) -> bytes:
    data = file.read(size)
    if len(data) < size:
        raise InputError(f"is cut short inside {part}")
    return data


def count_records(file: BinaryIO, size: int) -> int:
    """Count the records from here to the end of the file, which must not end inside one."""
    count, rest = divmod(bytes_left(file), size)
    if rest:
        raise InputError(f"is cut short inside a record: the last has {rest} of {size} bytes")
    return count


def read_records(file: IO[bytes], record: np.dtype, count: int) -> Iterator[np.ndarray]:
    for start in range(0, count, CHUNK):
        size = min(CHUNK, count - start) * record.itemsize
        yield np.frombuffer(read_exactly(file, size, "a record"), record)


class WrappingClock:
    """Continues the times of a counter that starts again from zero after `bits` bits."""

    def __init__(self, bits: int) -> None:
        self._period = 1 << bits
        self._last: int | None = None

    def unwrap(self, ticks: np.ndarray) -> np.ndarray:
        ticks = ticks.astype(np.int64)
        if not len(ticks):
            return ticks
        last = int(ticks[0]) if self._last is None else self._last
        wraps = last - last % self._period
        if max(ticks.max(), last - wraps) - min(ticks.min(), last - wraps) < self._period // 2:
            self._last = wraps + int(ticks[-1])
            return ticks + wraps
        steps = np.diff(ticks, prepend=last % self._period)
        steps[steps < -self._period // 2] += self._period
        # An event that arrives slightly late may still carry a time from before the wrap.
        steps[steps > self._period - 1000] -= self._period
        times = last + np.cumsum(steps)
        self._last = int(times[-1])
        return times
