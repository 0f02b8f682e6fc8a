"""Between a trainable backbone and the int8 network that the engine runs."""

from math import prod

import numpy as np
import torch
from torch import Tensor

from everspike.errors import ModelError
from everspike.graph import INPUT, Builder, Conv, Fire, Input, Network, Readout
from everspike.graph.weights import quantise
from everspike.nn import Backbone, Neuron, firing
from everspike.nn.backbones import summed


def _array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().numpy()


def check_neurons(backbone: Backbone) -> None:
    """A user's neuron may have any gradient, but must fire as the engine's do."""
    currents = 2 * torch.randn(8, 256, generator=torch.Generator().manual_seed(0)) + 0.5
    given = currents, torch.linspace(0.5, 1.5, 256), len(currents)
    for number, block in enumerate(backbone.blocks, 1):
        own = block.how.neuron
        if not torch.allclose(own.run(*given), Neuron(own.leak, own.burst).run(*given), atol=1e-3):
            raise ModelError(
                f"the engine cannot run layer {number}: {type(own).__name__} does not fire as a "
                "Neuron of its leak and burst does"
            )


def _pool_before(backbone: Backbone, index: int) -> tuple[int, int]:
    """That of what an operation reads. A block pools after, and the graph before."""
    return backbone.blocks[backbone.wiring[index][0]].how.pool if index else (1, 1)


def lower(backbone: Backbone, source: Input, linear: bool = True) -> Network:
    """Fold batch norm and every average into scales. Without `linear`, the features are what the
    linear layer would read."""
    steps = backbone.blocks[0].how.steps
    graph, fired = Builder(source, steps), {-1: INPUT}
    for index, block in enumerate(backbone.blocks):
        pool, neuron = _pool_before(backbone, index), block.how.neuron
        weight, unit = quantise(_array(block.weight.permute(2, 3, 1, 0)))
        scale, shift = map(_array, block.affine())
        scale = scale * unit / (prod(pool) * (source.peak if index == 0 else 1))
        try:
            given = graph.gather([fired[each] for each in backbone.wiring[index]], pool)
            arrays = weight, scale.astype(np.float32), shift
            currents = graph.add(Conv(given, *arrays, block.stride, block.padding))
            threshold = _array(block.threshold).copy()
            fired[index] = graph.add(Fire(currents, threshold, neuron.leak, neuron.burst))
        except ModelError as error:
            raise ModelError(f"the engine cannot run layer {index + 1}: {error}") from None
    last = graph.gather([fired[each] for each in backbone.wiring[-1]])
    rows, columns = _pool_before(backbone, len(backbone.blocks))
    pool = rows * backbone.pool[0], columns * backbone.pool[1]
    matrix, unit, bias = None, np.ones(backbone.linear.in_features), None
    if linear:
        (matrix, unit), bias = quantise(_array(backbone.linear.weight).T), backbone.linear.bias
    scale = (unit / prod(pool) / steps).astype(np.float32)
    shift = 0 * scale if bias is None else _array(bias).copy()
    return graph.finish(Readout((last,), (pool,), scale, shift, matrix))


@torch.no_grad()
def restore(backbone: Backbone, network: Network, activity: Tensor) -> None:
    """Give a backbone the convolutions of a network, to train on from there.

    A file holds batch norm folded away, so its statistics are measured again on `activity`, and
    its gain and offset are set to undo them. The linear layer starts afresh.
    """
    layers = list(network.layers.values())
    convolutions = [node for node in network.nodes if isinstance(node, Conv)]
    shapes = [tuple(block.weight.permute(2, 3, 1, 0).shape) for block in backbone.blocks]
    if shapes != [node.weight.shape for node in convolutions] or len(layers) != len(shapes):
        raise ModelError(
            "the starting model has another backbone: leave out --backbone, or use update"
        )
    backbone.eval()
    spikes: list[Tensor] = []
    parts = zip(backbone.blocks, convolutions, layers, strict=True)
    for index, (block, node, layer) in enumerate(parts):
        divisor = prod(_pool_before(backbone, index)) * (network.input.peak if index == 0 else 1)
        # Another kind of neuron gets currents in proportion to its range, at a threshold of 1.
        ratio = (block.how.neuron.burst / layer.burst) ** 0.5 / layer.threshold
        weight = torch.from_numpy(node.weight * node.scale * divisor * ratio)
        block.weight.copy_(weight.permute(3, 2, 0, 1))
        given = summed(spikes, backbone.wiring[index]) if index else activity
        mean, square = firing.moments(block.convolve(given))
        block.mean.copy_(mean)
        block.variance.copy_((square - mean.square()).clamp(min=0))
        block.gain.copy_((block.variance + firing.EPSILON).sqrt())
        block.offset.copy_(mean + torch.from_numpy(node.bias * ratio).to(mean))
        spikes.append(block(given))
