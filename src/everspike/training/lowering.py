"""Between a trainable backbone and the int8 network that the engine runs."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np
import torch
from torch import Tensor, nn

from everspike.errors import ModelError
from everspike.graph import (
    INPUT,
    Builder,
    Conv,
    Fire,
    Input,
    Network,
    Readout,
    Round,
    SpikeProduct,
    SumPool,
)
from everspike.graph.weights import Rounding, quantise
from everspike.nn import Backbone, Neuron, SpikingBlock, firing
from everspike.nn.backbones import CURRENT_UNIT, blocks_in, summed
from everspike.nn.transformer import Attention, Neurons, OverlappingPool, Projection

EARLIER_WEIGHT = 4
"""Of a channel's mean in the earlier stage, beside 1 for a cell of the last."""


def _array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().numpy()


def check_neurons(backbone: Backbone) -> None:
    """A user's neuron may have any gradient, but must fire as the engine's do."""
    currents = 2 * torch.randn(8, 256, generator=torch.Generator().manual_seed(0)) + 0.5
    given = currents, torch.linspace(0.5, 1.5, 256), len(currents)
    for number, block in enumerate(backbone.blocks, 1):
        own = block.how.neuron
        if not isinstance(block, Projection) and not torch.allclose(
            own.run(*given), Neuron(own.leak, own.burst).run(*given), atol=1e-3
        ):
            raise ModelError(
                f"the engine cannot run layer {number}: {type(own).__name__} does not fire as a "
                "Neuron of its leak and burst does"
            )


def _pool_before(backbone: Backbone, index: int) -> tuple[int, int]:
    """That of what an operation reads. A block pools after, and the graph before."""
    source = backbone.layers[backbone.wiring[index][0]]
    return source.how.pool if index and isinstance(source, SpikingBlock) else (1, 1)


def _emit(
    graph: Builder, layer: nn.Module, given: int, divisor: float, rounding: Rounding = quantise
) -> int:
    """Add a layer's nodes. The backbone's input to it is the graph's over `divisor`."""
    if isinstance(layer, OverlappingPool):
        return graph.add(SumPool(given, (3, 3), (2, 2), 1))
    if isinstance(layer, Attention):
        query, key, value = (_emit(graph, block, given, divisor) for block in blocks_in(layer))
        product = graph.add(SpikeProduct(query, key, value, scale=layer.scale))
        return _emit(graph, layer.neurons, product, 1)
    assert isinstance(layer, SpikingBlock | Neurons)
    threshold = np.ones(graph.shape(given)[2], np.float32)
    if isinstance(layer, SpikingBlock):
        weight, unit = rounding(_array(layer.weight.permute(2, 3, 1, 0)))
        scale, shift = map(_array, layer.affine())
        arrays = weight, (scale * unit / divisor).astype(np.float32), shift
        given = graph.add(Conv(given, *arrays, layer.stride, layer.padding))
        threshold = _array(layer.threshold).copy()
    if isinstance(layer, Projection):
        return given
    return graph.add(Fire(given, threshold, layer.how.neuron.leak, layer.how.neuron.burst))


def _readout_pool(backbone: Backbone) -> tuple[int, int]:
    rows, columns = _pool_before(backbone, len(backbone.layers))
    return rows * backbone.pool[0], columns * backbone.pool[1]


def _readout_unit(backbone: Backbone) -> float:
    """What one count of the engine's readout is to the linear layer, as a mean over steps."""
    size = CURRENT_UNIT if backbone.reads_currents else 1
    return size / prod(_readout_pool(backbone)) / backbone.steps


def lower(
    backbone: Backbone, source: Input, linear: bool = True, first: Rounding = quantise
) -> Network:
    """Fold batch norm and every average into scales. Without `linear`, the features are what the
    linear layer would read. `first` rounds the first layer."""
    graph, outputs, peaks = Builder(source, backbone.steps), {-1: INPUT}, {-1: source.peak}
    for index, layer in enumerate(backbone.layers):
        pool, sources = _pool_before(backbone, index), backbone.wiring[index]
        try:
            given = graph.gather([outputs[each] for each in sources], pool)
            divisor = prod(pool) * peaks[sources[0]]
            outputs[index] = _emit(graph, layer, given, divisor, quantise if index else first)
        except ModelError as error:
            raise ModelError(f"the engine cannot run layer {index + 1}: {error}") from None
        peaks[index] = 9 if isinstance(layer, OverlappingPool) else 1
    last = graph.gather([outputs[each] for each in backbone.wiring[-1]])
    if backbone.reads_currents:
        last = graph.add(Round(last, np.full(graph.shape(last)[2], 1 / CURRENT_UNIT, np.float32)))
    matrix, unit, bias = None, np.ones(backbone.linear.in_features), None
    if linear:
        (matrix, unit), bias = quantise(_array(backbone.linear.weight).T), backbone.linear.bias
    scale = (unit * _readout_unit(backbone)).astype(np.float32)
    shift = 0 * scale if bias is None else _array(bias).copy()
    return graph.finish(Readout((last,), (_readout_pool(backbone),), scale, shift, matrix))


def with_earlier_layer(backbone: Backbone, network: Network, layer: int) -> Network:
    """Add each channel's total in that layer of a chain to a readout without weights.

    Long training fits the last layer to the base classes. An earlier one keeps more of what tells
    other classes apart.
    """
    (source,) = [node for node in network.nodes if isinstance(node, Conv)][layer + 1].reads
    (height, width, channels), plain = network.signals[source].shape, network.readout
    unit = EARLIER_WEIGHT / height / width / _counts(backbone, layer)
    scale = np.concatenate([plain.scale, np.full(channels, unit, np.float32)])
    sources, pools = (*plain.sources, source), (*plain.pools, (height, width))
    return replace(network, readout=Readout(sources, pools, scale, 0 * scale))


def _counts(backbone: Backbone, layer: int) -> int:
    """How many values the engine sums where that layer's output has their mean."""
    return prod(_pool_before(backbone, layer + 1)) * backbone.steps


def readout_counts(backbone: Backbone, spikes: Sequence[Tensor], earlier: int | None) -> np.ndarray:
    """What the engine's readout would gather from the layers' outputs in PyTorch."""
    parts = [backbone.last(spikes).mean(0) / _readout_unit(backbone)]
    if earlier is not None:
        parts.append(spikes[earlier].mean(0).sum((1, 2)) * _counts(backbone, earlier))
    return _array(torch.cat(parts, 1))


@torch.no_grad()
def restore(backbone: Backbone, network: Network, activity: Tensor) -> None:
    """Give a backbone the convolutions of a network, to train on from there.

    A file holds batch norm folded away, so its statistics are measured again on `activity`, and
    its gain and offset are set to undo them. The linear layer starts afresh.
    """
    if backbone.reads_currents:
        raise ModelError("a transformer cannot start from a model file: use update")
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
