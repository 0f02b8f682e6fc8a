"""A dump of a microcontroller's store, as export/firmware/library/{slots,classes}.c write it."""

import re
import struct
import zlib
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from everspike.bank import Lessons, Tally
from everspike.bank.records import DIGEST_BYTES
from everspike.decoders.names import class_name
from everspike.errors import InputError, ModelError

MAGIC = b"\x89ESPKv1\n"
MOST_BYTES = 64 << 20
_MOST_SLOTS = 16
_SEAL = struct.Struct("<2I4s20x")
_HEADER = struct.Struct("<8s3I12x")
_SUMMARY = struct.Struct("<32s4I")


class Dump(NamedTuple):
    identity: str
    """That of the network which the device runs."""
    classes: dict[str, Lessons]
    """What was taught on the device. Exported classes are not in the store."""
    damaged: bool
    """A later save fails its checksum, and these classes are those of the one before."""


def read_dump(path: Path) -> Dump | None:
    """The latest save in a copy of both slots, or of all the flash. None if it is no such file."""
    try:
        with path.open("rb") as file:
            start = file.read(9)
            is_model = start[8:] == b"{" and start[4:8] == bytes(4)
            data = b"" if is_model else start + file.read(MOST_BYTES)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None
    saves, sealed = dict[int, bytes](), [0]
    for found in islice(re.finditer(re.escape(MAGIC), data), _MOST_SLOTS):
        if not _SEAL.size <= (at := found.start()) <= len(data) - _HEADER.size:
            continue
        _, checksum, sequence, size = _HEADER.unpack_from(data, at)
        end = at + _HEADER.size + size
        if end <= len(data) and zlib.crc32(data[at + 12 : end]) == checksum:
            saves[sequence] = data[end - size : end]
        number, inverse, mark = _SEAL.unpack_from(data, at - _SEAL.size)
        sealed += [number] * (mark == b"SEAL" and number ^ inverse == 2**32 - 1)
    if len(data) > MOST_BYTES and MAGIC in data:
        raise ModelError(f"{path}: a dump may have {MOST_BYTES >> 20} MiB: copy the store alone")
    if not saves:
        if max(sealed):
            raise ModelError(f"{path}: the store in this dump is damaged or cut short")
        if data and not data.strip(b"\0\xff"):
            raise ModelError(f"{path}: is blank, like the store of a device that has never saved")
        return None
    try:
        return Dump(*_contents(saves[max(saves)]), damaged=max(sealed) > max(saves))
    except (struct.error, ValueError):
        raise ModelError(f"{path}: the store in this dump is damaged") from None


def _contents(data: bytes) -> tuple[str, dict[str, Lessons]]:
    identity, features, name_bytes, count, examples = _SUMMARY.unpack_from(data)
    size = name_bytes + 8 + 8 * features
    at = _SUMMARY.size + count * size
    if at + examples * DIGEST_BYTES != len(data):
        raise ValueError
    sums: dict[str, list[Tally]] = {}
    for start in range(_SUMMARY.size, at, size):
        name, taught = struct.unpack_from(f"<{name_bytes}sI", data, start)
        own = data[at : (at := at + taught * DIGEST_BYTES)]
        marks = frozenset(own[n : n + DIGEST_BYTES] for n in range(0, len(own), DIGEST_BYTES))
        if len(marks) != taught:
            raise ValueError
        if taught:
            total = np.frombuffer(data, "<i8", features, start + name_bytes + 8)
            sums.setdefault(_named(name), []).append(Tally(total.astype(np.int64), taught, marks))
    return identity.hex(), {name: Lessons(sums=tuple(own)) for name, own in sums.items()}


def _named(stored: bytes) -> str:
    """A device takes any bytes as a name, and no class may be lost for that."""
    text = stored.partition(b"\0")[0].decode("utf-8", "backslashreplace")
    try:
        return class_name(text)
    except InputError:
        return ascii(text)
