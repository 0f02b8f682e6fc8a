"""What a spike stands for in each channel, from the batch norms' statistics alone.

A network's identity is a hash of its numbers, so every device must arrive at the same ones. Here
and in `lowering`, floats meet only +, -, *, / and square roots, which IEEE 754 fixes to the bit,
and every sum is of integers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from everspike.pretrained.original import Original

REACH = 7
"""The standard deviations from its mean at which a channel's output is clipped."""
DEPTHWISE_REACH = 14
"""A depthwise neuron adds up a few sparse inputs, and so has a long tail."""
BURST = 127
"""The longest burst, and the largest signed current. AVX2 multiplies such bytes fastest."""
ONE = 1 << 20
"""Fixed point, for sums."""


class Levels(NamedTuple):
    """Of one layer. Each array has a value for each channel."""

    threshold: np.ndarray
    """The current that one spike takes, or one step of a current that is only rounded."""
    unit: np.ndarray
    """The output that it stands for. Only fine-tuning makes this differ from the threshold."""
    burst: int
    mean: np.ndarray
    """The original's mean output."""


def fixed(values: np.ndarray) -> np.ndarray:
    return np.rint(values * ONE).astype(np.int64)


def typical(values: np.ndarray) -> float:
    """The root mean square."""
    largest = float(abs(values).max()) or 1.0
    shares = values / largest
    return largest * float(np.sqrt(int(fixed(shares * shares).sum()) / (ONE * values.size)))


def _rectified(centre: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """About the mean and variance after a ReLU. The mean is exact for a Gaussian centred on 0."""
    size = np.sqrt(centre * centre + variance * (2 / np.pi)) + 1e-30
    mean = (centre + size) / 2
    return mean, variance * mean / size


def estimate(original: Original) -> Sequence[Levels]:
    found: list[Levels] = []
    variances: list[np.ndarray] = []
    for layer in original.layers:
        centre, variance = layer.conv.centre, layer.conv.variance
        if layer.max_pool:
            centre = centre + np.sqrt(variance)
        if layer.projection is not None:
            centre, variance = (
                centre + layer.projection.centre,
                variance + layer.projection.variance,
            )
        elif layer.shortcut is not None:
            centre = centre + found[layer.shortcut].mean
            variance = variance + variances[layer.shortcut]
        depthwise = layer.fires and layer.conv.groups > 1
        reach = np.sqrt(variance) * (DEPTHWISE_REACH if depthwise else REACH)
        # A channel that is mostly silent has a longer tail than a Gaussian.
        top = np.maximum(centre + reach, reach / 2) if layer.fires else abs(centre) + reach
        unit = np.maximum(top, 1e-4 * typical(top) + 1e-9) / BURST
        mean, variance = _rectified(centre, variance) if layer.fires else (centre, variance)
        found.append(Levels(unit, unit, BURST, mean))
        variances.append(variance)
    return found
