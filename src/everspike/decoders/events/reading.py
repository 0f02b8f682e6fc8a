"""Choose the reader for a file, and apply the checks that hold for every format."""

import math
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from everspike.decoders.events import event_stream, hdf5
from everspike.decoders.events.aedat2 import open_aedat2
from everspike.decoders.events.aedat3 import open_aedat3
from everspike.decoders.events.aedat4 import open_aedat4
from everspike.decoders.events.arrays import open_array
from everspike.decoders.events.atis import open_atis
from everspike.decoders.events.numpy_files import open_npy, open_npz
from everspike.decoders.events.prophesee import open_prophesee
from everspike.decoders.events.recording import (
    MAX_DURATION,
    MAX_EVENTS,
    MAX_HOURS,
    Recording,
    Sensor,
    Source,
    check_count,
    check_inside,
    check_sensor,
    describe,
    extent,
    join,
    named,
)
from everspike.decoders.events.text import open_csv
from everspike.decoders.events.timeline import mended
from everspike.decoders.kinds import expect
from everspike.errors import InputError

FilePath = str | os.PathLike[str]

_MOST_HELD = 4_000_000
"""Events kept while a recording may yet turn out to be past the limit."""


class Opening(NamedTuple):
    """What the start of a recording showed."""

    events: int
    duration: int
    chunks: Iterator[np.ndarray]
    """The whole recording, from its first event."""


def read_events(path: FilePath, sensor: Sensor | None = None) -> Recording:
    """Read a whole recording: its events, and the sensor size if its header states one.

    `sensor` is the (width, height) that it must have. AEDAT 2.0 that names no chip may need it.
    """
    with open_events(path, sensor and (sensor[0], sensor[1])) as source:
        return Recording(gather(source), source.sensor)


@contextmanager
def open_events(sample: FilePath | np.ndarray, sensor: Sensor | None = None) -> Iterator[Source]:
    """Open a recording that must come from `sensor`. Errors inside the block get its name."""
    if isinstance(sample, str | os.PathLike):
        expect(sample, "events")
    elif not isinstance(sample, np.ndarray):
        raise InputError(
            f"{type(sample).__name__}: events are a path or an array with x, y, t and p fields"
        )
    with named(name_of(sample)), ExitStack() as cleanup:

        def start() -> Source:
            if isinstance(sample, np.ndarray):
                return _checked(open_array(sample), sensor)
            return _checked(_open_file(Path(sample), sensor, cleanup), sensor)

        yield start()._replace(again=lambda: start().chunks)


def name_of(sample: FilePath | np.ndarray) -> object:
    return "event array" if isinstance(sample, np.ndarray) else sample


def gather(source: Source) -> np.ndarray:
    """Join the chunks of one sample, stopping as soon as it passes a limit."""
    check_count(source.records or 0)
    opening = read_opening(source, MAX_DURATION)
    check_count(opening.events)
    if opening.duration > MAX_DURATION:
        raise InputError(f"lasts more than {MAX_HOURS} hours, the limit for one sample")
    return join(list(opening.chunks))


def read_opening(source: Source, longest: int, window: int = 0) -> Opening:
    """Read until the recording ends, outlasts `longest` microseconds, or has too many events.

    What was read is decoded again only if keeping it might have meant holding too many. A
    recording is refused early if it has too many, at a rate that puts them in one `window`.
    """
    held, count, first, last = [], 0, math.inf, -math.inf
    for chunk in source.chunks:
        count += len(chunk)
        first, last = min(first, int(chunk["t"].min())), max(last, int(chunk["t"].max()))
        held.append(chunk)
        if count > _MOST_HELD and source.most > MAX_EVENTS:
            held.clear()
            if (last - first) * MAX_EVENTS < window * count:
                check_count(max(count, source.records or 0))
        if last - first > longest or count > MAX_EVENTS:
            break
    return Opening(count, int(last - first), chain(held, source.chunks) if held else source.again())


def _open_file(path: Path, sensor: Sensor | None, cleanup: ExitStack) -> Source:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("is not a file")
    if not status.st_size:
        raise InputError("is empty, so it holds no events")
    file = cleanup.enter_context(path.open("rb"))
    start = file.read(12)
    file.seek(0)
    suffix = path.suffix.lower()
    if start.startswith(b"#!AER-DAT"):
        match start[9:].decode("latin-1"):
            case "2.0":
                return open_aedat2(file, sensor)
            case "3.1":
                return open_aedat3(file)
            case "4.0":
                return open_aedat4(file, path)
            case version:
                raise InputError(f"is AEDAT {version!r}; only 2.0, 3.1 and 4.0 can be read")
    if suffix == ".npy" or start.startswith(np.lib.format.MAGIC_PREFIX):
        return open_npy(path)
    if suffix == ".npz":
        return open_npz(file)
    if suffix in (".h5", ".hdf5") or start.startswith(hdf5.MAGIC):
        return hdf5.open_hdf5(file, cleanup)
    if suffix == ".bin":
        return open_atis(file)
    if suffix in (".csv", ".tsv", ".txt"):
        return open_csv(file, cleanup)
    if start == event_stream.MAGIC:
        return event_stream.open_event_stream(file, path)
    if start.startswith(b"%"):
        return open_prophesee(file, path)
    raise InputError(
        "has no AEDAT, Prophesee or Event Stream header, "
        "and is not a .bin, .csv, .txt, .npy, .npz or .h5 file"
    )


def _checked(source: Source, expected: Sensor | None) -> Source:
    if source.sensor:
        check_sensor(source.sensor)
        if expected and source.sensor != expected:
            raise InputError(
                f"is from a {describe(source.sensor)} sensor, not {describe(expected)}"
            )
    return source._replace(chunks=mended(_checked_chunks(source.chunks, source.sensor or expected)))


def _checked_chunks(chunks: Iterator[np.ndarray], sensor: Sensor | None) -> Iterator[np.ndarray]:
    is_empty = True
    for chunk in filter(len, chunks):
        if sensor:
            check_inside(extent(chunk), sensor)
        is_empty = False
        yield chunk
    if is_empty:
        raise InputError("holds no events")
