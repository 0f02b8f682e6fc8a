"""The layers of Spikingformer (Zhou et al. 2023), whose shortcuts carry currents.

    x = x + Projection(Attention(Neurons(x)));  x = x + Projection(SpikingBlock(Neurons(x)))

Each maps (step, sample, height, width, channel) to the same axes. A token is a row and column.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.nn.block import SpikingBlock
from everspike.nn.firing import Firing
from everspike.nn.neuron import Neuron


@dataclass(frozen=True)
class _Unfired(Neuron):
    def step(self, current: Tensor, kept: Tensor, threshold: Tensor) -> tuple[Tensor, Tensor]:
        return current, kept


class Projection(SpikingBlock):
    """A convolution and batch norm, with no neurons."""

    def __init__(self, inputs: int, outputs: int, how: Firing, kernel: int = 1) -> None:
        unfired = Firing(_Unfired(burst=how.neuron.burst), how.steps)
        super().__init__(inputs, outputs, unfired, kernel)


class Neurons(nn.Module):
    """Neurons with no weights, at a threshold of 1."""

    def __init__(self, how: Firing) -> None:
        super().__init__()
        self.how = how

    def forward(self, currents: Tensor) -> Tensor:
        voltages = currents.float()
        return self.how.neuron.run(voltages, voltages.new_ones(()), self.how.steps).to(currents)


class OverlappingPool(nn.Module):
    """The mean of 3x3 windows, two apart. The padding counts."""

    def forward(self, spikes: Tensor) -> Tensor:
        pooled = functional.avg_pool2d(spikes.flatten(0, 1).permute(0, 3, 1, 2), 3, 2, 1)
        return pooled.permute(0, 2, 3, 1).unflatten(0, spikes.shape[:2])


class Attention(nn.Module):
    """Neurons(Q K^T V / 8), with one head, for each step. A burst counts as a share of the longest,
    or the product of three would keep every neuron firing."""

    def __init__(self, width: int, how: Firing) -> None:
        super().__init__()
        self.query, self.key, self.value = (SpikingBlock(width, width, how, 1) for _ in range(3))
        self.neurons, self.scale = Neurons(how), 1 / (8 * how.neuron.burst**3)

    def forward(self, spikes: Tensor, prompts: Tensor | None = None) -> Tensor:
        """`prompts` are the currents of more tokens to attend to, as (sample, token, channel)."""
        tokens = read = spikes.flatten(2, 3)[:, :, None]
        if prompts is not None:
            read = torch.cat([tokens, self.neurons(prompts[None, :, None])], 3)
        product = self.query(tokens) @ (self.key(read).mT @ self.value(read))
        return self.neurons(self.scale * product).reshape(spikes.shape)
