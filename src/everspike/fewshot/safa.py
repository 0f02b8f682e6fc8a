"""SAFA-SNN's increment: threshold regulation, and projection onto the base classes' span."""

from dataclasses import dataclass

import numpy as np

from everspike.errors import ModelError
from everspike.fewshot.prototypes import normalise

LOWEST_THRESHOLD = 0.05
"""Regulation stops at this share of a trained threshold, which keeps it positive."""


@dataclass(frozen=True)
class SafaSettings:
    alpha: float = 0.5
    """How far a new prototype moves towards its projection."""
    eta: float = 0.5
    """The share of each layer's channels that are adaptive."""
    adaptive_gain: float = 0.1
    stable_gain: float = 0.01

    def __post_init__(self) -> None:
        if not (0 <= self.alpha <= 1 and 0 <= self.eta <= 1):
            raise ModelError("alpha and eta must be from 0 to 1")
        if not (abs(self.adaptive_gain) <= 100 and abs(self.stable_gain) <= 100):
            raise ModelError("the regulation gains must be from -100 to 100")


@dataclass(frozen=True, eq=False)
class Safa:
    settings: SafaSettings
    adaptive: np.ndarray
    """bool, for each channel of the network."""
    basis: np.ndarray
    """float32 orthonormal rows that span the base prototypes."""

    def regulate(self, rates: np.ndarray, base_rates: np.ndarray) -> np.ndarray:
        """The change of each threshold, A (r - r_base): a channel that fires more is damped."""
        gain = np.where(self.adaptive, self.settings.adaptive_gain, self.settings.stable_gain)
        return gain * (rates - base_rates)

    def project(self, mean: np.ndarray) -> np.ndarray:
        """(1 - alpha) c + alpha c pinv(B) B, for the normalised class mean c."""
        centre, alpha = normalise(mean).astype(np.float32), self.settings.alpha
        return (1 - alpha) * centre + alpha * (self.basis @ centre) @ self.basis


def prepare(settings: SafaSettings, means: np.ndarray, channels: list[int], seed: int) -> Safa:
    """Freeze the mask and the basis, from the base classes' means and each layer's width."""
    random = np.random.default_rng(seed)
    adaptive = [random.permutation(count) < round(settings.eta * count) for count in channels]
    _, strengths, rows = np.linalg.svd(normalise(means), full_matrices=False)
    basis = rows[strengths > 1e-6 * strengths[0]]
    return Safa(settings, np.concatenate(adaptive), basis.astype(np.float32))
