"""NumPy's .npy and .npz files, read in pieces: `np.load` would hold or map all of one."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np

from everspike.decoders.events.arrays import Stored, lies_in_rows, open_collection, open_stored
from everspike.decoders.events.binary import read_records
from everspike.decoders.events.recording import Source, library_errors
from everspike.errors import InputError

# NumPy writes later versions only for headers over 64 KiB or field names outside Latin-1.
_NPY_MAGIC = np.lib.format.magic(1, 0)


def open_npy(path: Path) -> Source:
    array = _stored(lambda: path.open("rb"), path.stat().st_size)
    if array.dtype.hasobject:
        raise InputError("holds pickled objects, which are never loaded")
    return open_stored(array)


def open_npz(file: BinaryIO) -> Source:
    import zipfile

    with library_errors():
        archive = zipfile.ZipFile(file)
    return open_collection(
        {
            member.filename[:-4]: _stored(partial(archive.open, member), member.file_size)
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }
    )


def _stored(opener: Callable[[], IO[bytes]], size: int) -> Stored:
    with library_errors(), opener() as file, warnings.catch_warnings(action="ignore"):
        if file.read(len(_NPY_MAGIC)) != _NPY_MAGIC:
            raise InputError("is not a .npy file of version 1.0")
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        start = file.tell()
    values = math.prod(shape)
    if not dtype.hasobject and size - start != values * dtype.itemsize:
        raise InputError(f"is cut short or damaged: its header promises an array of {shape}")

    def run(record: np.dtype, count: int, skip: int = 0) -> Iterator[np.ndarray]:
        with library_errors(), opener() as file:
            file.seek(start + skip * record.itemsize)
            yield from read_records(file, record, count)

    def blocks() -> Iterator[np.ndarray]:
        if len(shape) == 1:
            return run(dtype, values)
        count = values // 4
        if lies_in_rows(shape) != by_column:
            return map(np.transpose, run(np.dtype((dtype, 4)), count))
        return map(np.stack, zip(*(run(dtype, count, i * count) for i in range(4)), strict=True))

    return Stored(shape, dtype, blocks)
