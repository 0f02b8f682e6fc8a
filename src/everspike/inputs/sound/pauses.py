"""Cut an endless stream of sound at its pauses, or into clip-long tiles, in constant memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from everspike.inputs.sound.centring import centred_start, excerpt
from everspike.inputs.sound.loudness import (
    SILENCE_DB,
    STEPS_PER_SECOND,
    WORD_RANGE_DB,
    is_silent,
    levels,
)

# Durations, in steps of 20 ms.
_GAP = 15  # A shorter lull lies inside a word.
_STEADY = 15  # The shortest stretch that can be recognised as steady noise.
_MEMORY = 5 * STEPS_PER_SECOND

# Levels, in dB.
_ABOVE_NOISE = 9.0  # A word's edges stand this far above the noise,
_PEAK_ABOVE_NOISE = 14.0  # and its peak this far.
_QUIETEST_WORD = -70.0
_LOUDEST_NOISE = -28.0
_STEADY_SPREAD = 7.0
_SAME_NOISE = 2.0
_NOISE_BELOW_WORDS = 18.0
_ECHO_BELOW_WORD = 12.0  # What follows a word this much more faintly is its breath or echo.
_FADE_PER_STEP = 15.0 / STEPS_PER_SECOND
_FAINTEST_TAKE = 15.0  # Below the usual take.

_SHORTEST_TAKE = 0.4  # Of the usual take.


class Stretch(NamedTuple):
    start: int
    """Samples from the start of the stream."""
    end: int
    samples: np.ndarray
    """The sound to classify."""


def tiles(blocks: Iterable[np.ndarray], length: int) -> Iterator[Stretch]:
    """Yield every clip-long window that is not silent, and a last one of half a clip or more."""
    start, held = 0, np.empty(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= length:
            if not is_silent(held[:length]):
                yield Stretch(start, start + length, held[:length])
            start, held = start + length, held[length:]
    if 2 * len(held) >= length and not is_silent(held):
        yield Stretch(start, start + len(held), held)


def words(blocks: Iterable[np.ndarray], length: int, rate: int, centred: bool) -> Iterator[Stretch]:
    """Yield each sound that stands out from the noise.

    It comes `centred` in a clip of `length` samples, or else with just the lulls round it.
    """
    finder = _WordFinder(length, rate, centred)
    for block in blocks:
        for start in range(0, len(block), rate):
            yield from finder.feed(block[start : start + rate])
    yield from finder.finish()


def takes(samples: np.ndarray, length: int, rate: int) -> list[Stretch]:
    """The words of a whole recording, without the clicks and breaths that lie between them."""
    found = list(words([samples / max(np.abs(samples).max(), 1)], length, rate, centred=False))
    if not found:
        return []
    usual = np.percentile([take.end - take.start for take in found], 75)
    found = [take for take in found if take.end - take.start >= _SHORTEST_TAKE * usual]
    peaks = np.array([levels(take.samples, rate).max() for take in found])
    faintest = np.median(peaks) - _FAINTEST_TAKE
    return [take for take, peak in zip(found, peaks, strict=True) if peak >= faintest]


class _Noise:
    """Follows the level of the background.

    That is the level of the latest steady stretch that cannot have been a vowel, and no less than
    the quietest moment of the last few seconds. A steady stretch is no vowel if it is long, or far
    below the word that it follows, or no louder than recent noise.
    """

    def __init__(self, clip_steps: int) -> None:
        self.level = SILENCE_DB
        self.steady = SILENCE_DB
        self._long = max(clip_steps, STEPS_PER_SECOND)
        self._history: list[float] = []
        self._recent = deque([SILENCE_DB], _MEMORY)

    def hear(self, level: float, word_peak: float) -> None:
        history = self._history
        history.append(level)
        del history[: -_MEMORY - 1]
        if len(history) >= _STEADY and (steady := _steady_level(history[-_STEADY:])) is not None:
            bounds = word_peak - _NOISE_BELOW_WORDS, self.steady + _SAME_NOISE
            faint = steady < max(bounds) or steady < max(self._recent) + _SAME_NOISE
            if faint or _steady_level(history[-self._long :]) is not None:
                self.steady = steady
        self._recent.append(self.steady)
        self.level = min(max(self.steady, min(history)), _LOUDEST_NOISE)


def _steady_level(history: list[float]) -> float | None:
    """The median of levels that hardly vary and are quiet enough for a room, else None."""
    ranked = sorted(history)
    outliers = len(ranked) // 10
    median = ranked[len(ranked) // 2]
    steady = ranked[-1 - outliers] - ranked[outliers] < _STEADY_SPREAD
    return median if steady and median < _LOUDEST_NOISE else None


class _WordFinder:
    """Holds the sound since the last word, and judges all of it afresh at every step.

    A louder syllable or a new noise level thus corrects what was taken for the word's start.
    Level i describes the two steps of sound from step i.
    """

    def __init__(self, length: int, rate: int, centred: bool) -> None:
        self._length, self._rate, self._centred = length, rate, centred
        self._step = rate // STEPS_PER_SECOND
        self._clip = length // self._step
        self._noise = _Noise(self._clip)
        self._samples = np.empty(0, np.float32)
        self._levels: list[float] = []  # NumPy's calls would cost more than so few numbers do.
        self._dropped = 0  # Steps that came before the held sound.
        self._last_peak = SILENCE_DB  # Of the previous word, fading.

    def feed(self, block: np.ndarray) -> Iterator[Stretch]:
        self._samples = np.concatenate([self._samples, block])
        unheard = self._samples[len(self._levels) * self._step :]
        if len(unheard) < 2 * self._step:
            return
        for level in levels(unheard, self._rate).tolist():
            before = self._noise.steady
            self._levels.append(level)
            self._noise.hear(level, max(max(self._levels), self._last_peak))
            # What was noise must not turn into a word when the room gets quieter.
            edge = self._noise.steady + _ABOVE_NOISE
            first = 0 if self._noise.steady > before else -1
            self._levels[first:] = [SILENCE_DB if x < edge else x for x in self._levels[first:]]
            self._last_peak -= _FADE_PER_STEP
            if word := self._take(ended=False):
                yield word

    def finish(self) -> Iterator[Stretch]:
        while len(self._levels) and (word := self._take(ended=True)):
            yield word

    def _take(self, ended: bool) -> Stretch | None:
        """Remove and return the first word, if it is complete."""
        now, noise, peak = len(self._levels), self._noise.level, max(self._levels)
        if peak < max(noise + _PEAK_ABOVE_NOISE, _QUIETEST_WORD):
            # Too long ago to be the start of the next word.
            self._levels[:-_GAP] = [SILENCE_DB] * (now - _GAP)
            self._drop(now - self._clip)
            return None
        edge = max(noise + _ABOVE_NOISE, peak - WORD_RANGE_DB)
        loud = [place for place, level in enumerate(self._levels) if level >= edge]
        first, end = loud[0], loud[-1] + 1
        if end - first >= self._clip + max(_GAP, self._clip // 3):
            clip = excerpt(self._samples, first * self._step, self._length)
            return self._emit(first, first + self._clip, clip)
        if not ended and now < max(end + _GAP, self._centred * (first + end + self._clip) // 2):
            self._drop(first - self._clip)
            return None
        if peak < self._last_peak - _ECHO_BELOW_WORD:
            self._drop(end)
            return None
        self._last_peak = peak
        # Sound that has arrived but has not been judged yet must not count: chunks differ in size.
        heard = self._samples[: (now + 1) * self._step]
        if not self._centred:
            return self._emit(first, end, heard[max(first - _GAP, 0) * self._step :])
        start = ((first + end + 1) * self._step - self._length) // 2
        start = centred_start(heard, start, self._length, self._rate)
        return self._emit(first, end, excerpt(heard, start, self._length))

    def _emit(self, first: int, end: int, clip: np.ndarray) -> Stretch:
        origin = self._dropped * self._step + self._step // 2
        self._drop(end)
        return Stretch(origin + first * self._step, origin + end * self._step, clip)

    def _drop(self, steps: int) -> None:
        if steps > 0:
            self._samples = self._samples[steps * self._step :]
            self._levels = self._levels[steps:]
            self._dropped += steps
