"""Sound as it happens: from a microphone, or from a pipe."""

import logging
import wave
from collections.abc import Iterator
from io import BufferedReader

import numpy as np

from everspike.decoders.sound import Chunk
from everspike.errors import InputError, MissingExtraError, require

log = logging.getLogger("everspike")

_READS_PER_SECOND = 50
_MUTE_SECONDS = 3
_ENCODED = (b"fLaC", b"OggS", b"FORM", b".snd", b"caff", b"RF64", b"\x1a\x45\xdf\xa3", b"ID3")


def microphone(device: int | str | None, rate: int) -> Iterator[Chunk]:
    """Endless mono chunks, at `rate` if the device offers it. `device` is a number or a name."""
    try:
        sounddevice = require("sounddevice", "listen")
    except OSError as error:
        raise MissingExtraError(f"{error}: install it, as libportaudio2 on Debian") from error
    try:
        usual = sounddevice.query_devices(device, "input")["default_samplerate"]
        try:
            sounddevice.check_input_settings(device, 1, "float32", samplerate=rate)
        except sounddevice.PortAudioError:
            rate = round(usual)
        with sounddevice.InputStream(rate, device=device, channels=1, dtype="float32") as stream:
            log.info("Listening to the microphone.")
            mute = 0.0
            while True:
                samples, overflowed = stream.read(rate // _READS_PER_SECOND)
                if overflowed:
                    log.warning("some sound was lost: the processor did not keep up")
                mute += np.inf if samples.any() else 1
                if mute == _MUTE_SECONDS * _READS_PER_SECOND:
                    log.warning("the microphone gives only zeros: is it muted, or not permitted?")
                yield samples, rate
    except (sounddevice.PortAudioError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"the microphone cannot be read ({cause}): python -m sounddevice lists the devices"
        ) from error


def piped(pipe: BufferedReader, rate: int, channels: int) -> Iterator[Chunk]:
    """16-bit little-endian samples, as soon as they arrive. A WAV header overrides the layout."""
    head = pipe.peek(4)
    if not head:
        raise InputError("no sound arrived on standard input")
    if head.startswith(b"RIFF"):
        rate, channels = _wav_layout(pipe)
    elif head.startswith(_ENCODED) or head[4:8] == b"ftyp":
        raise InputError("standard input holds a sound file, not raw samples: use predict on it")
    held = b""
    while data := pipe.read1(1 << 16):
        held += data
        count = len(held) // (2 * channels) * channels
        yield np.frombuffer(held, "<i2", count).reshape(-1, channels), rate
        held = held[2 * count :]


def _wav_layout(pipe: BufferedReader) -> tuple[int, int]:
    """Read up to the samples. A recorder cannot know their number, so that is ignored."""
    try:
        with wave.open(pipe) as header:
            if header.getsampwidth() == 2:
                return header.getframerate(), header.getnchannels()
    except (wave.Error, EOFError, RuntimeError):
        pass
    raise InputError("the WAV on standard input is not plain 16-bit sound: record it as S16_LE")
