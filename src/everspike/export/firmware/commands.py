"""Samples as the commands that example/main.c takes on its serial port."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from everspike.decoders.events.reading import gather, open_events
from everspike.errors import InputError
from everspike.inputs import EventFormat, Format, Sample, SoundFormat
from everspike.inputs.sound.recording import Recording

EVENT = np.dtype([("time", "<u4"), ("x", "<u2"), ("y", "<u2"), ("on", "u1")], align=True)


def values(form: Format, sample: Sample) -> np.ndarray:
    """As `everspike_value`s: what the device's sensor would give."""
    if isinstance(form, SoundFormat):
        return _as_int16(Recording.of(sample, form.rate).whole())
    if isinstance(form, EventFormat):
        with open_events(sample, form.sensor) as source:
            events = gather(source)
        found = np.zeros(len(events), EVENT)
        for name, field in zip(EVENT.names or (), "txyp", strict=True):
            found[name] = events[field]
        return found
    return replace(form, invert=False).prepare(sample).ravel()


def _as_int16(samples: np.ndarray) -> np.ndarray:
    return np.rint(samples * 32768).clip(-32768, 32767).astype("<i2")


def command(verb: str, given: np.ndarray, name: str = "") -> bytes:
    if not name.isprintable():
        raise InputError(f"{name!a}: a name on the serial port cannot hold control characters")
    return f"{verb} {len(given)} {name}".rstrip().encode() + b"\n" + given.tobytes()


def teaching(form: Format, name: str, samples: Iterable[Sample]) -> Iterator[bytes]:
    """Each example of a class, and then a save."""
    for sample in samples:
        if isinstance(form, SoundFormat):
            yield from (command("learn", _as_int16(take), name) for take in form.takes(sample))
        else:
            yield command("learn", values(form, sample), name)
    yield b"save\n"
