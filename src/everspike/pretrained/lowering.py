"""From a float network and its levels to the int8 graph that the engine runs."""

from collections.abc import Sequence

import numpy as np

from everspike.engine.weights import has_runs, run_reach
from everspike.graph import (
    INPUT,
    Add,
    Builder,
    Conv,
    Fire,
    Input,
    MaxPool,
    Network,
    Readout,
    Round,
    Scale,
)
from everspike.pretrained.levels import BURST, ONE, Levels, estimate, fixed, typical
from everspike.pretrained.original import Folded, Original

TAPER = 3
"""A stage's cells are first averaged in windows of this side, so that over seven cells the weights
run 1, 2, 3, 3, 3, 2, 1. What was photographed is mostly in the middle."""


def _floats(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)


def round_kernels(weight: np.ndarray, peak: int = 255) -> tuple[np.ndarray, np.ndarray]:
    """int8 weights for (row, column, input, output), and what one is worth in each output.

    Each kernel keeps its sum: the weights nearest a half round the other way. Neighbouring pixels
    are alike, so the errors then cancel. A channel's weights shrink until their products with input
    bytes up to `peak` fit 16 bits in twos or eights, which AVX2 multiplies far more quickly.
    """
    scale = np.maximum(abs(weight).max((0, 1, 2)), 1e-12) / 127
    if has_runs(weight, run := 4 if peak <= 128 else 1):
        room = (2**15 - 1) // peak - 2 * run  # Rounding may add 1 to each weight.
        scale = scale * np.maximum(run_reach(fixed(weight / scale), run) / (room * ONE), 1)
    exact = (weight / scale).reshape(-1, *weight.shape[2:])
    rounded = np.rint(exact)
    if len(exact) > 1:
        errors = fixed(exact - rounded)
        missing = (errors.sum(0) + ONE // 2) // ONE
        ranks = (-errors * np.sign(missing)).argsort(0, kind="stable").argsort(0)
        rounded += np.sign(missing) * (ranks < abs(missing))
    return rounded.clip(-127, 127).astype(np.int8).reshape(weight.shape), scale


def _by_input(values: np.ndarray, conv: Folded) -> np.ndarray:
    """A value for each input channel, shaped to multiply (row, column, input, output)."""
    return values[:, None] if conv.groups == 1 else values[None, :]


def _conv(
    graph: Builder, source: int, conv: Folded, given: Levels, threshold: np.ndarray, lift: float
) -> Conv:
    """Its bias makes up for the mean current that rounding the weights loses."""
    exact = conv.weight.transpose(2, 3, 1, 0) * _by_input(given.unit, conv)
    signal = graph.signals[source]
    weight, scale = round_kernels(exact, int(signal.high - signal.low))
    spikes = _by_input(given.mean / given.unit, conv)
    lost = fixed((exact / scale - weight) * spikes).sum((0, 1, 2)) / ONE * scale
    scale, bias = _floats(scale / threshold), _floats((conv.bias + lost) / threshold + lift)
    return Conv(source, weight, scale, bias, conv.stride, conv.padding, conv.groups)


def _stem(original: Original, threshold: np.ndarray) -> Conv:
    """The original subtracts the mean colour and then pads with zeros. Padding with the mean, to
    the nearest grey level, lets the subtraction move into the bias."""
    conv = original.layers[0].conv
    weight, scale = round_kernels(conv.weight.transpose(2, 3, 1, 0) / original.deviation[:, None])
    taken = (weight * fixed(original.mean)[:, None]).sum((0, 1, 2)) / ONE * scale
    scale, bias = _floats(scale / threshold), _floats((conv.bias - taken) / threshold + 0.5)
    fill = tuple(map(round, original.mean.tolist()))
    return Conv(INPUT, weight, scale, bias, conv.stride, conv.padding, fill=fill)


def is_tapered(cells: Sequence[int]) -> bool:
    return min(cells) > TAPER + 1


def _pooled(graph: Builder, source: int, levels: Levels) -> tuple[int, np.ndarray]:
    """The node to read a stage from, and the output that one of its total stands for."""
    unit, ones = levels.unit, np.ones(len(levels.unit), np.float32)
    if is_tapered(graph.shape(source)[:2]):
        gain = min(BURST / (TAPER**2 * levels.burst), 1)
        window = np.ones((TAPER, TAPER, 1, len(unit)), np.int8)
        summed = graph.add(Conv(source, window, gain * ones, 0 * ones, groups=len(unit)))
        source, unit = graph.add(Round(summed, ones)), unit / (gain * TAPER**2)
    height, width, _ = graph.shape(source)
    return source, unit / (height * width)


def lower(original: Original, levels: Sequence[Levels], source: Input) -> Network:
    """Currents are divided by their thresholds, which become 1. A bias of 1/2 then rounds."""
    graph, outputs = Builder(source), list[int]()
    for index, (layer, own) in enumerate(zip(original.layers, levels, strict=True)):
        if index == 0:
            node = graph.add(_stem(original, own.threshold))
        else:
            lift = 0.5 * layer.fires
            node = graph.add(
                _conv(graph, outputs[-1], layer.conv, levels[index - 1], own.threshold, lift)
            )
        if layer.max_pool:
            node = graph.add(MaxPool(node, (3, 3), (2, 2), 1))
        if layer.shortcut is not None:
            earlier, given = outputs[layer.shortcut], levels[layer.shortcut]
            added = (
                Scale(earlier, _floats(given.unit / own.threshold))
                if layer.projection is None
                else _conv(graph, earlier, layer.projection, given, own.threshold, 0)
            )
            node = graph.add(Add((node, graph.add(added))))
        ones = np.ones(layer.conv.outputs, np.float32)
        end = Fire(node, ones, leak=0.0, burst=own.burst) if layer.fires else Round(node, ones)
        outputs.append(graph.add(end))

    sources, scales = [], []
    for index, weight in stage_weights(original).items():
        node, unit = _pooled(graph, outputs[index], levels[index])
        sources.append(node)
        scales.append(unit * weight)
    scale = _floats(np.concatenate(scales))
    pools = tuple(graph.shape(node)[:2] for node in sources)
    return graph.finish(Readout(tuple(sources), pools, scale, 0 * scale))


def stage_weights(original: Original) -> dict[int, float]:
    """What each stage's mean outputs are multiplied by."""
    levels = estimate(original)
    return {
        index: weight / (typical(levels[index].mean) + 1e-12)
        for index, weight in original.stages.items()
    }
