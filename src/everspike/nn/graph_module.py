"""Any network of the engine as a PyTorch module, so that it can be trained from its file alone.

Signals are (frame, sample, height, width, channel), in the engine's own units. Every parameter
starts at zero and is a change, in units of what it changes, so that one learning rate suits all.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike import graph
from everspike.errors import ModelError
from everspike.graph.weights import Rounding, quantise
from everspike.nn import bytewise, firing, gradients
from everspike.nn.neuron import Neuron


class Tunable(nn.Module):
    """int8 weights with a scale and a bias for each output.

    A file has no batch norm. In its place, each output keeps the mean that it had on the first
    batch however its weights move, since spikes are positive and would push it all one way.
    """

    start: Tensor
    bias: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, weight: np.ndarray, scale: np.ndarray, bias: np.ndarray, pace: float):
        """`weight` is (..., input, output). It moves at `pace`, beside 1 for gains and shifts."""
        super().__init__()
        self.pace, self.measured = pace, False
        self.register_buffer("start", torch.from_numpy(weight * scale), persistent=False)
        self.register_buffer("bias", torch.tensor(bias), persistent=False)
        self.register_buffer("centre", torch.zeros(weight.shape[-2:]), persistent=False)
        self.register_buffer("spread", torch.zeros(len(bias)), persistent=False)
        self.change = nn.Parameter(torch.zeros_like(self.start), requires_grad=pace > 0)
        self.gain, self.shift = (nn.Parameter(torch.zeros(len(bias))) for _ in range(2))

    def measure(self, inputs: Tensor, outputs: Tensor) -> None:
        means = inputs.flatten(0, -2).mean(0).view(-1, len(self.centre))
        self.centre = means.repeat_interleave(len(self.bias) // len(means), 0).T
        self.spread, self.measured = outputs.flatten(0, -2).std(0), True

    def values(self) -> tuple[Tensor, Tensor]:
        """Today's float weight and bias."""
        size = self.start.flatten(0, -2).square().mean(0).sqrt()
        weight = (self.start + self.change * (self.pace * size)) * self.gain.exp()
        moved = ((weight - self.start) * self.centre).flatten(0, -2).sum(0)
        return weight, self.bias - moved + self.shift * self.spread

    def forward(self, inputs: Tensor, apply: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        weight, bias = self.values()
        outputs = apply(inputs, weight) + bias
        if not self.measured:
            self.measure(inputs.detach(), outputs.detach())
        return outputs

    def fields(self, rounding: Rounding) -> dict[str, np.ndarray]:
        weight, bias = (each.detach().cpu().numpy() for each in self.values())
        whole, unit = rounding(weight)
        return {"weight": whole, "scale": unit.astype(np.float32), "bias": bias}


def _as_images(operation: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    images = operation(values.flatten(0, 1).permute(0, 3, 1, 2))
    return images.permute(0, 2, 3, 1).unflatten(0, values.shape[:2])


def _convolve(node: graph.Conv, values: Tensor, weight: Tensor) -> Tensor:
    weight, padding = weight.permute(3, 2, 0, 1), node.padding
    if node.fill:
        fill, margin = values.new_tensor(node.fill), (0, 0, *[padding] * 4)
        values, padding = functional.pad(values - fill, margin) + fill, 0
    if node.stride == padding == 1 and weight.requires_grad:
        currents = bytewise.convolve(values, weight)
        if currents is not None:
            return currents
    how = node.stride, padding, 1, node.groups
    return _as_images(lambda images: functional.conv2d(images, weight, None, *how), values)


def _fire(node: graph.Fire, steps: int, currents: Tensor) -> Tensor:
    threshold = currents.new_tensor(node.threshold)
    if steps == 1:
        plain = (node.threshold == 1).all()
        return gradients.staircase(currents if plain else currents / threshold, node.burst)
    return Neuron(node.leak, node.burst).run(currents / threshold, threshold.new_ones(()), steps)


def _round(node: graph.Round, steps: int, currents: Tensor) -> Tensor:
    values = (currents * currents.new_tensor(node.gain)).clamp(-128, 127)
    return values + (values.round() - values).detach()


def _sum_pool(node: graph.SumPool, steps: int, values: Tensor) -> Tensor:
    padded = functional.pad(values, (0, 0, *[node.padding] * 4)) if node.padding else values
    how: Any = node.window, node.stride, 0, False, True, 1
    return _as_images(lambda images: functional.avg_pool2d(images, *how), padded)


def _max_pool(node: graph.MaxPool, steps: int, values: Tensor) -> Tensor:
    padded = functional.pad(values, (0, 0, *[node.padding] * 4), value=-torch.inf)
    return _as_images(lambda each: functional.max_pool2d(each, node.window, node.stride), padded)


def _spike_product(node: graph.SpikeProduct, steps: int, *spikes: Tensor) -> Tensor:
    query, key, value = (
        s.flatten(2, 3).unflatten(3, (node.heads, -1)).transpose(2, 3) for s in spikes
    )
    return (query @ (key.mT @ value)).transpose(2, 3).reshape(spikes[0].shape) * node.scale


FIXED: dict[type, Callable[..., Tensor]] = {
    graph.Fire: _fire,
    graph.Round: _round,
    graph.Scale: lambda node, steps, values: values * values.new_tensor(node.scale),
    graph.Add: lambda node, steps, first, *others: sum(others, first),
    graph.SumPool: _sum_pool,
    graph.MaxPool: _max_pool,
    graph.SpikeProduct: _spike_product,
}
"""How each node without weights runs, given the steps and what it reads."""


class GraphModule(nn.Module):
    """Maps the engine's input to the readout's features. Its first batch should be a typical one.

    Weights move at `pace`, beside 1 for gains and shifts. At 0 they stay as they are.
    """

    def __init__(self, network: graph.Network, pace: float) -> None:
        super().__init__()
        self.source, self.tunable = network, nn.ModuleDict()
        parts: dict[str, Any] = {"readout": network.readout}
        for index, node in enumerate(network.nodes):
            if isinstance(node, graph.Conv):
                parts[str(index)] = node
            elif type(node) not in FIXED:
                raise ModelError(f"node {index} ({node.TAG}) cannot be trained")
        for key, part in parts.items():
            if part.weight is not None:
                self.tunable[key] = Tunable(part.weight, part.scale, part.bias, pace)

    def forward(self, inputs: Tensor) -> Tensor:
        network, signals = self.source, {graph.INPUT: inputs}
        for index, node in enumerate(network.nodes):
            given = [signals[source] for source in node.reads]
            if isinstance(node, graph.Conv):
                signals[index] = self.tunable[str(index)](*given, partial(_convolve, node))
            else:
                signals[index] = FIXED[type(node)](node, network.steps, *given)
        readout = network.readout
        totals = [
            firing.average(signals[source], pool).mean(0).flatten(1) * (prod(pool) * network.steps)
            for source, pool in zip(readout.sources, readout.pools, strict=True)
        ]
        joined = torch.cat(totals, 1)
        if readout.weight is None:
            return joined * joined.new_tensor(readout.scale) + joined.new_tensor(readout.bias)
        return self.tunable["readout"](joined, torch.matmul)

    def network(self, first: Rounding = quantise) -> graph.Network:
        """With today's weights, in int8. `first` rounds a convolution of the whole input."""

        def tuned(key: object, part: Any) -> Any:
            own: Any = getattr(self.tunable, str(key), None)
            if own is None:
                return part
            whole = isinstance(part, graph.Conv) and part.groups == 1
            rounding = first if whole and graph.INPUT in part.reads else quantise
            return replace(part, **own.fields(rounding))

        nodes = tuple(tuned(*each) for each in enumerate(self.source.nodes))
        return replace(self.source, nodes=nodes, readout=tuned("readout", self.source.readout))
