"""A model file's bytes: safetensors with a version and a checksum."""

import hashlib
import io
import json
import stat
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors
import safetensors.numpy

from everspike.errors import ModelError

FORMAT_VERSION = 5
MAX_BYTES = 1 << 30
MAX_HEADER_BYTES = 100_000_000
"""The limit of safetensors."""
_KEY = "everspike"
_BLANK = b"0" * 64

Arrays = dict[str, np.ndarray]


def pack(description: dict[str, Any], arrays: Arrays) -> bytes:
    """The checksum is the SHA-256 of the whole file with the checksum itself written as zeros."""
    if sum(array.nbytes for array in arrays.values()) > MAX_BYTES - MAX_HEADER_BYTES:
        raise ModelError(f"the model would pass the limit of {MAX_BYTES >> 20:,} MiB")
    metadata = {"checksum": _BLANK.decode(), "format_version": FORMAT_VERSION, **description}
    data = safetensors.numpy.save(
        {name: np.ascontiguousarray(array) for name, array in arrays.items()},
        {_KEY: json.dumps(metadata, separators=(",", ":"))},
    )
    return data.replace(_BLANK, hashlib.sha256(data).hexdigest().encode(), 1)


def describe(file: BinaryIO) -> dict[str, Any]:
    """The description, from the header alone, so that another kind of file is refused unread."""
    try:
        length = int.from_bytes(file.read(8), "little")
        header = file.read(length) if length <= MAX_HEADER_BYTES else b""
        metadata = json.loads(json.loads(header)["__metadata__"][_KEY])
        version, whole = metadata["format_version"], metadata["checksum"].isascii()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        version, whole = 0, False
    if not (whole and type(version) is int and version > 0):
        raise ModelError("not an Everspike model, or a damaged one")
    # The version comes before the checksum, which a later format may compute differently.
    if version > FORMAT_VERSION:
        raise ModelError(
            f"model format {version} is newer than this release reads ({FORMAT_VERSION}): "
            "upgrade Everspike"
        )
    return metadata


def checksum(data: bytes) -> str:
    return describe(io.BytesIO(data))["checksum"]


def unpack(data: bytes) -> tuple[dict[str, Any], Arrays]:
    metadata = describe(io.BytesIO(data))
    stated = metadata["checksum"].encode()
    start, view = max(data.find(stated), 0), memoryview(data)
    found = hashlib.sha256(view[:start])
    found.update(_BLANK)
    found.update(view[start + len(_BLANK) :])
    if found.hexdigest().encode() != stated:
        raise ModelError("the model is damaged: its checksum does not match")
    try:
        return metadata, safetensors.numpy.load(data)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise ModelError(f"the model is damaged: {error}") from None


def read(path: Path) -> tuple[dict[str, Any], Arrays]:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ModelError("not a model file")
    if status.st_size > MAX_BYTES:
        raise ModelError(f"larger than the limit of {MAX_BYTES >> 20:,} MiB for a model")
    with path.open("rb") as file:
        describe(file)
        file.seek(0)
        return unpack(file.read())


def within(arrays: Arrays, prefix: str) -> Arrays:
    """The arrays whose names start with `prefix` and a slash, without those."""
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}
