"""Events in arrays: one with named fields, one of four columns, or one for each column."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from posixpath import basename, dirname
from typing import NamedTuple

import numpy as np

from everspike.decoders.events.columns import (
    Block,
    find_columns,
    guess_columns,
    role_of,
    to_events,
    whole_table,
)
from everspike.decoders.events.recording import CHUNK, EVENT, Source
from everspike.errors import InputError

_NUMBERS = "biuf"
_MAX_RECORD_BYTES = 1024
_NAME_THEM = "save a structured array with x, y, t and p fields"


class Stored(NamedTuple):
    """An array that is read a piece at a time."""

    shape: tuple[int, ...]
    dtype: np.dtype
    blocks: Callable[[], Iterator[np.ndarray]]
    """`CHUNK` events each. Those of a table have a row for each column."""


def lies_in_rows(shape: tuple[int, ...]) -> bool:
    """Whether a table has a row for each event, rather than a column."""
    return shape[1] == 4


def sliced(array: np.ndarray) -> Stored:
    """Anything that slices as an array does, such as an HDF5 data set."""

    def blocks() -> Iterator[np.ndarray]:
        axis = int(array.ndim == 2 and not lies_in_rows(array.shape))
        for start in range(0, array.shape[axis], CHUNK):
            part = slice(start, start + CHUNK)
            yield array[:, part] if axis else array[part].T

    return Stored(array.shape, array.dtype, blocks)


def open_array(array: np.ndarray) -> Source:
    """A recording in memory. An array of `EVENT` is in microseconds by definition."""
    if array.dtype == EVENT and array.ndim == 1:
        return Source(convert_chunk(array), records=len(array), most=len(array))
    return open_stored(sliced(array))


def convert_chunk(chunk: np.ndarray) -> Iterator[np.ndarray]:
    """A piece of a stream, which may be too short to tell its columns or its time unit from."""
    if not isinstance(chunk, np.ndarray):
        raise InputError(f"is a {type(chunk).__name__}, not an array with x, y, t and p fields")
    blocks, unit = _fields(sliced(chunk))
    return (to_events(t, x, y, p, unit) for t, x, y, p in blocks)


def open_stored(array: Stored) -> Source:
    if not _is_table(array):
        return _source(*_fields(array), array.shape[0])
    return _source(_guessed(array.blocks()), None, array.shape[not lies_in_rows(array.shape)])


def open_collection(arrays: Mapping[str, Stored]) -> Source:
    """Find the one recording among arrays that are named by paths, such as events/x."""
    groups: dict[str, dict[str, Stored]] = {}
    for path, array in arrays.items():
        if len(array.shape) == 1 and array.dtype.kind in _NUMBERS:
            groups.setdefault(dirname(path), {})[basename(path)] = array
    found = [name for name, group in groups.items() if _names_events(list(group))]
    found += [name for name, array in arrays.items() if _names_events(array.dtype.names or ())]
    found = found or [name for name, array in arrays.items() if _is_table(array)]
    if len(found) > 1:
        raise InputError(f"holds more than one recording: {found!r:.120}")
    if not found:
        raise InputError(f"has no x, y, t and p among its arrays {list(arrays)!r:.120}")
    if found[0] in arrays:
        return open_stored(arrays[found[0]])
    group = groups[found[0]]
    positions, unit = find_columns(list(group))
    columns = [list(group.values())[position] for position in positions]
    if len({column.shape for column in columns}) > 1:
        raise InputError("has t, x, y and p arrays of different lengths")
    blocks = zip(*(column.blocks() for column in columns), strict=True)
    return _source(blocks, unit, columns[0].shape[0])


def _source(blocks: Iterator[Block], unit: float | None, count: int) -> Source:
    return Source(whole_table(blocks, unit), None, count, count, states_unit=unit is not None)


def _names_events(names: list[str] | tuple[str, ...]) -> bool:
    return len({role[0] for role in map(role_of, names) if role}) == 4


def _is_table(array: Stored) -> bool:
    return len(array.shape) == 2 and 4 in array.shape and array.dtype.kind in _NUMBERS


def _guessed(tables: Iterator[np.ndarray]) -> Iterator[Block]:
    for first in tables:
        positions = guess_columns(list(first), _NAME_THEM).positions
        for table in chain([first], tables):
            yield [table[position] for position in positions]


def _fields(array: Stored) -> tuple[Iterator[Block], float | None]:
    """The t, x, y and p fields, and the time unit that their names state."""
    record = array.dtype
    if record.names is None or len(array.shape) != 1:
        raise InputError(
            f"is {record.name} of shape {array.shape}, but events are a one-dimensional "
            "structured array with x, y, t and p fields"
        )
    if record.itemsize > _MAX_RECORD_BYTES:
        raise InputError(f"has records of more than {_MAX_RECORD_BYTES} bytes")
    positions, unit = find_columns(record.names)
    names = [record.names[position] for position in positions]
    for name in names:
        if record[name].kind not in _NUMBERS:
            raise InputError(f"has a field {name!r} that is not one number an event")
    return ([block[name] for name in names] for block in array.blocks()), unit
