"""Recordings and live sound to the log-mel pictures that a network takes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from everspike.errors import InputError
from everspike.inputs import sound_features as features
from everspike.inputs import sound_reading as reading
from everspike.inputs import sound_segments
from everspike.inputs.fields import check_flag, check_integer, spread
from everspike.inputs.front_end import StreamingFrontEnd
from everspike.inputs.segment import Segment

RATE = 16_000
MAX_SECONDS = 600
"""The longest recording that is read whole. Streams have no limit."""
MAX_CLIP_SECONDS = 5
LONG_CLIPS = 4


@dataclass(frozen=True)
class SoundFormat(StreamingFrontEnd):
    """How a model hears sound."""

    kind: ClassVar[str] = "sound"

    bands: int = 32
    width: int = 48
    """Time frames, spread evenly over the clip."""
    length: int = RATE
    """Samples in a clip."""
    window: int = 640
    """Samples in a time frame."""
    rate: int = RATE
    low_hz: int = 60
    high_hz: int = 7_200
    range_db: int = 50
    """How far below the loudest cell the picture reaches 0."""
    continuous: bool = False
    """The training clips have no quiet part, so a steady sound is a sample and not a pause."""

    def __post_init__(self) -> None:
        check_integer("sound bands", self.bands, 1, 128)
        check_integer("sound width", self.width, 1, 256)
        check_integer("sound rate", self.rate, 8_000, 48_000)
        check_integer("sound length", self.length, self.rate // 10, self.rate * MAX_CLIP_SECONDS)
        check_integer("sound window", self.window, 64, min(self.length, 4096))
        check_integer("sound high_hz", self.high_hz, 1_000, self.rate // 2)
        check_integer("sound low_hz", self.low_hz, 0, self.high_hz // 2)
        check_integer("sound range_db", self.range_db, 10, 120)
        check_flag("sound continuous", self.continuous)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return 1, self.bands, self.width, 1

    @classmethod
    def fit(cls, paths: Sequence[object], size: int | None = None) -> Self:
        """Choose the fields from training samples. `size` is the number of mel bands."""
        lengths, unbroken = [], []
        for sample in spread(paths):
            samples = _read(sample, RATE)
            lengths.append(len(samples))
            unbroken.append(_has_no_quiet_part(samples[: 2 * MAX_CLIP_SECONDS * RATE]))
        length = int(np.clip(np.percentile(lengths, 90), RATE // 4, MAX_CLIP_SECONDS * RATE))
        width = 16 * min(max(round(3 * length / RATE), 1), 8)
        return cls(
            bands=cls.bands if size is None else size,
            width=width,
            length=length,
            window=max(cls.window, length // width // 64 * 128),
            continuous=bool(np.mean(unbroken) >= 0.3),
        )

    def prepare(self, sample: object) -> np.ndarray:
        """Turn a path or a (samples, rate) pair into a uint8 array of `shape`."""
        samples = _read(sample, self.rate)
        start = features.loudest_start(samples, self.length, self.rate)
        if self.continuous:
            return self._picture(samples[start : start + self.length])
        start = features.centred_start(samples, start, self.length, self.rate)
        return self._picture(features.excerpt(samples, start, self.length))

    def segments(self, chunks: Iterable[reading.Chunk]) -> Iterator[Segment]:
        """Yield each word in a stream of (samples, rate) chunks, soon after it ends."""
        blocks = reading.resample(reading.even_blocks(chunks, "stream"), self.rate)
        if self.continuous:
            stretches = sound_segments.tiles(blocks, self.length)
        else:
            stretches = sound_segments.words(blocks, self.length, self.rate)
        for start, end, samples in stretches:
            yield Segment(start / self.rate, end / self.rate, self._picture(samples))

    def chunks(self, path: str | os.PathLike[str]) -> Iterator[reading.Chunk]:
        """Read a file of any length as mono (samples, rate) chunks."""
        with reading.open_sound(path) as sound:
            yield from reading.read_chunks(sound, path)

    def is_long(self, path: str | os.PathLike[str]) -> bool:
        """Whether the file calls for timed labels rather than a single one."""
        with reading.open_sound(path) as sound:
            return sound.frames * self.rate > LONG_CLIPS * self.length * sound.samplerate

    def _picture(self, samples: np.ndarray) -> np.ndarray:
        # Only a continuous sound can arrive shorter than a clip; it is continued by mirroring.
        clip = np.pad(samples - samples.mean(), (0, self.length - len(samples)), "symmetric")
        filters = features.mel_filters(
            self.bands, self.window, self.rate, self.low_hz, self.high_hz
        )
        picture = features.log_mel(clip, filters, self.window, self.width, self.range_db)
        return picture.reshape(self.shape)


def _read(sample: object, target: int) -> np.ndarray:
    """Return a whole recording as mono float32 at the `target` rate."""
    if isinstance(sample, str | os.PathLike):
        with reading.open_sound(sample) as sound:
            _check_duration(sample, sound.frames / sound.samplerate)
            return _join(reading.read_chunks(sound, sample), target, sample)
    samples, rate = reading.check_pair(sample, "array")
    _check_duration("array", len(samples) / rate)
    return _join(reading.even_blocks([(samples, rate)], "array"), target, "array")


def _check_duration(name: object, seconds: float) -> None:
    if seconds == 0:
        raise InputError(f"{name}: the recording is empty")
    if seconds < 0.01:
        raise InputError(f"{name}: the recording is shorter than 10 ms")
    if seconds > MAX_SECONDS:
        raise InputError(f"{name}: lasts {seconds:.0f} s; one sample may last {MAX_SECONDS} s")


def _join(chunks: Iterable[reading.Chunk], target: int, name: object) -> np.ndarray:
    extremes: list[float] = []

    def watched() -> Iterator[reading.Chunk]:
        # Silence is judged before resampling, which makes a constant offset ring at both ends.
        for samples, rate in chunks:
            extremes.extend((samples.min(), samples.max()))
            yield samples, rate

    samples = np.concatenate(list(reading.resample(watched(), target)))
    if features.is_silent(np.array(extremes)):
        raise InputError(f"{name}: the recording is silent")
    return samples


def _has_no_quiet_part(samples: np.ndarray) -> bool:
    if len(samples) < RATE // 10:
        return False
    levels = features.levels(samples, RATE)
    return bool(levels.max() - np.percentile(levels, 10) < 12)
