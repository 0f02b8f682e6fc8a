"""A model file's bytes: safetensors with a version and a checksum, replaced whole or not at all."""

import hashlib
import json
import stat
import struct
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from everspike.errors import ModelError

FORMAT_VERSION = 2
MAX_BYTES = 1 << 30
_KEY = "everspike"
_BLANK = b"0" * 64


def pack(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    """The checksum is the SHA-256 of the whole file with the checksum itself written as zeros."""
    metadata = {"checksum": _BLANK.decode(), "format_version": FORMAT_VERSION, **description}
    data = safetensors.numpy.save(
        {name: np.ascontiguousarray(array) for name, array in arrays.items()},
        {_KEY: json.dumps(metadata, separators=(",", ":"))},
    )
    if len(data) > MAX_BYTES:
        raise ModelError(f"the model would pass the limit of {MAX_BYTES >> 20:,} MiB")
    return data.replace(_BLANK, hashlib.sha256(data).hexdigest().encode(), 1)


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        (length,) = struct.unpack_from("<Q", data)
        metadata = json.loads(json.loads(data[8 : 8 + length])["__metadata__"][_KEY])
        checksum, version = metadata["checksum"].encode(), metadata["format_version"]
        newer = version > FORMAT_VERSION
    except (struct.error, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ModelError("not an Everspike model, or a damaged one") from None
    # The version comes first: a later format may compute its checksum differently.
    if newer:
        raise ModelError(
            f"model format {version} is newer than this release reads ({FORMAT_VERSION}): "
            "upgrade Everspike"
        )
    if hashlib.sha256(data.replace(checksum, _BLANK, 1)).hexdigest().encode() != checksum:
        raise ModelError("the model is damaged: its checksum does not match")
    try:
        return metadata, safetensors.numpy.load(data)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise ModelError(f"the model is damaged: {error}") from None


def read(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ModelError("not a model file")
    if status.st_size > MAX_BYTES:
        raise ModelError(f"larger than the limit of {MAX_BYTES >> 20:,} MiB for a model")
    return path.read_bytes()
