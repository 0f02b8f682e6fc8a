"""Between a trainable backbone and the int8 network that the engine runs."""

from math import prod

import numpy as np
import torch
from torch import Tensor

from everspike.errors import ModelError
from everspike.network import Input, Network, Readout, SpikingConv
from everspike.nn import Backbone, firing


def _array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().numpy()


def quantise(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 weights, and the size of one unit for each output, which is the last axis."""
    unit = np.maximum(np.abs(weight).reshape(-1, weight.shape[-1]).max(0), 1e-12) / 127
    return np.ascontiguousarray(np.rint(weight / unit), np.int8), unit


def linear_map(backbone: Backbone) -> tuple[np.ndarray, np.ndarray]:
    """The backbone's last layer as (input, feature) weights and a bias."""
    return _array(backbone.linear.weight).T, _array(backbone.linear.bias)


def lower(backbone: Backbone, source: Input, readout: tuple[np.ndarray, np.ndarray]) -> Network:
    """Fold batch norm and every average into scales. `readout` takes the linear layer's place."""
    layers, pool, divisor = [], (1, 1), source.peak
    for block in backbone.blocks:
        weight, unit = quantise(_array(block.weight.permute(2, 3, 1, 0)))
        scale, shift = map(_array, block.affine())
        neuron = block.how.neuron
        layers.append(
            SpikingConv(
                weight,
                (scale * unit / divisor).astype(np.float32),
                shift,
                _array(block.threshold).copy(),
                neuron.leak,
                neuron.burst,
                pool,
                padding=1,
            )
        )
        pool, divisor = block.how.pool, prod(block.how.pool)
    steps = backbone.blocks[0].how.steps
    weight, unit = quantise(readout[0])
    scale, bias = (unit / divisor / steps).astype(np.float32), readout[1].astype(np.float32)
    return Network(source, steps, tuple(layers), Readout(weight, scale, bias, pool))


@torch.no_grad()
def restore(backbone: Backbone, network: Network, activity: Tensor) -> None:
    """Give a backbone the convolutions of a network, to train on from there.

    A file holds batch norm folded away, so its statistics are measured again on `activity`, and
    its gain and offset are set to undo them. The linear layer starts afresh.
    """
    shapes = [tuple(block.weight.permute(2, 3, 1, 0).shape) for block in backbone.blocks]
    if shapes != [layer.weight.shape for layer in network.layers]:
        raise ModelError("the starting model has another backbone, or another kind of input")
    backbone.eval()
    for index, (block, layer) in enumerate(zip(backbone.blocks, network.layers, strict=True)):
        divisor = prod(layer.pool) * (network.input.peak if index == 0 else 1)
        # Another kind of neuron gets currents in proportion to its range, at a threshold of 1.
        ratio = (block.how.neuron.burst / layer.burst) ** 0.5 / layer.threshold
        weight = torch.from_numpy(layer.weight * layer.scale * divisor * ratio)
        block.weight.copy_(weight.permute(3, 2, 0, 1))
        mean, square = firing.moments(block.convolve(activity))
        block.mean.copy_(mean)
        block.variance.copy_((square - mean.square()).clamp(min=0))
        block.gain.copy_((block.variance + firing.EPSILON).sqrt())
        block.offset.copy_(mean + torch.from_numpy(layer.bias * ratio).to(mean))
        activity = block(activity)
