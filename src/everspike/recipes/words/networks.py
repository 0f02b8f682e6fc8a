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


class Layer(NamedTuple):
    channels: int
    pool: tuple[int, int] = (1, 1)
    """Over (band, frame), after firing."""
    kernel: int = 3
    stride: int = 1


class Design(NamedTuple):
    layers: tuple[Layer, ...]
    features: int
    """Of the whitened readout."""
    read: int
    """How many of the last layers it reads."""
    shrinkage: float
    rate_penalty: float


BURST = 4
TRAINED = 128
"""The features that the losses see. The spikes before them suit real speech better."""
CELLS = 2 * 3
"""What the last pool leaves of the bands and frames."""
DESIGNS = {
    "words": Design(
        (
            Layer(32, kernel=5, stride=2),
            Layer(64, (2, 2)),
            Layer(96),
            Layer(96, (2, 2)),
            Layer(128),
            Layer(256, (2, 3)),
        ),
        features=160,
        read=2,
        shrinkage=0.1,
        rate_penalty=1.0,
    ),
    "words-tiny": Design(
        (
            Layer(16, kernel=5, stride=2),
            Layer(32, (2, 2)),
            Layer(64, (2, 2)),
            Layer(64),
            Layer(96, (2, 3)),
        ),
        features=64,
        read=1,
        shrinkage=1.0,
        rate_penalty=2.5,
    ),
}


def _block(inputs: int, layer: Layer) -> SpikingBlock:
    how = Firing(Neuron(burst=BURST, gradient="surrogate"), 1, layer.pool)
    return SpikingBlock(inputs, layer.channels, how, layer.kernel, layer.stride)


class WordNetwork(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        widths = [1, *(layer.channels for layer in design.layers)]
        self.design, self.blocks = design, list(map(_block, widths, design.layers))
        self.layers = nn.ModuleList(self.blocks)
        self.linear = nn.Linear(CELLS * widths[-1], TRAINED, bias=False)
        self.norm = nn.BatchNorm1d(TRAINED, affine=False)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """From uint8 (sample, band, frame), the features, and the work of the convolutions as a
        share of what it would be if every neuron fired once."""
        spikes = self.blocks[0](pictures[None, ..., None] / 255)
        done, most = torch.zeros(()), 0
        for block in self.blocks[1:]:
            work = spikes[0, 0].numel() * block.weight[:, 0].numel()
            done, most = done + _Mean.apply(spikes) * work, most + work
            spikes = block(spikes)
        last = spikes[0].transpose(1, 2).flatten(1)
        # A picture that lacks its start has only the later places.
        features = functional.linear(last, self.linear.weight[:, -last.shape[1] :])
        return self.norm(features), done / most

    @torch.no_grad()
    def lowered(self, source: Input) -> Network:
        """The int8 network, with batch norm and every average folded into its scales. Its
        features are the last layers' pooled spikes."""
        graph, index, pool, fired = Builder(source), INPUT, (1, 1), list[int]()
        for block, layer in zip(self.blocks, self.design.layers, strict=True):
            weight, unit = quantise(block.weight.permute(2, 3, 1, 0).numpy())
            scale, bias = (each.numpy() for each in block.affine())
            scale = scale * unit / (source.peak if index == INPUT else prod(pool))
            given = graph.gather([index], pool)
            currents = graph.add(Conv(given, weight, scale, bias, block.stride, block.padding))
            index = graph.add(Fire(currents, np.ones_like(bias), 0.0, BURST))
            pool, fired = layer.pool, [index, *fired]
        read = tuple(fired[: self.design.read])
        size = CELLS * sum(graph.shape(each)[2] for each in read)
        scale = np.full(size, 1 / prod(pool), np.float32)
        return graph.finish(Readout(read, (pool,) * len(read), scale, 0 * scale))


class _Mean(torch.autograd.Function):
    """A mean whose gradient is one number seen many times, and not a large array."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        ctx.shape = values.shape
        return values.mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return (gradient / ctx.shape.numel()).expand(ctx.shape)
