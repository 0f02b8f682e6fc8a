"""What the image and sound formats share: opening a file, checking a field, choosing samples."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, TypeVar

from everspike.errors import InputError, ModelError
from everspike.inputs.kinds import expect

FIT_SAMPLES = 200

T = TypeVar("T")


def open_sample(path: str | os.PathLike[str], kind: str) -> BinaryIO:
    """Open a file that should hold a sample of `kind`, or say why it cannot hold one."""
    expect(path, kind)
    try:
        status = Path(path).stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"{path}: is a folder, not a file")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: is not a regular file")
        if status.st_size == 0:
            raise InputError(f"{path}: the file is empty")
        return Path(path).open("rb")
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


def check_integer(name: str, value: object, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise ModelError(f"{name} must be a whole number from {low} to {high}, not {value!r:.40}")


def check_flag(name: str, value: object) -> None:
    if type(value) is not bool:
        raise ModelError(f"{name} must be true or false, not {value!r:.40}")


def spread(samples: Sequence[T]) -> list[T]:
    """Pick at most FIT_SAMPLES samples, evenly spaced so that they span the classes."""
    count = min(len(samples), FIT_SAMPLES)
    if count == 0:
        raise InputError("there are no samples to train on")
    return [samples[index * len(samples) // count] for index in range(count)]
