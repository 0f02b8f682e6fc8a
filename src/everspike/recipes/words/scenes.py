"""Training pictures: a word in its place, among other talk and noise."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from everspike.recipes.words.pictures import (
    BANDS,
    CENTRE,
    FILTERS,
    FORMAT,
    POWERS,
    RANGE_DB,
    TAIL,
    WIDTH,
    Reel,
)
from everspike.training.waveforms import Random


class Mix(NamedTuple):
    """How often each thing happens."""

    voices: Mapping[str, float]
    """By the reel that a word comes from."""
    neighbours: float
    talker: float
    noise: float
    context: float
    """A piece of real talk keeps the talk that was around it."""
    fading: float
    """The speaker trails off."""


USUAL = Mix({"espeak": 0.34, "flite": 0.12, "piper": 0.22, "real": 0.32}, 0.22, 0.2, 0.5, 0.06, 0.4)
JITTER = 4
"""Frames by which a word may lie off its place."""
CLEANED = 0.3
"""The share of pictures that lose their steady noise, as taught examples do."""
NOTHING = -1
"""The label of a picture with no word in its place."""

_FRAMES = np.arange(WIDTH, dtype=np.float32)


class Batch(NamedTuple):
    pictures: np.ndarray
    """uint8 (sample, band, frame)."""
    labels: np.ndarray
    real: np.ndarray
    """Whether a label counts pieces of real talk, and not entries of the vocabulary."""


class _Words(NamedTuple):
    """Power as (sample, frame, band), and the frames at which each word starts and ends."""

    power: np.ndarray
    start: np.ndarray
    end: np.ndarray


class Scenes:
    def __init__(self, reels: Mapping[str, Reel], random: Random) -> None:
        """`reels` holds those of a mix's voices, "talk" and "noise"."""
        self.reels, self.random = reels, random
        self._normal = random.standard_normal((1 << 15, BANDS), np.float32)
        # Two sounds interfere, the more so in a band of few bins.
        self._beats = np.clip(self._normal / np.sqrt(1 + FILTERS.sum(1) / 2), -1, 1) * 1.8
        self._ripples = _smoothed(_smoothed(self._normal, 0, 5), 1, 4)
        self._equalisers = _smoothed(self._normal, 1, 10)

    def batch(self, size: int, mix: Mix = USUAL) -> Batch:
        shares = mix.voices
        counts = self.random.multinomial(size, list(shares.values()))
        rows = {
            name: self.reels[name].words[self.random.integers(len(self.reels[name].words), size=n)]
            for name, n in zip(shares, counts, strict=True)
        }
        parts = [self._placed(name, chosen, mix) for name, chosen in rows.items()]
        words = _Words(*map(np.concatenate, zip(*parts, strict=True)))
        labels = np.concatenate([chosen[:, 3] for chosen in rows.values()])
        real = np.repeat([name == "real" for name in shares], counts)
        empty = self._chance(size, 0.02)
        words.power[empty] = 0
        labels[empty], real[empty] = NOTHING, False
        pictures = self._pictures(words, empty, mix)
        for row in np.flatnonzero(self._chance(size, CLEANED)):
            pictures[row] = FORMAT.cleaned(pictures[row])[0]
        return Batch(pictures, labels, real)

    def _placed(self, name: str, rows: np.ndarray, mix: Mix) -> _Words:
        """Words of unit loudness, said at an uneven pace."""
        random, count, levels = self.random, len(rows), self.reels[name].levels
        first, last, faded = rows[:, :3].T[:, :, None]
        pace = np.maximum(np.exp(random.uniform(-0.38, 0.2, (count, 1))), (last - first) / WIDTH)
        after = np.maximum(CENTRE - _after_middle(levels, first, last) / pace, TAIL)
        end = np.minimum(WIDTH - 1 - after + random.uniform(-JITTER, JITTER, (count, 1)), WIDTH - 1)
        wobble = np.exp(0.22 * self._stretches(self._ripples[:, 0], count))
        passed = np.cumsum(pace * wobble, 1)
        places = last + passed - np.take_along_axis(passed, end.astype(np.intp), 1)
        frames = np.floor(places).astype(np.intp)
        share = (places - frames).astype(np.float32)[..., None]
        power = POWERS.take(levels.take(frames, 0, mode="clip")) * (1 - share)
        power += POWERS.take(levels.take(frames + 1, 0, mode="clip")) * share
        outside = np.maximum(np.maximum(first - 1 - frames, frames + 2 - faded), 0)
        if name == "real":
            # A piece dies away where it was cut out, or else keeps the talk around it.
            fade = np.where(self._chance(count, mix.context), 0, random.uniform(0.8, 3, count))[
                :, None
            ]
            before = np.where(frames < first, 3, 1)
            power *= np.exp(-np.minimum(fade * before * outside, 30), dtype=np.float32)[..., None]
        else:
            power *= (outside == 0)[..., None]
        said = (frames >= first - 1) & (frames <= last)
        power *= np.exp(0.55 * self._stretches(self._ripples, count))
        lost = (self._chance(count, mix.fading) * random.uniform(0, 3.5, count))[:, None]
        power *= np.exp(-lost * np.clip((_FRAMES - end) / 14 + 1, 0, 1), dtype="f4")[..., None]
        loudness = (power.sum(2) * said).sum(1) / said.sum(1) + 1e-20
        power /= loudness.astype(np.float32)[:, None, None]
        return _Words(power, said.argmax(1), end[:, 0])

    def _pictures(self, words: _Words, empty: np.ndarray, mix: Mix) -> np.ndarray:
        random, count = self.random, len(empty)
        other = np.zeros_like(words.power)

        def add(chosen: np.ndarray, name: str, decibels: np.ndarray, heard: np.ndarray) -> None:
            power = POWERS.take(self._stretches(self.reels[name].levels, int(chosen.sum())))
            gain = 10 ** (decibels[chosen] / 10) / (power.sum((1, 2)) / WIDTH + 1e-7)
            other[chosen] += power * (gain[:, None] * heard[chosen]).astype(np.float32)[..., None]

        def gaps(longest: int) -> np.ndarray:
            return (longest * random.random(count) ** 2)[:, None]

        always = np.ones((count, WIDTH), bool)
        crowded, real = self._chance(count, mix.neighbours), self._chance(count, 0.65)
        before = (words.start[:, None] - gaps(20) > _FRAMES) & self._chance(count, 0.85)[:, None]
        after = (words.end[:, None] + 2 + gaps(6) < _FRAMES) & self._chance(count, 0.75)[:, None]
        # With no word, talk may have ended a while ago.
        before[empty], after[empty] = before[empty] & (_FRAMES < WIDTH - 2 * CENTRE), False
        talker = self._chance(count, mix.talker) & ~empty
        for name, own in ("real", real), ("talk", ~real):
            add(crowded & own, name, random.uniform(-10, 4, count), before | after)
            add(talker & own, name, random.uniform(-26, -9, count), always)
        # A short clip is padded with silence, and so its noise starts and stops.
        clip = (words.start[:, None] - gaps(30) <= _FRAMES) & (
            words.end[:, None] + 2 + gaps(30) >= _FRAMES
        )
        span = clip | (crowded | talker | self._chance(count, 0.55))[:, None]
        add(self._chance(count, mix.noise) | empty, "noise", random.uniform(-32, 1, count), span)
        add(self._chance(count, 0.7), "noise", random.uniform(-55, -28, count), span)

        power = words.power + other
        power += np.sqrt(words.power * other) * self._stretches(self._beats, count)
        power *= np.exp(0.7 * self._equalisers[random.integers(1 << 15, size=count), None])
        logs = np.log(power + 1e-20)
        logs -= logs.max((1, 2), keepdims=True)
        contrast = random.uniform(0.85, 1.15, (count, 1, 1)) * 2550 / np.log(10) / RANGE_DB
        pictures = np.maximum(logs * contrast.astype(np.float32) + 255.5, 0).astype(np.uint8)
        return np.ascontiguousarray(pictures.transpose(0, 2, 1))

    def _stretches(self, frames: np.ndarray, count: int) -> np.ndarray:
        starts = self.random.integers(len(frames) - WIDTH, size=(count, 1))
        return frames.take(starts + np.arange(WIDTH), 0)

    def _chance(self, count: int, share: float) -> np.ndarray:
        return self.random.random(count) < share


def _after_middle(levels: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The frames from each word's middle, as the front end finds it, to its end."""
    frames = last - np.arange(WIDTH)
    power = POWERS.take(levels.take(frames, 0, mode="clip"))[..., 1:].sum(2) * (frames >= first)
    decibels = 10 * np.log10(power + 1e-20)
    weights = np.maximum(decibels - decibels.max(1, keepdims=True) + 25, 0)
    return np.asarray(weights @ _FRAMES / weights.sum(1))[:, None]


def _smoothed(noise: np.ndarray, axis: int, reach: int) -> np.ndarray:
    """Unit noise that changes slowly along an axis."""
    taps = np.hanning(2 * reach + 1).astype(np.float32)
    total = np.apply_along_axis(np.convolve, axis, noise, taps, "same")
    return np.asarray(total / total.std())
