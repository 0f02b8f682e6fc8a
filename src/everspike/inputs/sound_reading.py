"""Sound files and arrays to mono blocks at one sample rate."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from everspike.decoders.opening import open_sample
from everspike.errors import InputError, require

MIN_RATE = 1_000
MAX_RATE = 768_000
MAX_CHANNELS = 64

Chunk = tuple[np.ndarray, int]

_READ_VALUES = 1 << 17
_BLOCKS_PER_SECOND = 20
# libsndfile opens most cut files without complaint, and says so only in its log.
_WRONG_SIZE = re.compile(r"^\s*(?:data|SSND|Data Size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_LOST_END = re.compile(r"end-of-stream bit\.\s+Ogg ?: Junk after|does not match value from 'ds64'")
# Recorders that write to a pipe cannot know the length, and declare about 2 or 4 GiB.
_UNKNOWN_SIZE = 0x7F00_0000


@contextmanager
def open_sound(path: str | os.PathLike[str]) -> Iterator[Any]:
    """Open a `soundfile.SoundFile` whose header is plausible and whose failures name the file."""
    with open_sample(path, "sound") as file:
        soundfile = require("soundfile", "sound")
        try:
            with soundfile.SoundFile(file.fileno(), closefd=False) as sound:
                _check_layout(path, sound.samplerate, sound.channels)
                _check_whole(path, sound.extra_info)
                if sound.frames == 0:
                    raise InputError(f"{path}: the recording is empty")
                # Otherwise soundfile seeks after every read, which garbles the next MP3 frames.
                sound.seekable = lambda: False
                yield sound
        except soundfile.LibsndfileError as error:
            cause = " ".join(error.error_string.split()).rstrip(".")
            raise InputError(f"{path}: is not a readable sound, or is damaged ({cause})") from error


def _check_whole(path: object, log: str) -> None:
    size = _WRONG_SIZE.search(log)
    if size and int(size[2]) + 1 < int(size[1]) < _UNKNOWN_SIZE:
        raise InputError(f"{path}: is cut short: {size[2]} of {size[1]} bytes of sound")
    if _LOST_END.search(log):
        raise InputError(f"{path}: is cut short")


def read_chunks(sound: Any, path: str | os.PathLike[str]) -> Iterator[Chunk]:
    """Read an open file to its end, as mono float32."""
    count = 0
    while len(block := sound.read(_READ_VALUES // sound.channels, dtype="float32")):
        count += len(block)
        yield to_mono(block, path), sound.samplerate
    if count == 0 or (count < sound.frames and (sound.format != "MP3" or _states_length(path))):
        raise InputError(f"{path}: is cut short after {count / sound.samplerate:.2f} s")


def _states_length(mp3: str | os.PathLike[str]) -> bool:
    """Whether an MP3 has a Xing or Info frame. Without one, its length is only an estimate."""
    with open_sample(mp3, "sound") as file:
        head = file.read(10)
        if head.startswith(b"ID3"):
            file.seek(10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1])))
        return re.search(b"Xing|Info", file.read(64)) is not None


def check_pair(pair: object, name: str) -> Chunk:
    """Return `pair` as (samples, rate), refusing whatever would need a guess."""
    if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[0], np.ndarray)):
        raise InputError(
            f"{type(pair).__name__}: this model takes sounds: a path or a (samples, rate) pair"
        )
    samples, rate = pair
    if not isinstance(rate, int | float | np.integer | np.floating) or rate % 1 != 0:
        raise InputError(f"{name}: the sample rate must be a whole number, not {rate!r:.40}")
    if samples.dtype.kind != "f" and samples.dtype not in (np.int16, np.int32):
        raise InputError(f"{name}: samples must be float, int16 or int32, not {samples.dtype}")
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and samples.shape[1] > MAX_CHANNELS):
        raise InputError(f"{name}: samples must be (time,) or (time, channels): {samples.shape}")
    _check_layout(name, int(rate), samples.shape[1] if samples.ndim == 2 else 1)
    return samples, int(rate)


def _check_layout(name: object, rate: int, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"{name}: a rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"{name}: has {channels} channels; 1 to {MAX_CHANNELS} can be read")


def to_mono(samples: np.ndarray, name: object) -> np.ndarray:
    """Average the channels into float32, with integers scaled to [-1, 1)."""
    if samples.dtype.kind == "i":
        samples = samples / -float(np.iinfo(samples.dtype).min)
    elif not float(np.abs(samples).max(initial=0)) <= 2**31:
        raise InputError(f"{name}: has samples that are NaN, infinite or out of range")
    mono = samples.mean(axis=1, dtype=np.float64) if samples.ndim == 2 else samples
    return mono.astype(np.float32)


def even_blocks(chunks: Iterable[object], name: str) -> Iterator[Chunk]:
    """Recut chunks into mono blocks of 50 ms, so that nothing later can depend on their sizes."""
    block, filled, first_rate = np.empty(0, np.float32), 0, 0
    for chunk in chunks:
        samples, rate = check_pair(chunk, name)
        if not first_rate:
            block, first_rate = np.empty(rate // _BLOCKS_PER_SECOND, np.float32), rate
        if rate != first_rate:
            raise InputError(f"{name}: the sample rate changed from {first_rate} to {rate} Hz")
        while len(samples):
            count = min(len(samples), len(block) - filled)
            block[filled : filled + count] = to_mono(samples[:count], name)
            samples, filled = samples[count:], filled + count
            if filled == len(block):
                yield block.copy(), rate
                filled = 0
    if filled:
        yield block[:filled], first_rate


def resample(chunks: Iterable[Chunk], target: int) -> Iterator[np.ndarray]:
    """Bring consecutive mono float32 chunks of one rate to the `target` rate."""
    resampler = None
    for samples, rate in chunks:
        if resampler is None and rate != target:
            resampler = require("soxr", "sound").ResampleStream(rate, target, 1)
        yield samples if resampler is None else resampler.resample_chunk(samples)
    if resampler is not None:
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
