"""Chunks of any type, channels and rate to mono float32 blocks at one rate."""

from collections.abc import Iterable, Iterator

import numpy as np

from everspike.decoders.sound import Chunk
from everspike.errors import InputError, require

MIN_RATE = 1_000
MAX_RATE = 768_000
MAX_CHANNELS = 64

_BLOCK_VALUES = 1 << 17
_UNITS = {size: np.array(0.5 ** (8 * size - 1), np.float32) for size in (2, 4)}
"""Of integer samples, by their bytes. NumPy multiplies by an array sooner than by a number."""
_MIXES_PER_SECOND = 50
_OPPOSED = -0.5  # Channels that correlate less than this are wired against each other.


def check_pair(pair: object, name: object) -> Chunk:
    """Return `pair` as (samples, rate), refusing whatever would need a guess."""
    if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[0], np.ndarray)):
        raise InputError(
            f"{type(pair).__name__}: this model takes sounds: a path or a (samples, rate) pair"
        )
    samples, rate = pair
    if not isinstance(rate, int | float | np.integer | np.floating) or rate % 1 != 0:
        raise InputError(f"{name}: the sample rate must be a whole number, not {rate!r:.40}")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"{name}: a rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE}")
    if samples.dtype.kind != "f" and samples.dtype not in (np.int16, np.int32):
        raise InputError(f"{name}: samples must be float, int16 or int32, not {samples.dtype}")
    if samples.ndim not in (1, 2) or (
        samples.ndim == 2 and not 0 < samples.shape[1] <= MAX_CHANNELS
    ):
        raise InputError(
            f"{name}: samples must be (time,) or (time, channels), with 1 to {MAX_CHANNELS} "
            f"channels: {samples.shape}"
        )
    return samples, int(rate)


def mono(chunks: Iterable[object], name: object) -> Iterator[Chunk]:
    """Check chunks and mix their channels. The samples do not depend on the chunks' sizes."""
    mixer = None
    for samples, rate in _scaled(chunks, name):
        channels = samples.size // len(samples)
        mixer = mixer or _Mixer(channels, rate)
        if rate != mixer.rate:
            raise InputError(f"{name}: the sample rate changed from {mixer.rate} to {rate} Hz")
        if channels != mixer.channels:
            raise InputError(f"{name}: the channels changed from {mixer.channels} to {channels}")
        if len(block := samples.ravel() if channels == 1 else mixer.mix(samples)):
            yield block, rate
    if mixer and len(block := mixer.rest()):
        yield block, mixer.rate


def _scaled(chunks: Iterable[object], name: object) -> Iterator[Chunk]:
    """As float32 in blocks of bounded size, with integers scaled to [-1, 1)."""
    # No converter is so quiet that its int32 samples fit 16 bits for a second.
    faint, loud = 0.0, False
    for chunk in chunks:
        samples, rate = check_pair(chunk, name)
        most = _BLOCK_VALUES // (samples.shape[1] if samples.ndim == 2 else 1)
        for start in range(0, len(samples), most):
            part = samples[start : start + most]
            if part.dtype == np.int32 and not loud:
                loud = part.max() >= 2**15 or part.min() < -(2**15)
                faint += 0 if loud else np.count_nonzero(part & 0xFF) * len(part) / part.size / rate
                _check_int32(name, faint > 1 and not loud)
            if part.dtype.kind == "i":
                yield part.astype(np.float32) * _UNITS[part.itemsize], rate
            elif not float(np.abs(part).max()) <= 2**31:
                raise InputError(f"{name}: has samples that are NaN, infinite or out of range")
            else:
                yield part.astype(np.float32), rate
    _check_int32(name, faint > 0 and not loud)


def _check_int32(name: object, holds_int16: bool) -> None:
    if holds_int16:
        raise InputError(
            f"{name}: these int32 samples all fit 16 bits, but int32 has a full scale of 2**31: "
            "pass them as int16"
        )


class _Mixer:
    """Averages channels, after turning over those that have so far opposed the loudest one.

    It decides every 20 ms of the stream, wherever the chunks end.
    """

    def __init__(self, channels: int, rate: int) -> None:
        self.channels, self.rate = channels, rate
        self._held = np.empty((0, channels), np.float32)
        self._covariance = np.zeros((1, channels, channels))

    def mix(self, samples: np.ndarray) -> np.ndarray:
        samples, size = np.concatenate([self._held, samples]), self.rate // _MIXES_PER_SECOND
        whole = len(samples) // size * size
        self._held = samples[whole:]
        return self._mixed(samples[:whole].reshape(-1, size, self.channels))

    def rest(self) -> np.ndarray:
        return self._mixed(self._held[None])

    def _mixed(self, pieces: np.ndarray) -> np.ndarray:
        if not pieces.size:
            return np.empty(0, np.float32)
        pieces = pieces.transpose(0, 2, 1).astype(float, order="C")
        moving = pieces - pieces.mean(axis=2, keepdims=True)
        added = moving @ moving.transpose(0, 2, 1)
        covariance = np.concatenate([self._covariance, added]).cumsum(axis=0)[1:]
        self._covariance = covariance[-1:]
        power = covariance.diagonal(axis1=1, axis2=2)
        with_loudest = covariance[np.arange(len(pieces)), power.argmax(axis=1)]
        opposed = with_loudest < _OPPOSED * np.sqrt(power * power.max(axis=1, keepdims=True))
        # The first channel keeps its sign, or the mix would turn over when another gets louder.
        signs = np.where(opposed == opposed[:, :1], 1, -1) / self.channels
        return (signs[:, :, None] * pieces).sum(axis=1).astype(np.float32).ravel()


def resample(chunks: Iterable[Chunk], target: int) -> Iterator[np.ndarray]:
    """Bring consecutive mono float32 chunks of one rate to the `target` rate."""
    resampler = None
    for samples, rate in chunks:
        if resampler is None and rate != target:
            resampler = require("soxr", "sound").ResampleStream(rate, target, 1)
        yield samples if resampler is None else resampler.resample_chunk(samples)
    if resampler is not None:
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
