"""Regulation that returns a network's firing to what it was on the base data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from everspike.graph import Network

PASSES = 6
WIDEST_FACTOR = 16
QUIET_RATE = 1e-3
"""Added to rates before they are compared, so that a nearly silent channel is left alone."""

Rates = Callable[[Network, int], np.ndarray]
"""Each channel's firing rate on the samples, in that many of a network's first layers."""


@dataclass(frozen=True, eq=False)
class Adaptation:
    """What `adapt` changes. It lies over the network, which stays as it was trained."""

    gain: float
    """Multiplies the first layer's synapses."""
    factors: np.ndarray
    """float32: multiplies each channel's threshold."""
    shift: np.ndarray
    """int64: adds to each of the readout's products."""
    samples: int

    @classmethod
    def neutral(cls, network: Network, samples: int) -> "Adaptation":
        factors = np.ones_like(network.thresholds)
        return cls(1.0, factors, np.zeros(network.feature_count, np.int64), samples)

    def apply(self, network: Network) -> Network:
        amplified = network.with_input_gain(self.gain)
        return amplified.with_thresholds(network.thresholds * self.factors)


def depths(network: Network) -> list[int]:
    """1, 2, 4 and so on, up to all the layers."""
    count = len(network.layers)
    return [*(2**power for power in range((count - 1).bit_length())), count]


def stages(
    network: Network, base_rates: np.ndarray, rates: Rates, samples: int
) -> Iterator[Adaptation]:
    """Ever deeper repairs: the input's gain, and then the thresholds down to each of `depths`.

    Drift enters at the first layer, and the mix of classes shows most in the last. So a shallow
    repair can be the best.
    """
    found = _scale(Adaptation.neutral(network, samples), network, base_rates, rates)
    yield found
    done = 0
    for depth in depths(network):
        channels = slice(done, done := sum(shape[2] for shape in network.shapes[:depth]))
        found = _regulate(found, network, base_rates, rates, depth, channels)
        yield found


def _scale(start: Adaptation, network: Network, base_rates: np.ndarray, rates: Rates) -> Adaptation:
    """Synaptic scaling: the one gain, from 1/8 to 8, that best restores the first layer's rates."""

    def mismatch(octaves: float) -> tuple[float, float]:
        found = rates(replace(start, gain=2**octaves).apply(network), 1)
        return float(np.abs(np.sqrt(found) - np.sqrt(base_rates[: len(found)])).mean()), octaves

    best = mismatch(0)
    for step in (1, 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16):
        trials = best, mismatch(best[1] - step), mismatch(best[1] + step)
        best = min(trials, key=lambda trial: trial[0])
    return replace(start, gain=2.0 ** best[1])


def _regulate(
    start: Adaptation,
    network: Network,
    base_rates: np.ndarray,
    rates: Rates,
    depth: int,
    channels: slice,
) -> Adaptation:
    """SAFA-SNN's rule on a log scale: log threshold += A log(r / r_base).

    Channels differ tenfold in their rates and in how steeply those follow the threshold. So each
    has an A of its own, which shrinks when it overshoots and grows otherwise.
    """
    found = replace(start, factors=start.factors.copy())
    pace, earlier = np.array(0.4), np.array(0.0)
    for _ in range(PASSES):
        now = rates(found.apply(network), depth)[channels]
        excess = np.log((now + QUIET_RATE) / (base_rates[channels] + QUIET_RATE))
        pace, earlier = pace * np.where(excess * earlier < 0, 0.6, 1.15), excess
        moved = found.factors[channels] * np.clip(np.exp(pace * excess), 1 / 2, 2)
        found.factors[channels] = np.clip(moved, 1 / WIDEST_FACTOR, WIDEST_FACTOR)
    return found
