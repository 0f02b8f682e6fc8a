"""Place a clip on a recording to the sample, for models whose frames have no fixed hop."""

import numpy as np

from everspike.inputs.sound import _core
from everspike.inputs.sound.loudness import STEPS_PER_SECOND, WORD_RANGE_DB


def excerpt(samples: np.ndarray, start: int, length: int) -> np.ndarray:
    """Return `length` samples from `start` without their DC offset, and 0 beyond the ends."""
    part = samples[max(start, 0) : start + length]
    result = np.zeros(length, np.float32)
    np.subtract(part, part.sum() / len(part), out=result[max(-start, 0) :][: len(part)])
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
    step, places = rate // STEPS_PER_SECOND, np.arange(length, dtype=np.float32)
    for _ in range(3):
        energy = np.empty(length, np.float32)
        _core.energies(excerpt(samples, start - step, length + 2 * step), energy)
        weights = np.log(np.maximum(energy * (10 ** (WORD_RANGE_DB / 10) / energy.max()), 1))
        centre = start + round(float((weights * places).sum() / weights.sum()))
        start, before = min(max(centre, 0), len(samples) - 1) - length // 2, start
        if start == before:
            break
    return start
