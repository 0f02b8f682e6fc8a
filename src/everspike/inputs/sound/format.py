"""How a model hears sound."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from everspike.answers import Detection, Prediction
from everspike.decoders.sound import Chunk, read_sound
from everspike.errors import InputError, ModelError
from everspike.inputs.fields import check_flag, check_integer, spread
from everspike.inputs.front_end import Classify, Sample, StreamingFrontEnd
from everspike.inputs.segment import Segment
from everspike.inputs.sound import _core, centring, listening, pauses
from everspike.inputs.sound.loudness import is_steady
from everspike.inputs.sound.recording import MAX_SECONDS, Recording
from everspike.inputs.sound.samples import mono
from everspike.inputs.sound.tables import LULL, Tables, make_tables

RATE = 16_000
MAX_CLIP_SECONDS = 5
LONG_CLIPS = 4
VIEWS = 3
LOUD_NOISE_DB = 26
"""Below a picture's loudest cell. White noise lies there when a clip is about 4 dB above it."""


@dataclass(frozen=True)
class SoundFormat(StreamingFrontEnd):
    """Turns recordings and live sound into the log-mel pictures that a network takes."""

    kind: ClassVar[str] = "sound"

    bands: int = 32
    width: int = 48
    """Time frames."""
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
    hop: int = 0
    """Samples between frames. With 0 they are spread over the clip, and a stream needs pauses."""
    tail: int = 0
    """The fewest frames that follow a word's end."""
    step: int = 5
    """Frames between the windows of a stream."""
    centre: int = 0
    """The fewest that follow its middle. If this and `tail` are 0, it lies in the clip's middle."""
    varied: bool = False
    """Whether an example is taught in three views. That takes three passes, and would be unfair to
    base classes, which have none."""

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
        check_flag("sound varied", self.varied)
        check_integer("sound hop", self.hop, 0, 0 if self.continuous else self.window)
        check_integer("sound tail", self.tail, 0, self.width // 2 if self.hop else 0)
        check_integer("sound centre", self.centre, 0, self.width // 2 if self.hop else 0)
        check_integer("sound step", self.step, 1, 256)
        if self.window % 8:
            raise ModelError(f"sound window must be a multiple of 8, not {self.window}")
        if self.hop and self.length != self.window + (self.width - 1) * self.hop:
            raise ModelError("sound length must be window + (width - 1) * hop")

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return 1, self.bands, self.width, 1

    @property
    def sensors(self) -> tuple[str, ...]:
        return ("microphone",)

    @property
    def tables(self) -> Tables:
        """The constants of the front end in C."""
        return _packed(self)[0]

    @property
    def core(self) -> Any:
        return _packed(self)[1]

    @classmethod
    def fit(cls, paths: Sequence[object], size: int | None = None) -> Self:
        """Choose the fields from training samples. `size` is the number of mel bands."""
        wholes, lengths, steady = [], [], []
        for sample in spread(paths):
            samples = Recording.of(sample, RATE).whole()
            wholes.append(len(samples))
            lengths.append(_take_length(samples))
            steady.append(is_steady(samples[: 2 * MAX_CLIP_SECONDS * RATE], RATE))
        continuous = bool(np.mean(steady) >= 0.3)
        length = int(np.percentile(wholes if continuous else lengths, 90))
        length = min(max(length, RATE // 4), MAX_CLIP_SECONDS * RATE)
        width = 16 * min(max(round(3 * length / RATE), 1), 8)
        window = max(cls.window, length // width // 64 * 128)
        form = cls(
            cls.bands if size is None else size, width, length, window, continuous=continuous
        )
        if continuous:
            return form
        hop = (length - window) // (width - 1)
        step = round(RATE / 10 / hop)
        return replace(form, length=window + (width - 1) * hop, hop=hop, step=step)

    def prepare(self, sample: Sample) -> np.ndarray:
        """Turn a path or a (samples, rate) pair into a uint8 array of `shape`."""
        return self._placed(Recording.of(sample, self.rate).whole())

    def examples(self, sample: Sample) -> Iterator[np.ndarray]:
        return map(self._placed, self.takes(sample))

    def views(self, frames: np.ndarray) -> list[np.ndarray]:
        """A word without its steady noise: if `varied`, earlier, later and under a hiss."""
        pictures = self.cleaned(frames)[0][None]
        if self.varied:
            _core.views(self.core, pictures := pictures.repeat(VIEWS, 0))
        return [*pictures]

    @property
    def flattery(self) -> float:
        """The mean of the views is less noisy. Measured on validation speakers."""
        return 1.05 if self.varied else 1

    def cleaned(self, frames: np.ndarray) -> tuple[np.ndarray, int]:
        """Without steady noise, and the decibels by which that lay below the loudest cell, or 0."""
        picture = frames.copy()
        return picture, 0 if self.continuous else _core.clean(self.core, picture)

    def doubt(self, frames: np.ndarray) -> str | None:
        if 0 < self.cleaned(frames)[1] < LOUD_NOISE_DB:
            return "steady noise hides much of the sound"
        return None

    def takes(self, sample: Sample) -> Iterator[np.ndarray]:
        """The samples of each take, or of each window of a long steady sound. Never nothing."""
        recording = Recording.of(sample, self.rate)
        if not recording.lasts_over(MAX_SECONDS):
            return iter(self._parts(recording.whole()))
        parts = (stretch.samples for stretch in self._stretches(recording))
        if (first := next(parts, None)) is None:
            raise InputError(f"{recording.name}: no sound stands out in this long recording")
        return chain([first], parts)

    def answers(self, sample: Sample, classify: Classify) -> Iterator[Prediction]:
        recording = Recording.of(sample, self.rate)
        if isinstance(sample, str | os.PathLike) and self._is_long(recording):
            return self._detect(recording, classify)
        return iter(classify([self._placed(recording.whole())]))

    def detect(self, chunks: Iterable[Chunk], classify: Classify) -> Iterator[Detection]:
        return self._detect(Recording(chunks, self.rate), classify)

    def triggers(self, sample: Sample, classify: Classify) -> tuple[list[np.ndarray], float]:
        """The windows of a recording that some threshold would let through, and its seconds."""
        recording = Recording.of(sample, self.rate)
        if self.hop:
            parts = listening.candidates(self, recording.blocks(), classify)
        else:
            parts = self._segments(recording)
        return [part.frames for part in parts], recording.seconds

    def live(self, device: int | str | None) -> Iterator[Chunk]:
        from everspike.decoders.live_sound import microphone

        return microphone(device, self.rate)

    def score_recording(
        self,
        stream: Callable[[Iterable[Chunk]], Iterator[Detection]],
        classes: list[str],
        recording: str | os.PathLike[str],
        labels: str | os.PathLike[str] | None,
        skip_unknown: bool,
    ) -> dict[str, Any]:
        from everspike.inputs.sound.scoring import score_recording

        labels = Path(recording).with_suffix(".txt") if labels is None else labels
        return score_recording(stream, classes, recording, labels, skip_unknown)

    def segments(self, chunks: Iterable[Chunk]) -> Iterator[Segment]:
        """Yield each word between pauses in a stream of (samples, rate) chunks."""
        return self._segments(Recording(chunks, self.rate))

    def chunks(self, path: str | os.PathLike[str]) -> Iterator[Chunk]:
        """Read a file of any length as mono (samples, rate) chunks."""
        return mono(read_sound(path), path)

    def is_long(self, path: str | os.PathLike[str]) -> bool:
        return self._is_long(Recording.of(path, self.rate))

    def picture(self, clip: np.ndarray) -> np.ndarray:
        """The picture of exactly these `length` samples, which are mono and at `rate`."""
        picture = np.empty(self.shape, np.uint8)
        _core.spread(self.core, np.ascontiguousarray(clip, np.float32), picture)
        return picture

    def find_word(self, samples: np.ndarray) -> tuple[int, int]:
        """Where the word begins and ends among mono samples at `rate`."""
        samples, tables = np.ascontiguousarray(samples, np.float32), self.tables
        first, last = _core.clip(self.core, samples, np.empty(self.shape, np.uint8))
        lead = (tables.window - tables.hop) // 2
        start, end = first * tables.hop - lead, (last + 1) * tables.hop - lead
        return min(max(start, 0), len(samples) - 1), min(max(end, 1), len(samples))

    def _placed(self, samples: np.ndarray) -> np.ndarray:
        """The picture of the word, or of the loudest stretch, in a whole recording."""
        if self.hop:
            picture = np.empty(self.shape, np.uint8)
            _core.clip(self.core, samples, picture)
            return picture
        start = centring.loudest_start(samples, self.length, self.rate)
        if self.continuous:
            return self._filled(samples[start : start + self.length])
        start = centring.centred_start(samples, start, self.length, self.rate)
        if len(samples) > 1.1 * self.length:
            first, end = self.find_word(samples)
            if not first <= start + self.length // 2 <= end:  # Rumble has drawn the clip away.
                lull = int(LULL * self.rate)
                samples = samples[max(first - lull, 0) : end + lull]
                start = (min(first, lull) * 2 + end - first - self.length) // 2
                start = centring.centred_start(samples, start, self.length, self.rate)
        return self.picture(centring.excerpt(samples, start, self.length))

    def _filled(self, samples: np.ndarray) -> np.ndarray:
        """Only a continuous sound can arrive shorter than a clip; it is continued by mirroring."""
        missing = self.length - len(samples)
        return self.picture(np.pad(samples - samples.mean(), (0, missing), "symmetric"))

    def _parts(self, samples: np.ndarray) -> list[np.ndarray]:
        if len(samples) < 1.5 * self.length:
            return [samples]
        takes = [] if self.continuous else pauses.takes(samples, self.length, self.rate)
        if len(takes) > 1 and takes[-1].end - takes[0].start > self.length:
            return [take.samples for take in takes]
        if self.continuous or (not takes and is_steady(samples, self.rate)):
            return [tile.samples for tile in pauses.tiles([samples], self.length)] or [samples]
        return [samples]

    def _is_long(self, recording: Recording) -> bool:
        return recording.lasts_over(LONG_CLIPS * self.length / self.rate)

    def _stretches(self, recording: Recording) -> Iterator[pauses.Stretch]:
        if self.continuous:
            return pauses.tiles(recording.blocks(), self.length)
        return pauses.words(recording.blocks(), self.length, self.rate, centred=not self.hop)

    def _segments(self, recording: Recording) -> Iterator[Segment]:
        draw = self._placed if self.hop else self._filled
        for start, end, samples in self._stretches(recording):
            yield Segment(start / self.rate, end / self.rate, draw(samples))

    def _detect(self, recording: Recording, classify: Classify) -> Iterator[Detection]:
        if self.hop:
            found = listening.peaks(self, recording.blocks(), classify)
        else:
            found = ((part, classify([part.frames])[0]) for part in self._segments(recording))
        return (answer.at(part.start, part.end) for part, answer in found)


@lru_cache(maxsize=16)
def _packed(form: SoundFormat) -> tuple[Tables, Any]:
    given = {field.name: getattr(form, field.name) for field in fields(form)}
    del given["length"], given["continuous"]
    # Frames that are spread need no hop, but finding a word does.
    given["hop"] = form.hop or form.window // 2
    constants = make_tables(**given)
    return constants, _core.pack(*constants)


def _take_length(samples: np.ndarray) -> int:
    """A recording's length or, if it holds several takes, that of one with a lull on each side."""
    takes = (
        pauses.takes(samples, MAX_CLIP_SECONDS * RATE, RATE) if len(samples) > 2.5 * RATE else []
    )
    if len(takes) < 2:
        return len(samples)
    return int(np.median([take.end - take.start for take in takes]) + 2 * LULL * RATE)
