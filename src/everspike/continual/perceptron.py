"""A small spiking network without batch norm, for benchmarks that need many runs."""

from itertools import pairwise

from torch import Tensor, nn

from everspike.nn.gradients import staircase

BURST = 4
CENTRE = 0.3
"""About the mean of a picture. Without it, all of a unit's weights would move together."""


class Perceptron(nn.Module):
    """Dense layers of burst neurons, run for one step. Features are the last layer's spikes."""

    def __init__(self, inputs: int, widths: tuple[int, ...] = (128, 128)) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise((inputs, *widths)))
        for bias in (values for values in self.parameters() if values.ndim == 1):
            nn.init.constant_(bias, 0.5)  # halfway to the threshold, so that no unit starts dead

    def forward(self, inputs: Tensor) -> Tensor:
        activity = (inputs.flatten(1) - CENTRE) * BURST
        for layer in self.layers:
            activity = staircase(layer(activity), BURST)
        return activity
