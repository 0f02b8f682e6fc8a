"""NumPy structured arrays, in memory or in .npy files."""

import warnings
from collections.abc import Iterator
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from everspike.decoders.events.binary import bytes_left, read_records
from everspike.decoders.events.columns import find_columns, guess_unit, to_events
from everspike.decoders.events.recording import CHUNK, Source
from everspike.errors import InputError

_MAX_RECORD_BYTES = 1024
# NumPy writes later versions only for headers over 64 KiB or field names outside Latin-1.
_NPY_MAGIC = np.lib.format.magic(1, 0)


def open_array(array: np.ndarray) -> Source:
    """A whole recording, whose time unit can be told from its values."""
    _fields(array.dtype, array.shape)
    return Source(_convert(_slices(array), guess=True), records=len(array))


def convert_chunk(chunk: np.ndarray) -> Iterator[np.ndarray]:
    """A piece of a stream, which may be too short to tell its time unit from."""
    if not isinstance(chunk, np.ndarray):
        raise InputError(f"is a {type(chunk).__name__}, not an array with x, y, t and p fields")
    _fields(chunk.dtype, chunk.shape)
    return _convert(_slices(chunk), guess=False)


def open_npy(file: BinaryIO) -> Source:
    if file.read(len(_NPY_MAGIC)) != _NPY_MAGIC:
        raise InputError("is not a .npy file of version 1.0")
    try:
        with warnings.catch_warnings(action="ignore"):
            shape, _, record = np.lib.format.read_array_header_1_0(file)
    except (ValueError, TypeError, LookupError, SyntaxError, TokenError, RecursionError) as error:
        raise InputError("has a damaged header") from error
    if record.hasobject:
        raise InputError("holds pickled objects, which are never loaded")
    _fields(record, shape)
    if record.itemsize > _MAX_RECORD_BYTES:
        raise InputError(f"has records of more than {_MAX_RECORD_BYTES} bytes")
    if bytes_left(file) != shape[0] * record.itemsize:
        raise InputError(f"is cut short or damaged: its header promises {shape[0]:,} events")
    return Source(_convert(read_records(file, record, shape[0]), guess=True), records=shape[0])


def _fields(record: np.dtype, shape: tuple[int, ...]) -> tuple[list[str], float | None]:
    """The names of the t, x, y and p fields, and the time unit that they state."""
    if record.names is None or len(shape) != 1:
        raise InputError(
            f"is {record.name} of shape {shape}, but events are a one-dimensional structured "
            "array with x, y, t and p fields"
        )
    positions, unit = find_columns(record.names)
    names = [record.names[position] for position in positions]
    for name in names:
        if record[name].kind not in "biuf":
            raise InputError(f"has a field {name!r} that is not one number an event")
    return names, unit


def _slices(array: np.ndarray) -> Iterator[np.ndarray]:
    return (array[start : start + CHUNK] for start in range(0, len(array), CHUNK))


def _convert(blocks: Iterator[np.ndarray], guess: bool) -> Iterator[np.ndarray]:
    for index, block in enumerate(blocks):
        if index == 0:
            names, unit = _fields(block.dtype, block.shape)
            if guess and unit is None:
                unit = guess_unit(block[names[0]])
        t, x, y, p = (block[name] for name in names)
        yield to_events(t, x, y, p, unit)
