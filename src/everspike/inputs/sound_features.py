"""The arithmetic on sound: loudness, the centre of a word, and the log-mel picture."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

STEPS_PER_SECOND = 50
SILENCE_DB = -90.0
WORD_RANGE_DB = 25.0
"""How far below its loudest moment a word still counts as going on."""

_RUMBLE_HZ = 150
_TINY = 1e-30


def is_silent(samples: np.ndarray) -> bool:
    """Whether nothing moves by more than the dither of a 16-bit recording."""
    return bool(np.ptp(samples) < 2.5 / 32768)


@lru_cache(maxsize=8)
def _hann(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1]


def _spectra(frames: np.ndarray) -> np.ndarray:
    """Power by frequency of each row, scaled so that a row sums to its mean square."""
    window = _hann(frames.shape[-1])
    spectra = np.fft.rfft(frames * window)
    return (spectra.real**2 + spectra.imag**2) * (2 / (len(window) * (window @ window)))


def levels(samples: np.ndarray, rate: int) -> np.ndarray:
    """Loudness in dB of full scale, without rumble, of each two steps of sound, a step apart."""
    step = rate // STEPS_PER_SECOND
    frames = sliding_window_view(samples, 2 * step)[::step]
    power = _spectra(frames)[:, _RUMBLE_HZ * 2 * step // rate :].sum(axis=1)
    return np.maximum(10 * np.log10(power + _TINY), SILENCE_DB)


def excerpt(samples: np.ndarray, start: int, length: int) -> np.ndarray:
    """Return `length` samples from `start` without their DC offset, and 0 beyond the ends."""
    part = samples[max(start, 0) : start + length].astype(np.float64)
    result = np.zeros(length)
    result[max(-start, 0) :][: len(part)] = part - part.mean()
    return result


def loudest_start(samples: np.ndarray, length: int, rate: int) -> int:
    """Where, to within a step, the stretch of `length` samples with the most energy starts."""
    step = rate // STEPS_PER_SECOND
    if len(samples) < length + step:
        return 0
    energy = samples[: len(samples) // step * step].reshape(-1, step).var(axis=1)
    totals = np.convolve(energy, np.ones(length // step), "valid")
    return min(int(totals.argmax()) * step, len(samples) - length)


def centred_start(samples: np.ndarray, start: int, length: int, rate: int) -> int:
    """Move a window from `start` until the word in it is in its middle.

    Each sample weighs its decibels above the word's lower edge. So faint consonants count, noise
    does not, and the answer moves with the word, sample for sample.
    """
    step = rate // STEPS_PER_SECOND
    for _ in range(3):
        sums = np.cumsum(excerpt(samples, start - step, length + 2 * step) ** 2)
        decibels = 10 * np.log10(sums[2 * step :] - sums[: -2 * step] + _TINY)
        weights = np.maximum(decibels - (decibels.max() - WORD_RANGE_DB), 0)
        centre = start + round((weights * np.arange(length)).sum() / weights.sum())
        start = min(max(centre, 0), len(samples) - 1) - length // 2
    return start


@lru_cache(maxsize=8)
def mel_filters(bands: int, window: int, rate: int, low_hz: int, high_hz: int) -> np.ndarray:
    """Triangles of height 1, evenly spaced in mel = 2595 log10(1 + Hz / 700): (bands, bins)."""
    edges = np.geomspace(low_hz + 700, high_hz + 700, bands + 2) - 700
    hertz = np.fft.rfftfreq(window, 1 / rate)
    return np.array([np.interp(hertz, edges[band : band + 3], (0, 1, 0)) for band in range(bands)])


def log_mel(
    clip: np.ndarray, filters: np.ndarray, window: int, width: int, range_db: int
) -> np.ndarray:
    """Return uint8 (bands, width): 255 at the loudest cell, 0 at `range_db` below it."""
    starts = np.linspace(0, len(clip) - window, width).round().astype(np.intp)
    spectra = _spectra(sliding_window_view(clip, window)[starts])
    # einsum keeps so small a product away from BLAS, whose threads cost more than they save.
    power = np.einsum("bf,tf->bt", filters, spectra)
    decibels = 10 * np.log10(power / (power.max() + _TINY) + _TINY)
    return np.rint(255 * np.maximum(1 + decibels / range_db, 0)).astype(np.uint8)
