"""What every kind of input offers, so that no other code has to ask which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from os import PathLike
from typing import Any, ClassVar

import numpy as np

from everspike.answers import Detection, Prediction
from everspike.errors import InputError
from everspike.inputs.segment import Segment

Sample = Any
"""A path, an RGB array or Pillow image, a `(samples, rate)` pair, or events with x, y, t and p."""

Classify = Callable[[Iterable[np.ndarray]], list[Prediction]]
"""A model's answer for each prepared sample."""

Answers = tuple[Sample, Prediction | InputError | None]
"""A sample with one of its answers, with its fault, or with None if nothing was found in it."""

BATCH = 16


class FrontEnd(ABC):
    """Turns one kind of sample into uint8 frames of a fixed shape.

    A front end is a frozen dataclass, whose fields the model file stores.
    """

    kind: ClassVar[str]

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int, int, int]:
        """(frame, height, width, channel)."""

    @abstractmethod
    def prepare(self, sample: Sample) -> np.ndarray:
        """The whole sample as one array of `shape`."""

    @property
    def sensors(self) -> tuple[str, ...]:
        """What the studio can take samples from, best first."""
        return ()

    @property
    def takes_photos(self) -> bool:
        """Photos are more ambiguous than other samples, and have settings of their own."""
        return False

    def examples(self, sample: Sample) -> Iterator[np.ndarray]:
        """What a sample teaches: itself, or each thing in a long recording."""
        yield self.prepare(sample)

    def views(self, frames: np.ndarray) -> list[np.ndarray]:
        """A taught example is stored as the mean of these views' features."""
        return [frames]

    @property
    def flattery(self) -> float:
        """How many times as high a stored example scores as the sample that it came from."""
        return 1

    def doubt(self, frames: np.ndarray) -> str | None:
        """Why this would make a poor example, if it would."""
        return None

    def restore(self, frames: np.ndarray, onto: "FrontEnd") -> Sample | None:
        """A prepared sample as one that `onto` can take, unless that would mislead it."""
        return None

    def answers(self, sample: Sample, classify: Classify) -> Iterator[Prediction]:
        """One prediction, or a detection for each thing in a long recording."""
        yield from classify([self.prepare(sample)])

    def answer_each(self, samples: Iterable[Sample], classify: Classify) -> Iterator[Answers]:
        """`answers` for many samples, in order. An error may stand for a sample, and keeps its
        place. Small batches keep the weights in the cache."""
        source = iter(samples)
        while batch := list(islice(source, BATCH)):
            prepared = [*map(self._attempt, batch)]
            found = iter(classify(each for each in prepared if not isinstance(each, InputError)))
            for sample, each in zip(batch, prepared, strict=True):
                yield sample, each if isinstance(each, InputError) else next(found)

    def _attempt(self, sample: Sample | InputError) -> np.ndarray | InputError:
        try:
            return sample if isinstance(sample, InputError) else self.prepare(sample)
        except InputError as error:
            return error

    def triggers(self, sample: Sample, classify: Classify) -> tuple[list[np.ndarray], float]:
        """The windows of a recording that some threshold would let through, and its seconds."""
        raise InputError("this model takes images: a rate by the hour needs sound or events")

    def live(self, device: int | str | None) -> Iterable[Any]:
        """Chunks from a sensor, for `detect`."""
        raise InputError("listen needs a model that takes sounds")

    def score_recording(
        self,
        stream: Callable[[Iterable[Any]], Iterator[Detection]],
        classes: list[str],
        recording: str | PathLike[str],
        labels: str | PathLike[str] | None,
        skip_unknown: bool,
    ) -> dict[str, Any]:
        """Hits, delay and false triggers in a long recording, against a file of timed labels."""
        raise InputError(f"{recording}: give a folder of classes; only sound has label files")

    def detect(self, chunks: Iterable[Any], classify: Classify) -> Iterator[Detection]:
        """Timed labels from a live stream."""
        raise InputError("this model takes images: only sound and events can be streamed")


class StreamingFrontEnd(FrontEnd):
    """A front end whose samples have a length, and may hold several things."""

    @abstractmethod
    def is_long(self, path: str | PathLike[str]) -> bool:
        """Whether the file calls for timed labels rather than a single one."""

    @abstractmethod
    def chunks(self, path: str | PathLike[str]) -> Iterator[Any]:
        """Read a file of any length piece by piece."""

    @abstractmethod
    def segments(self, chunks: Iterable[Any]) -> Iterator[Segment]:
        """Each thing in a stream, soon after it ends."""

    def examples(self, sample: Sample) -> Iterator[np.ndarray]:
        if isinstance(sample, str | PathLike) and self.is_long(sample):
            return (part.frames for part in self.segments(self.chunks(sample)))
        return super().examples(sample)

    def answers(self, sample: Sample, classify: Classify) -> Iterator[Prediction]:
        if isinstance(sample, str | PathLike) and self.is_long(sample):
            return self.detect(self.chunks(sample), classify)
        return super().answers(sample, classify)

    def answer_each(self, samples: Iterable[Sample], classify: Classify) -> Iterator[Answers]:
        """One by one, so that a long recording's labels come as it is read."""
        for sample in samples:
            answer = None
            try:
                if isinstance(sample, InputError):
                    raise sample
                for answer in self.answers(sample, classify):
                    yield sample, answer
            except InputError as error:
                yield sample, error
            else:
                if answer is None:
                    yield sample, None

    def detect(self, chunks: Iterable[Any], classify: Classify) -> Iterator[Detection]:
        for part in self.segments(chunks):
            yield classify([part.frames])[0].at(part.start, part.end)
