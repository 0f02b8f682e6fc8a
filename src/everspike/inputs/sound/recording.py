"""A file, an array or a stream, heard at one rate, whole or block by block."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Self

import numpy as np

from everspike.decoders.sound import Chunk, read_sound
from everspike.errors import InputError
from everspike.inputs.sound.loudness import is_silent
from everspike.inputs.sound.samples import mono, resample

MAX_SECONDS = 600
"""The longest recording that is read whole. Streams have no limit."""

_LOUDEST_FLOAT = 8  # Lossy codecs and effects overshoot 1, but not by this much.


class Recording:
    """Decodes once, and only as far as it is asked to."""

    def __init__(self, chunks: Iterable[object], rate: int, name: object = "stream") -> None:
        self.name = name
        self.seconds = 0.0
        """How much has been read."""
        self._held: list[np.ndarray] = []
        self._extremes: list[float] | None = []
        self._unread = resample(self._watched(mono(chunks, name)), rate)

    @classmethod
    def of(cls, sample: object, rate: int) -> Self:
        """From a path or a (samples, rate) pair."""
        if isinstance(sample, str | os.PathLike):
            return cls(read_sound(sample), rate, sample)
        return cls([sample], rate, "array")

    def lasts_over(self, seconds: float) -> bool:
        while self.seconds <= seconds and (block := next(self._unread, None)) is not None:
            self._held.append(block)
        return self.seconds > seconds

    def whole(self) -> np.ndarray:
        if self.lasts_over(MAX_SECONDS):
            raise InputError(f"{self.name}: is too long: one sample may last {MAX_SECONDS} s")
        if self.seconds == 0:
            raise InputError(f"{self.name}: the recording is empty")
        if self.seconds < 0.01:
            raise InputError(f"{self.name}: the recording is shorter than 10 ms")
        if is_silent(np.array(self._extremes)):
            raise InputError(f"{self.name}: the recording is silent")
        return np.concatenate(self._held) if len(self._held) > 1 else self._held[0]

    def blocks(self) -> Iterator[np.ndarray]:
        """In constant memory. Words are told from silence by level, so the scale must be right."""
        self._extremes = None
        for block in chain(self._held, self._unread):
            # The energy is quicker to find than the peak, and clears most short blocks.
            loud = block.dot(block) > _LOUDEST_FLOAT**2
            if loud and (peak := np.abs(block).max()) > _LOUDEST_FLOAT:
                raise InputError(
                    f"{self.name}: samples reach {peak:.0f}, but floats have a full scale of 1: "
                    "divide int16 values by 32768, or pass them as int16"
                )
            yield block

    def _watched(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        count = 0
        for samples, rate in chunks:
            count += len(samples)
            self.seconds = count / rate
            # Silence is judged before resampling, which makes a constant offset ring at both ends.
            if self._extremes is not None:
                self._extremes += samples.min(), samples.max()
            yield samples, rate
