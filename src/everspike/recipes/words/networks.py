"""The two networks. Their neurons fire one burst each, so they have no memory over time."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.graph import INPUT, Builder, Conv, Fire, Input, Network, Readout
from everspike.graph.weights import quantise
from everspike.nn.block import SpikingBlock
from everspike.nn.firing import Firing
from everspike.nn.neuron import Neuron
from everspike.recipes.words.teacher import FLOATS


class Layer(NamedTuple):
    channels: int
    pool: tuple[int, int] = (1, 1)
    """Over (band, frame), after firing."""
    kernel: tuple[int, int] = (3, 3)
    stride: int = 1
    padding: int = 1
    burst: int = 4


class Design(NamedTuple):
    layers: tuple[Layer, ...]
    """The last spans all the bands that are left, and ends with `PLACES` places in time."""
    features: int
    rate_penalty: float


PLACES = 4
DESIGNS = {
    "words": Design(
        (
            Layer(32, kernel=(5, 5), stride=2, padding=2),
            Layer(64, (2, 2)),
            Layer(96, (2, 2)),
            Layer(128),
            Layer(128),
            Layer(256, (1, 2), (4, 3), padding=0, burst=12),
        ),
        features=128,
        rate_penalty=0.5,
    ),
    "words-tiny": Design(
        (
            Layer(16, kernel=(5, 5), stride=2, padding=2),
            Layer(32, (2, 2)),
            Layer(32, (2, 2)),
            Layer(64),
            Layer(64, (2, 1)),
            Layer(128, (1, 2), (2, 3), padding=0, burst=12),
        ),
        features=64,
        rate_penalty=2.5,
    ),
}


class _Block(SpikingBlock):
    """Any kernel. Those that cannot train in bytes multiply patches."""

    def __init__(self, inputs: int, layer: Layer) -> None:
        how = Firing(Neuron(burst=layer.burst, gradient="surrogate"), 1, layer.pool)
        super().__init__(inputs, layer.channels, how, stride=layer.stride)
        weight = nn.Conv2d(inputs, layer.channels, layer.kernel).weight.detach()
        self.weight = nn.Parameter(weight.contiguous(memory_format=torch.channels_last))
        self.padding = layer.padding

    def convolve(self, activity: Tensor) -> Tensor:
        plain = self.stride == self.padding == 1 and activity.shape[-1] % 32 == 0
        if plain or not self.training:
            return super().convolve(activity)
        images, weight = activity[0].to(FLOATS), self.weight.to(FLOATS)
        if self.padding:
            found = functional.conv2d(
                images.permute(0, 3, 1, 2), weight, None, self.stride, self.padding
            )
            return found.permute(0, 2, 3, 1).float()[None]
        columns = images.transpose(1, 2).flatten(2)
        places = columns.shape[1] - weight.shape[3] + 1
        patches = torch.cat([columns[:, n : n + places] for n in range(weight.shape[3])], 2)
        return (patches @ weight.permute(0, 3, 2, 1).flatten(1).T).float()[None, :, None]


class WordNetwork(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        widths = [1, *(layer.channels for layer in design.layers)]
        self.design, self.blocks = design, list(map(_Block, widths, design.layers))
        self.layers = nn.ModuleList(self.blocks)
        self.linear = nn.Linear(PLACES * widths[-1], design.features, bias=False)
        self.norm = nn.BatchNorm1d(design.features, affine=False)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """From uint8 (sample, band, frame), the features, and the work of the convolutions as a
        share of what it would be if every neuron fired once."""
        spikes = self.blocks[0](pictures[None, ..., None] / 255)
        done, most = torch.zeros(()), 0
        for block in self.blocks[1:]:
            work = spikes[0, 0].numel() * block.weight[:, 0].numel()
            done, most = done + _Mean.apply(spikes) * work, most + work
            spikes = block(spikes)
        last = spikes[0].flatten(1)
        # A picture that lacks its start has only the later places.
        features = functional.linear(last, self.linear.weight[:, -last.shape[1] :])
        return self.norm(features), done / most

    @torch.no_grad()
    def lowered(self, source: Input) -> Network:
        """The int8 network, with batch norm and every average folded into its scales. Its
        features are the last layer's pooled spikes: `projection` makes the trained ones."""
        graph, index, pool = Builder(source), INPUT, (1, 1)
        for block, layer in zip(self.blocks, self.design.layers, strict=True):
            weight, unit = quantise(block.weight.permute(2, 3, 1, 0).numpy())
            scale, bias = (each.numpy() for each in block.affine())
            scale = scale * unit / (source.peak if index == INPUT else prod(pool))
            given = graph.gather([index], pool)
            currents = graph.add(Conv(given, weight, scale, bias, layer.stride, layer.padding))
            index = graph.add(Fire(currents, np.ones_like(bias), 0.0, layer.burst))
            pool = layer.pool
        scale = np.full(self.linear.in_features, 1 / prod(pool), np.float32)
        return graph.finish(Readout((index,), (pool,), scale, 0 * scale))

    @torch.no_grad()
    def projection(self) -> np.ndarray:
        """(pooled spike count, feature), but for a shift."""
        assert self.norm.running_var is not None
        return (self.linear.weight.T * self.norm.running_var.rsqrt()).numpy()


class _Mean(torch.autograd.Function):
    """A mean whose gradient is one number seen many times, and not a large array."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        ctx.shape = values.shape
        return values.mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return (gradient / ctx.shape.numel()).expand(ctx.shape)
