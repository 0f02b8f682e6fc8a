"""How loud a recording is, moment by moment."""

from functools import lru_cache

import numpy as np

STEPS_PER_SECOND = 50
SILENCE_DB = -90.0
WORD_RANGE_DB = 25.0
"""How far below its loudest moment a word still counts as going on."""
RUMBLE_HZ = 150


def is_silent(samples: np.ndarray) -> bool:
    """Whether nothing moves by more than the dither of a 16-bit recording."""
    return bool(samples.max() - samples.min() < 2.5 / 32768)


@lru_cache(maxsize=8)
def _taper(step: int) -> np.ndarray:
    """A Hann window of two steps, scaled so that its spectrum's powers sum to a mean square."""
    hann = np.hanning(2 * step + 1)[:-1]
    return hann / np.sqrt(step * (hann @ hann))


def levels(samples: np.ndarray, rate: int) -> np.ndarray:
    """Loudness in dB of full scale, without rumble, of each two steps of sound, a step apart."""
    step = rate // STEPS_PER_SECOND
    steps = samples[: len(samples) // step * step].reshape(-1, step)
    spectra = np.fft.rfft(np.concatenate([steps[:-1], steps[1:]], axis=1) * _taper(step))
    voice = spectra[:, RUMBLE_HZ * 2 * step // rate :]
    return 10 * np.log10(np.maximum(np.vecdot(voice, voice).real, 10 ** (SILENCE_DB / 10)))


def is_steady(samples: np.ndarray, rate: int) -> bool:
    """Whether a recording has no quiet part, as with a hum or an engine."""
    if len(samples) < rate // 10:
        return False
    pieces, scale = np.array_split(samples, len(samples) // (10 * rate) + 1), np.ptp(samples)
    heard = np.concatenate([levels(piece / (scale or 1), rate) for piece in pieces])
    return bool(heard.max() - np.percentile(heard, 10) < 12)
