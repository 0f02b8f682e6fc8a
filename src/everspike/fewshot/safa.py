"""SAFA-SNN's increment: threshold regulation, and projection onto the base classes' span."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from everspike.errors import ModelError
from everspike.fewshot.method import Method, normalise
from everspike.graph import Network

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


def _nothing() -> np.ndarray:
    return np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False)
class Safa(Method):
    name = "safa"
    plain = False
    passes = 2

    settings: SafaSettings = field(default_factory=SafaSettings)
    seed: int = 0
    """Chooses the adaptive channels, the first time that `with_base` is called."""
    adaptive: np.ndarray = field(default_factory=_nothing)
    """bool, for each channel of the network."""
    basis: np.ndarray = field(default_factory=_nothing)
    """float32 orthonormal rows that span the base prototypes."""
    offsets: np.ndarray = field(default_factory=_nothing)
    """float32: what regulation has added to each threshold."""

    def with_base(self, means: np.ndarray, network: Network) -> Self:
        adaptive, offsets = self.adaptive, np.zeros_like(network.thresholds)
        if len(adaptive) != len(offsets):
            random, widths = np.random.default_rng(self.seed), map(len, network.by_layer(offsets))
            masks = [random.permutation(n) < round(self.settings.eta * n) for n in widths]
            adaptive = np.concatenate(masks)
        _, strengths, rows = np.linalg.svd(normalise(means), full_matrices=False)
        basis = rows[strengths > 1e-6 * strengths[0]].astype(np.float32)
        return replace(self, adaptive=adaptive, basis=basis, offsets=offsets)

    def network(self, trained: Network) -> Network:
        return trained.with_thresholds(trained.thresholds + self.offsets)

    def increment(self, trained: Network, excess: Callable[[], np.ndarray]) -> Self:
        """Each threshold gains A (r - r_base): a channel that fires more is damped."""
        gain = np.where(self.adaptive, self.settings.adaptive_gain, self.settings.stable_gain)
        lowest = (LOWEST_THRESHOLD - 1) * trained.thresholds
        offsets = np.maximum(self.offsets + gain * excess(), lowest)
        return replace(self, offsets=offsets.astype(np.float32))

    def prototype(self, mean: np.ndarray) -> np.ndarray:
        """(1 - alpha) c + alpha c pinv(B) B, for the normalised class mean c."""
        alpha = self.settings.alpha
        return (1 - alpha) * mean + alpha * (self.basis @ mean) @ self.basis

    def shaping(self, features: int) -> int:
        return 2 * len(self.basis) * features

    def check_mergeable(self) -> None:
        if self.offsets.any():
            raise ModelError(
                "learning has moved this SAFA-SNN model's thresholds, so its features fit no other "
                "file: teach all the examples to one model, or train with the default method"
            )

    def to_file(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"adaptive": self.adaptive, "basis": self.basis, "offsets": self.offsets}
        return asdict(self.settings), arrays

    @classmethod
    def from_file(
        cls, settings: dict[str, Any], arrays: dict[str, np.ndarray], network: Network
    ) -> Self:
        adaptive, basis, offsets = arrays["adaptive"], arrays["basis"], arrays["offsets"]
        if not (
            adaptive.shape == offsets.shape == network.thresholds.shape
            and basis.shape[1:] == (network.feature_count,)
            and (adaptive.dtype, basis.dtype, offsets.dtype) == (bool, np.float32, np.float32)
            and (abs(basis) < 2).all()
        ):
            raise ModelError("SAFA-SNN's state does not fit the network")
        return cls(SafaSettings(**settings), 0, adaptive, basis, offsets)


METHOD = Safa
