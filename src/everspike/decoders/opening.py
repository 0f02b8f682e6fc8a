"""Open a file that should hold a sample."""

import os
import stat
from typing import BinaryIO

from everspike.decoders.kinds import expect
from everspike.errors import InputError


def open_sample(path: str | os.PathLike[str], kind: str) -> BinaryIO:
    """Open a file that should hold a sample of `kind`, or say why it cannot hold one."""
    expect(path, kind)
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path costs more than the call)
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"{path}: is a folder, not a file")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: is not a regular file")
        if status.st_size == 0:
            raise InputError(f"{path}: the file is empty")
        return open(path, "rb")  # noqa: PTH123
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
