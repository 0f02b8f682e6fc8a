"""A LIF network of ours, rebuilt in SpikingJelly and in snnTorch as favourably as we know how.

The first layer runs once, each other convolution takes all steps in one batch, and outside
training batch norm is folded away and the readout runs once, as in our own engine.
"""

from math import prod

import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.errors import require
from everspike.graph import Conv, Fire, Network, SumPool


class _SpikingJellyNeurons(nn.Module):
    def __init__(self, leak: float) -> None:
        super().__init__()
        library = require("spikingjelly.activation_based.neuron", "peers")
        self.neurons = library.LIFNode(1 / (1 - leak), decay_input=False, step_mode="m")

    def forward(self, currents: Tensor) -> Tensor:
        spikes = self.neurons(currents)
        self.neurons.reset()
        return spikes


class _SnnTorchNeurons(nn.Module):
    def __init__(self, leak: float) -> None:
        super().__init__()
        self.neurons = require("snntorch", "peers").Leaky(leak, reset_mechanism="zero")

    def forward(self, currents: Tensor) -> Tensor:
        voltage, spikes = torch.zeros_like(currents[0]), []
        for current in currents:
            fired, voltage = self.neurons(current, voltage)
            spikes.append(fired)
        return torch.stack(spikes)


LIBRARIES = {"SpikingJelly": _SpikingJellyNeurons, "snnTorch": _SnnTorchNeurons}
LAYOUTS = {"channels last": torch.channels_last, "channels first": torch.contiguous_format}


def _convolution(layer: Conv, neurons: Fire, divisor: int, training: bool) -> nn.Module:
    """Currents in units of the threshold, which both libraries keep at 1."""
    rows, columns, inputs, outputs = layer.weight.shape
    conv = nn.Conv2d(
        inputs, outputs, (rows, columns), layer.stride, layer.padding, bias=not training
    )
    weight = layer.weight * (layer.scale * divisor / neurons.threshold)
    conv.weight.data = torch.from_numpy(weight).permute(3, 2, 0, 1).contiguous()
    if training:
        return nn.Sequential(conv, nn.BatchNorm2d(outputs))
    conv.bias = nn.Parameter(torch.from_numpy(layer.bias / neurons.threshold))
    return conv


class Peer(nn.Module):
    """Maps uint8 (sample, height, width, channel) to features: for each step when training."""

    def __init__(self, network: Network, library: str, layout: str, training: bool) -> None:
        super().__init__()
        self.steps, self.layout = network.steps, LAYOUTS[layout]
        nodes, readout, layers = network.nodes, network.readout, network.layers
        assert readout.weight is not None
        readers = [nodes[index + 1] for index in list(layers)[:-1]]
        self.pools = [node.window if isinstance(node, SumPool) else (1, 1) for node in readers]
        self.pools.append(readout.pools[0])
        divisors = [network.input.peak, *map(prod, self.pools)]
        convolutions = (node for node in nodes if isinstance(node, Conv))
        parts = zip(convolutions, layers.values(), divisors, strict=False)
        self.convolutions = nn.ModuleList(_convolution(*part, training) for part in parts)
        self.neurons = nn.ModuleList(LIBRARIES[library](layer.leak) for layer in layers.values())
        self.linear = nn.Linear(*readout.weight.shape)
        weight = readout.weight * (readout.scale * divisors[-1] * self.steps)
        self.earlier: int | None = None
        """The convolution whose input the readout reads too."""
        if len(readout.sources) > 1:
            _, source = readout.sources
            self.earlier = sum(isinstance(node, Conv) for node in nodes[:source])
            *sides, channels = network.signals[source].shape
            weight[-channels:] *= prod(sides) * divisors[self.earlier] / divisors[-1]
        self.linear.weight.data = torch.from_numpy(weight).T.contiguous()
        self.linear.bias.data = torch.from_numpy(readout.bias.copy())
        self.convolutions.to(memory_format=self.layout)  # type: ignore[call-overload]
        self.train(training)

    def forward(self, images: Tensor) -> Tensor:
        activity = (images / 255).permute(0, 3, 1, 2).contiguous(memory_format=self.layout)
        # The neurons see the axes in the order of memory, so that they keep the layout.
        last, means = self.layout == torch.channels_last, []
        layers = zip(self.convolutions, self.neurons, self.pools, strict=True)
        for number, (convolve, fire, pool) in enumerate(layers):
            if number == self.earlier:
                means.append(activity.mean((2, 3)))
            currents = convolve(activity)
            currents = (currents.movedim(1, 3) if last else currents).unflatten(
                0, (-1, len(images))
            )
            activity = fire(currents.expand(self.steps, *currents.shape[1:])).flatten(0, 1)
            activity = activity.movedim(3, 1) if last else activity
            if pool != (1, 1):
                activity = functional.avg_pool2d(activity, pool)
        spikes = activity.movedim(1, 3).reshape(self.steps, len(images), -1)
        for mean in means:
            spikes = torch.cat([spikes, mean.view(self.steps, len(images), -1)], 2)
        return self.linear(spikes if self.training else spikes.mean(0))
