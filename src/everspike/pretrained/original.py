"""A pretrained float network as a flat list of layers, with batch norm folded in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Folded:
    """A convolution and its batch norm, in float64."""

    weight: np.ndarray
    """(output, input within the group, row, column), padded to keep the size at stride 1."""
    bias: np.ndarray
    centre: np.ndarray
    """Each output's mean over the pictures that the network was trained on."""
    variance: np.ndarray
    stride: int = 1
    groups: int = 1

    @property
    def outputs(self) -> int:
        return len(self.weight)

    @property
    def padding(self) -> int:
        return self.weight.shape[-1] // 2


@dataclass(frozen=True, eq=False)
class Layer:
    """It reads the layer before it."""

    conv: Folded
    fires: bool = True
    """It ends in a ReLU. A linear bottleneck does not."""
    shortcut: int | None = None
    """The earlier layer whose output adds to the current."""
    projection: Folded | None = None
    """A 1x1 convolution on the shortcut."""
    max_pool: bool = False
    """Over 3x3 windows at stride 2. It commutes with the ReLU, and so comes before it."""


@dataclass(frozen=True, eq=False)
class Original:
    layers: Sequence[Layer]
    stages: Mapping[int, float]
    """The layers whose mean outputs are the features, and what each weighs."""
    mean: np.ndarray
    """Of each colour, from 0 to 255, as the network was trained. So is `deviation`."""
    deviation: np.ndarray
