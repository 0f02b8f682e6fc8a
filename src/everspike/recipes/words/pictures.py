"""Distorted copies of every sound as mel power, in which mixing them is a cheap addition."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from everspike.inputs.sound.format import RATE, SoundFormat
from everspike.inputs.sound.tables import mel_filters
from everspike.recipes.words.recordings import Prompt
from everspike.recipes.words.takes import Take
from everspike.training.waveforms import SPEEDS, Random, coloured_noise, distort

BANDS, WIDTH, WINDOW, HOP, RANGE_DB = 32, 72, 512, 320, 64
CENTRE, TAIL = 19, 2
"""A word's middle is a steadier anchor than its end. It lies late, so that labels come soon."""
_LENGTH = WINDOW + (WIDTH - 1) * HOP
FORMAT = SoundFormat(
    BANDS, WIDTH, _LENGTH, WINDOW, range_db=RANGE_DB, hop=HOP, tail=TAIL, step=6, centre=CENTRE
)
FILTERS = mel_filters(BANDS, WINDOW, RATE, FORMAT.low_hz, FORMAT.high_hz).astype(np.float32)
LEVELS_A_DB = 2.5
POWERS = np.append(0, 10 ** (np.arange(-254, 1) / LEVELS_A_DB / 10)).astype(np.float32)
"""What each stored level stands for."""

_BINS = np.arange(WINDOW // 2 + 1)
_HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)


class Reel(NamedTuple):
    """Sounds laid end to end, and the words in them."""

    levels: np.ndarray
    """uint8 (frame, band)."""
    words: np.ndarray
    """A row for each: its first frame, the frame where it ends, the frame where its echo has
    ended too, and its label."""


Strip = tuple[np.ndarray, Sequence[tuple[int, int, int, int]]]
"""One sound's power as (frame, band), and its rows of `Reel.words`."""


def reel(strips: Iterable[Strip]) -> Reel:
    levels, words, start = [], [], 0
    for power, rows in strips:
        decibels = 10 * np.log10(power / (power.max() + 1e-20) + 1e-20)
        levels.append(np.rint(np.maximum(255 + LEVELS_A_DB * decibels, 0)).astype(np.uint8))
        words.append(np.array(rows, np.int64).reshape(-1, 4) + np.array([start, start, start, 0]))
        start += len(power)
    return Reel(np.concatenate(levels), np.concatenate(words))


def isolated(takes: Sequence[Take], copies: int, revoice: float, random: Random) -> Iterator[Strip]:
    for take in list(takes) * copies:
        power, speed = _spoken(take.samples, revoice, random)
        said = power[: round(len(take.samples) / speed / HOP) + 1]
        yield power, [(0, _end(said), len(power), take.entry)]


def running(takes: Sequence[Take], count: int, random: Random) -> Iterator[Strip]:
    """Talk: neighbouring takes, which share a voice, with no pause between them."""
    for start in random.integers(len(takes) - 6, size=count):
        samples = np.concatenate([take.samples[:-HOP] for take in takes[start : start + 6]])
        power, speed = _spoken(samples, 0.3, random)
        yield power[: round(len(samples) / speed / HOP) + 3], []


def read_aloud(prompts: Sequence[Prompt], copies: int, random: Random) -> Iterator[Strip]:
    """Real talk. A piece's label is its place among all the prompts' pieces."""
    for _ in range(copies):
        label = 0
        for prompt in prompts:
            power, speed = _spoken(prompt.samples, 0.75, random)
            rows = []
            for start, end in np.rint(prompt.pieces / speed / HOP).astype(int):
                rows.append((start, start + _end(power[start : end + 1]), end + 1, label))
                label += 1
            yield power[: round(len(prompt.samples) / speed / HOP) + 5], rows


def noises(files: Sequence[Path], random: Random) -> Iterator[Strip]:
    """Everyday sounds at several speeds, and as much steady noise."""
    for path in list(files) * 2:
        samples = soundfile.read(path, dtype="float32")[0]
        heard = np.flatnonzero(np.abs(samples) > 1e-3 * np.abs(samples).max())
        for sound in (
            distort(samples[heard[0] : heard[-1]], RATE, random, random.choice(SPEEDS)),
            coloured_noise(4 * RATE, random.choice([0, 0, 0.5, 1, 1, 1.5]), random),
        ):
            yield _spectra(sound) @ FILTERS.T, []


def _spoken(samples: np.ndarray, revoice: float, random: Random) -> tuple[np.ndarray, float]:
    speed = float(random.choice(SPEEDS))
    spectra = _spectra(distort(samples, RATE, random, speed))
    if random.random() < revoice:
        spectra = _revoiced(spectra, random)
    return spectra @ FILTERS.T, speed


def _spectra(samples: np.ndarray) -> np.ndarray:
    """Frame n is centred on sample n * HOP."""
    frames = sliding_window_view(np.pad(samples, WINDOW // 2), WINDOW)[::HOP]
    spectra = np.fft.rfft(frames * _HANN)
    return spectra.real**2 + spectra.imag**2


@cache
def _smooth_shapes() -> np.ndarray:
    """Orthonormal cosines over frequency that are too broad to follow a voice's harmonics."""
    return np.linalg.qr(np.cos(np.outer(_BINS, np.arange(36)) * np.pi / _BINS[-1]))[0].astype("f4")


def _revoiced(spectra: np.ndarray, random: Random) -> np.ndarray:
    """Another speaker: the harmonics move by one factor, and the formants by others."""
    logs = np.log(spectra + (1e-11 * spectra.max() + 1e-20))
    envelope = logs @ _smooth_shapes() @ _smooth_shapes().T
    knots = np.array([0, 14, 32, 60, 100, 170, _BINS[-1]])
    formants = np.interp(_BINS, knots, knots * np.exp(random.normal(0, 0.05, len(knots))))
    harmonics = _BINS * np.exp(random.uniform(-0.4, 0.4))
    return np.exp(_resampled(envelope, formants) + _resampled(logs - envelope, harmonics))


def _resampled(spectra: np.ndarray, places: np.ndarray) -> np.ndarray:
    places = (_BINS[-1] - 1 - np.abs(_BINS[-1] - 1 - places)).astype(np.float32)
    share, below = np.modf(places)
    below = below.astype(np.intp)
    return spectra[:, below] * (1 - share) + spectra[:, below + 1] * share


def _end(power: np.ndarray) -> int:
    """The frame by which 98% of a word's decibels above its lower edge have passed."""
    decibels = 10 * np.log10(power[:, 1:].sum(1) + 1e-20)
    passed = np.cumsum(np.maximum(decibels - decibels.max() + 25, 0))
    return int(np.searchsorted(passed, 0.98 * passed[-1]))
