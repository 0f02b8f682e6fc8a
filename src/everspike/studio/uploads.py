"""The parts of a request as samples.

A part is a file, or what a sensor gave: `sensor/pixels; width=W` holds RGBA bytes, and
`sensor/sound; rate=R` float32 samples.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from flask import request
from werkzeug.datastructures import FileStorage

from everspike.decoders.kinds import suffix_of
from everspike.errors import InputError
from everspike.inputs import Sample
from everspike.studio import wording


def _pixels(part: FileStorage) -> Sample:
    width = int(part.mimetype_params["width"])
    return np.frombuffer(part.read(), np.uint8).reshape(-1, width, 4)[..., :3]


def _sound(part: FileStorage) -> Sample:
    return np.frombuffer(part.read(), "<f4"), int(part.mimetype_params["rate"])


_SENSED = {"sensor/pixels": _pixels, "sensor/sound": _sound}


def _sensed(part: FileStorage) -> Sample:
    try:
        return _SENSED[part.mimetype](part)
    except (KeyError, ValueError):
        raise InputError("what the sensor sent is malformed") from None


def _stored(part: FileStorage, stem: Path) -> Path:
    """Decoders take paths, and choose by the suffix. Nothing else of the name reaches the disk."""
    suffix = suffix_of(part.filename or "")
    path = stem.with_suffix(suffix if re.fullmatch(r"\.[a-z0-9]{1,10}", suffix) else ".upload")
    part.save(path)
    wording.call(str(path), part.filename or "the file")
    return path


@contextmanager
def samples() -> Iterator[list[Sample]]:
    """Files lie in a private folder until the block ends."""
    with ExitStack() as stack:
        found, folder = [], None
        for part in request.files.getlist("sample"):
            if part.mimetype in _SENSED:
                found.append(_sensed(part))
                continue
            folder = folder or stack.enter_context(TemporaryDirectory(prefix="everspike-"))
            found.append(_stored(part, Path(folder, str(len(found)))))
        yield found


@contextmanager
def sample() -> Iterator[Sample]:
    with samples() as found:
        if len(found) != 1:
            raise InputError("give one sample")
        yield found[0]
