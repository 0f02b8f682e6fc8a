"""The file formats of data sets: CIFAR's pickles, IDX, and tables and lists in text."""

import gzip
import math
import pickle
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from everspike.errors import InputError

_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, EOFError, OverflowError, MemoryError)


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Turn any failure to make sense of a file into one line that names it."""
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, pickle.UnpicklingError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: is damaged, or is not {what}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


class _Inert:
    """Stands in for NumPy's array and dtype, whose own constructors trust their arguments."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: tuple) -> None:
        self.state = state

    def array(self) -> np.ndarray:
        _, shape, dtype, by_column, content = self.state
        if _text(dtype.arguments[0]) != "u1":
            raise ValueError("not bytes")
        return np.frombuffer(content, np.uint8).reshape(shape, order="F" if by_column else "C")


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if module.partition(".")[0] != "numpy" or name not in ("_reconstruct", "ndarray", "dtype"):
            raise pickle.UnpicklingError(f"{module}.{name} is code")
        return _Inert


def _text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value


def read_pickle(path: Path) -> dict[str, Any]:
    """A pickled dictionary of lists and uint8 arrays. Nothing that it names is imported or run."""
    with reading(path, "a pickle of plain data"), path.open("rb") as file:
        record = {}
        for key, value in _DataOnly(file, encoding="bytes").load().items():
            if isinstance(value, list):
                value = [_text(item) for item in value]
            record[_text(key)] = value.array() if isinstance(value, _Inert) else value
        return record


def read_idx(path: Path, dimensions: int) -> np.ndarray:
    """Bytes 0, 0, 8 and the number of dimensions; each side as a big-endian uint32; the values."""
    with reading(path, "an IDX file of bytes"):
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        shape = np.frombuffer(content, ">u4", dimensions, 4).tolist()
        values = np.frombuffer(content, np.uint8, offset=4 + 4 * dimensions)
        if content[:4] != bytes([0, 0, 8, dimensions]) or len(values) != math.prod(shape):
            raise ValueError("wrong header")
        return values.reshape(shape)


def read_list(path: Path) -> list[str]:
    """One entry a line, perhaps in quotes."""
    with reading(path, "a list"):
        lines = path.read_text("utf-8-sig").splitlines()
    return [line.strip().strip("'") for line in lines if line.strip()]
