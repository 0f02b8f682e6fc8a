"""Choose the reader for a file, and apply the checks that hold for every format."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from everspike.decoders.events.aedat2 import open_aedat2
from everspike.decoders.events.aedat3 import open_aedat3
from everspike.decoders.events.aedat4 import open_aedat4
from everspike.decoders.events.arrays import open_array, open_npy
from everspike.decoders.events.atis import open_atis
from everspike.decoders.events.prophesee import open_prophesee
from everspike.decoders.events.recording import (
    MAX_DURATION,
    MAX_HOURS,
    Recording,
    Sensor,
    Source,
    check_count,
    check_inside,
    check_sensor,
    describe,
    extent,
    named,
)
from everspike.decoders.events.text import open_csv
from everspike.decoders.kinds import expect
from everspike.errors import InputError

FilePath = str | os.PathLike[str]


def read_events(path: FilePath) -> Recording:
    """Read a whole recording: its events, and the sensor size if its header states one."""
    with open_events(path) as source:
        return Recording(gather(source), source.sensor)


@contextmanager
def open_events(sample: FilePath | np.ndarray, sensor: Sensor | None = None) -> Iterator[Source]:
    """Open a recording that must come from `sensor`. Errors inside the block get its name."""
    if isinstance(sample, np.ndarray):
        with named("event array"):
            yield _checked(open_array(sample), sensor)
        return
    if not isinstance(sample, str | os.PathLike):
        raise InputError(
            f"{type(sample).__name__}: events are a path or an array with x, y, t and p fields"
        )
    expect(sample, "events")
    path = Path(sample)
    with named(sample):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError("is not a file")
        if not status.st_size:
            raise InputError("is empty, so it holds no events")
        with path.open("rb") as file:
            yield _checked(_open_file(file, path), sensor)


def gather(source: Source) -> np.ndarray:
    """Join the chunks of one sample, stopping as soon as it passes a limit."""
    check_count(source.records or 0)
    chunks = []
    for chunk, count, duration in measured(source.chunks):
        check_count(count)
        if duration > MAX_DURATION:
            raise InputError(f"lasts more than {MAX_HOURS} hours, the limit for one sample")
        chunks.append(chunk)
    return np.concatenate(chunks)


def measured(chunks: Iterator[np.ndarray]) -> Iterator[tuple[np.ndarray, int, float]]:
    """Each chunk, with the number of events and the microseconds that they span so far."""
    count, first, last = 0, np.inf, -np.inf
    for chunk in chunks:
        count += len(chunk)
        first, last = min(first, int(chunk["t"].min())), max(last, int(chunk["t"].max()))
        yield chunk, count, last - first


def _open_file(file: BinaryIO, path: Path) -> Source:
    start = file.read(12)
    file.seek(0)
    suffix = path.suffix.lower()
    if start.startswith(b"#!AER-DAT"):
        match start[9:].decode("latin-1"):
            case "2.0":
                return open_aedat2(file)
            case "3.1":
                return open_aedat3(file)
            case "4.0":
                return open_aedat4(file, path)
            case version:
                raise InputError(f"is AEDAT {version!r}; only 2.0, 3.1 and 4.0 can be read")
    if suffix == ".npy" or start.startswith(np.lib.format.MAGIC_PREFIX):
        return open_npy(file)
    if suffix == ".bin":
        return open_atis(file)
    if suffix in (".csv", ".tsv", ".txt"):
        return open_csv(file)
    if start.startswith(b"%"):
        return open_prophesee(file, path)
    raise InputError("has no AEDAT or Prophesee header, and is not a .bin, .csv or .npy file")


def _checked(source: Source, expected: Sensor | None) -> Source:
    if source.sensor:
        check_sensor(source.sensor)
        if expected and source.sensor != expected:
            raise InputError(
                f"is from a {describe(source.sensor)} sensor, not {describe(expected)}"
            )
    return source._replace(chunks=_checked_chunks(source.chunks, source.sensor or expected))


def _checked_chunks(chunks: Iterator[np.ndarray], sensor: Sensor | None) -> Iterator[np.ndarray]:
    is_empty = True
    for chunk in filter(len, chunks):
        if sensor:
            check_inside(extent(chunk), sensor)
        is_empty = False
        yield chunk
    if is_empty:
        raise InputError("holds no events")
