"""Operation counts, and the energy that they would take on a 45 nm chip. That is an estimate.

A spike costs one accumulate for each weight that it reaches, whether it comes alone, in a burst or
through a pool or a sum. A value that is not a spike costs a multiply-accumulate. Padding costs
nothing.

The twin is the same network with ordinary activations, run once for each frame. It is counted
twice: dense, and skipping each activation whose neuron did not fire.
"""

from collections.abc import Sequence
from math import isnan, nan
from typing import NamedTuple

import numpy as np

# Horowitz 2014. The float32 prices are the field's habit. The integer ones are a 32-bit addition,
# and an 8-bit multiplication with that addition.
ACCUMULATE_JOULES = 0.9e-12
MULTIPLY_ACCUMULATE_JOULES = 4.6e-12
INT8_ACCUMULATE_JOULES = 0.1e-12
INT8_MULTIPLY_ACCUMULATE_JOULES = 0.3e-12


class Traffic(NamedTuple):
    """What one sample sends from each (row, column) of an integer signal, over all channels."""

    spikes: np.ndarray
    """The sum of the values over all steps."""
    active: np.ndarray
    """How many of the twin's activations are not zero, over all its passes."""


class Cost(NamedTuple):
    """One stage's share of one sample."""

    spikes: float
    accumulates: float
    multiply_accumulates: float
    dense_multiply_accumulates: float
    """What the dense twin takes."""
    sparse_multiply_accumulates: float = nan
    """What the twin that skips zeros takes. Model formats 1 and 2 did not record it."""

    @property
    def joules(self) -> float:
        multiplying = self.multiply_accumulates * MULTIPLY_ACCUMULATE_JOULES
        return self.accumulates * ACCUMULATE_JOULES + multiplying

    @property
    def dense_joules(self) -> float:
        return self.dense_multiply_accumulates * MULTIPLY_ACCUMULATE_JOULES

    def row(self) -> dict[str, float | None]:
        """Every count and estimate, as JSON values. What was not recorded is None."""
        sparse = self.sparse_multiply_accumulates
        multiplying = self.multiply_accumulates * INT8_MULTIPLY_ACCUMULATE_JOULES
        figures = self._asdict() | {
            "joules": self.joules,
            "dense_joules": self.dense_joules,
            "sparse_joules": sparse * MULTIPLY_ACCUMULATE_JOULES,
            "int8_joules": self.accumulates * INT8_ACCUMULATE_JOULES + multiplying,
            "sparse_int8_joules": sparse * INT8_MULTIPLY_ACCUMULATE_JOULES,
        }
        return {name: None if isnan(value) else value for name, value in figures.items()}


FREE = Cost(0, 0, 0, 0, 0)


def total(costs: Sequence[Cost]) -> Cost:
    return Cost(*(float(sum(column)) for column in zip(FREE, *costs, strict=True)))
