"""Fit the levels to photos, for a budget of spikes. A neuron fires round(current / unit).

A smaller unit rounds less and fires more. For a channel whose outputs add up to m, whose spikes
each reach r weights, and to which the features have a squared sensitivity g,

    accumulates = r * m / unit        the features' squared error = g * unit^2 / 12

so the least error for a given total of accumulates has unit in proportion to (r * m / g)^(1/3).
"""

from dataclasses import dataclass, replace
from math import ceil
from typing import Self

import torch
from torch import Tensor

from everspike.pretrained.floats import BATCH, FloatNetwork, array, tensor
from everspike.pretrained.levels import Levels, estimate
from everspike.pretrained.original import Folded, Original

PRIOR = 0.05
"""The share of its layer's mean that each channel is credited with. One that is quiet on a few
photos may be busy on a class that is taught later."""
HEADROOM = 2
"""The longest burst, as a multiple of the longest that its layer needed for the photos."""


@dataclass(frozen=True, eq=False)
class Bursting:
    """A network whose every neuron's output is a whole number of its channel's units."""

    network: FloatNetwork
    thresholds: list[Tensor]
    """The current that one spike takes: for each layer, (channel, 1, 1)."""
    units: list[Tensor]
    """The output that one spike stands for. Only fine-tuning makes it differ from that current."""
    bursts: list[int]
    means: list[Tensor]
    """The original's mean outputs."""

    def spikes(self, index: int, currents: Tensor) -> Tensor:
        """The gradient passes straight through the rounding."""
        exact = (currents / self.thresholds[index]).clamp(0, self.bursts[index])
        return exact + (exact.round() - exact).detach()

    def __call__(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and the mean spikes of a neuron."""
        totals, sizes = [], []

        def fire(index: int, currents: Tensor) -> Tensor:
            spikes = self.spikes(index, currents)
            totals.append(spikes.sum())
            sizes.append(spikes.numel())
            return spikes * self.units[index]

        return self.network(pictures, fire), torch.stack(totals).sum() / sum(sizes)

    @torch.no_grad()
    def unbiased(self, pictures: Tensor) -> Self:
        """Shift the biases, layer by layer, until each channel has the original's mean."""
        biases, means = list(self.network.biases), self.means

        def fire(index: int, currents: Tensor) -> Tensor:
            unit, shift = self.units[index], torch.zeros_like(means[index])
            for _ in range(2):
                spikes = self.spikes(index, currents + shift)
                slope = _by_channel(spikes.sign()) + 0.1
                shift += (means[index] - _by_channel(spikes) * unit) / slope
            biases[index] = biases[index] + shift.flatten()
            return self.spikes(index, currents + shift) * unit

        self.network(pictures, fire)
        return replace(self, network=replace(self.network, biases=biases))

    def levels(self) -> list[Levels]:
        layers = zip(self.thresholds, self.units, self.bursts, self.means, strict=True)
        return [
            Levels(array(threshold).ravel(), array(unit).ravel(), burst, array(mean).ravel())
            for threshold, unit, burst, mean in layers
        ]


def _by_channel(values: Tensor) -> Tensor:
    return values.mean((0, 2, 3))[:, None, None]


def _reach(original: Original) -> list[float]:
    """The weights that one spike of each layer reaches, away from the edges."""

    def each(conv: Folded) -> float:
        return conv.weight[:, 0].size / conv.groups / conv.stride**2

    reach = [*(each(layer.conv) for layer in original.layers[1:]), 1.0]
    for layer in original.layers:
        if layer.shortcut is not None:
            reach[layer.shortcut] += 1 if layer.projection is None else each(layer.projection)
    # The last layer's spikes are only added up. So cheap, they would take the whole budget.
    return [*reach[:-1], original.layers[-1].conv.outputs]


def _observe(
    network: FloatNetwork, pictures: Tensor, head: Tensor
) -> dict[int, tuple[Tensor, int]]:
    """For each firing layer, its channels' (mean, peak, sensitivity) in each picture, and its
    pixels."""
    outputs: dict[int, Tensor] = {}

    def keep(index: int, currents: Tensor) -> Tensor:
        outputs[index] = currents.relu().requires_grad_()
        return outputs[index]

    features = network(pictures, keep) @ head
    # Along a random direction, a squared gradient averages to the sum over all the features.
    gradients = torch.autograd.grad(features, [*outputs.values()], torch.randn_like(features))
    seen = {}
    for index, gradient in zip(outputs, gradients, strict=True):
        output = outputs[index].detach()
        sensitivity = (gradient.square() * output.sign()).mean((2, 3))
        figures = torch.stack([output.mean((2, 3)), output.amax((2, 3)), sensitivity], 1)
        seen[index] = figures, output[0, 0].numel()
    return seen


def _credited(values: Tensor) -> Tensor:
    return values + PRIOR * values.mean() + 1e-20


def calibrate(network: FloatNetwork, pictures: Tensor, head: Tensor, spikes: float) -> Bursting:
    """Units at which a neuron fires `spikes` on average, chosen to spare `features @ head`."""
    parts = [_observe(network, part, head) for part in pictures.split(BATCH)]
    estimated, reach = estimate(network.original), _reach(network.original)
    units = [tensor(each.unit)[:, None, None] for each in estimated]
    means = [tensor(each.mean)[:, None, None] for each in estimated]
    bursts, peaks, fired, neurons = [each.burst for each in estimated], {}, 0.0, 0
    for index, (_, pixels) in parts[0].items():
        figures = torch.cat([seen[index][0] for seen in parts])[..., None, None]
        mean, peak, sensitivity = figures.unbind(1)
        means[index], peaks[index] = mean.mean(0), peak.amax(0)
        ratio = _credited(means[index]) / _credited(sensitivity.mean(0))
        units[index] = (reach[index] * ratio) ** (1 / 3)
        fired += float((means[index] / units[index]).sum()) * pixels
        neurons += len(units[index]) * pixels
    factor = fired / neurons / spikes or 1
    for index, peak in peaks.items():
        units[index] = torch.maximum(units[index] * factor, peak / 255)
        bursts[index] = min(ceil(HEADROOM * float((peak / units[index]).max())) + 1, 255)
    return Bursting(network, units, units, bursts, means).unbiased(pictures)
