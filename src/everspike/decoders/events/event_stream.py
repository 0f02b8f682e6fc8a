"""The Event Stream format (.es), decoded by the faery library."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from everspike.decoders.events.binary import bytes_left
from everspike.decoders.events.recording import Source, library_errors, pack
from everspike.errors import InputError, require

MAGIC = b"Event Stream"
_EVENT_BYTES = 5
_TIME_BYTES = b"\xfc\xfd\xfe\xff"


def open_event_stream(file: BinaryIO, path: Path) -> Source:
    es = require("faery", "events").es
    with library_errors():
        decoder = es.Decoder(path, 0)
    if decoder.event_type not in ("dvs", "atis"):
        raise InputError(f"holds {decoder.event_type} events, not those of an event camera")
    most = bytes_left(file) // _EVENT_BYTES
    return Source(_decode(decoder, file), decoder.dimensions, most=most)


def _decode(decoder: Any, file: BinaryIO) -> Iterator[np.ndarray]:
    height, last = decoder.dimensions[1], b""
    with library_errors(), decoder:
        for events in filter(len, decoder):
            last = struct.pack("<HH", events["x"][-1], events["y"][-1])
            if decoder.event_type == "atis":
                events = events[~events["exposure"]]
            on = events["polarity" if decoder.event_type == "atis" else "on"]
            # Rows count from the bottom. Like faery's own tools, turn them over.
            yield pack(events["t"], events["x"], height - 1 - events["y"].astype(np.int32), on)
    # The library drops half an event without a word, so the file must end with the last one.
    file.seek(max(0, file.seek(0, io.SEEK_END) - (1 << 20)))
    if not file.read().rstrip(_TIME_BYTES).endswith(last):
        raise InputError("is cut short inside a record")
