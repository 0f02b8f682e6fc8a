"""Events in HDF5 files, read by h5py."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO

import numpy as np

from everspike.decoders.events.arrays import Stored, open_collection, sliced
from everspike.decoders.events.recording import Source, library_errors
from everspike.errors import InputError, require

MAGIC = b"\x89HDF\r\n\x1a\n"
MAX_BLOCK_BYTES = 256 << 20


def open_hdf5(file: BinaryIO, cleanup: ExitStack) -> Source:
    h5py = require("h5py", "hdf5")
    arrays = {}

    # This visits no link, so nothing outside the file.
    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            arrays[name] = Stored(item.shape, item.dtype, lambda: _blocks(h5py, item))

    with library_errors():
        cleanup.enter_context(h5py.File(file, "r")).visititems(note)
    return open_collection(arrays)


def _blocks(h5py: Any, dataset: Any) -> Iterator[np.ndarray]:
    with library_errors():
        if dataset.external or dataset.is_virtual:
            raise InputError(f"keeps {dataset.name} in another file")
        if np.prod(dataset.chunks or 0, dtype=float) * dataset.dtype.itemsize > MAX_BLOCK_BYTES:
            raise InputError(f"has a block of more than {MAX_BLOCK_BYTES >> 20} MiB")
        layout = dataset.id.get_create_plist()
        for number, *_ in map(layout.get_filter, range(layout.get_nfilters())):
            if not h5py.h5z.filter_avail(number):
                require("hdf5plugin", "hdf5")
            if not h5py.h5z.filter_avail(number):
                raise InputError(
                    f"is compressed by HDF5 filter {number}, which is not installed; "
                    "set HDF5_PLUGIN_PATH to its folder, or use the camera's .raw file"
                )
        yield from sliced(dataset).blocks()
