"""Each type of node as standard float32 ONNX operations, with the steps unrolled.

A signal is a (sample, channel, height, width) tensor for each step. Sums of whole numbers are exact
in float32, and every other operation comes in the engine's order.
"""

from collections.abc import Sequence
from functools import reduce, singledispatch
from math import prod
from typing import Any, NamedTuple

import numpy as np

from everspike.errors import ModelError, require
from everspike.graph import (
    INPUT,
    Add,
    Conv,
    Fire,
    MaxPool,
    Network,
    Node,
    Round,
    Scale,
    Signal,
    SpikeProduct,
    SumPool,
)


class OnnxBuilder:
    """Builds nodes, and hands back the earlier one when asked for the same again. That is what
    shares weights between steps, and runs a still image's first convolution once."""

    def __init__(self) -> None:
        self.onnx = require("onnx", "export")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names: dict[object, str] = {}

    def __call__(self, operation: str, *inputs: Any, name: str = "", **options: Any) -> str:
        """An input is a tensor's name, an array, or a number, which becomes a float32."""
        sources = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        key = operation, name, *sources, repr(options)
        if key not in self._names:
            self._names[key] = name or f"{operation.lower()}_{len(self.nodes)}"
            node = self.onnx.helper.make_node(operation, sources, [self._names[key]], **options)
            self.nodes.append(node)
        return self._names[key]

    def cast(self, values: str | np.ndarray, to: str = "FLOAT") -> str:
        return self("Cast", values, to=getattr(self.onnx.TensorProto, to))

    def total(self, parts: Sequence[str]) -> str:
        return reduce(lambda left, right: self("Add", left, right), parts)

    def _constant(self, value: np.ndarray | float) -> str:
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float32)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._names:
            self._names[key] = f"constant_{len(self.constants)}"
            self.constants.append(self.onnx.numpy_helper.from_array(array, self._names[key]))
        return self._names[key]


class Step(NamedTuple):
    """What a node is given at one step."""

    add: OnnxBuilder
    inputs: Sequence[str]
    output: Signal
    memory: dict[str, str]
    """Whatever the node left there at the step before."""


def _channels(values: Any) -> np.ndarray:
    return np.asarray(values, np.float32).reshape(-1, 1, 1)


def _summed(add: OnnxBuilder, values: str, window: Any, stride: Any, padding: int = 0) -> str:
    if prod(window) == prod(stride) == 1:
        return values
    options = {"kernel_shape": window, "strides": stride, "pads": [padding] * 4}
    mean = add("AveragePool", values, count_include_pad=1, **options)
    return add("Round", add("Mul", mean, prod(window)))


@singledispatch
def translate(node: Node, step: Step) -> str:
    """The node's output at this step."""
    raise ModelError(f"ONNX export has no form for a {node.TAG} node")


@translate.register
def _(node: Conv, step: Step) -> str:
    add, (values,), padding = step.add, step.inputs, node.padding
    if node.fill:
        fill, margins = _channels(node.fill), np.array([0, 0, padding, padding] * 2, np.int64)
        values, padding = add("Add", add("Pad", add("Sub", values, fill), margins), fill), 0
    kernel = add.cast(node.weight.transpose(3, 2, 0, 1))
    options: dict[str, Any] = {"strides": [node.stride] * 2, "pads": [padding] * 4}
    # Rounding changes no whole number. It keeps a runtime from folding the scale into the
    # weights, which would move currents by their last bit and now and then flip a spike.
    sums = add("Round", add("Conv", values, kernel, group=node.groups, **options))
    return add("Add", add("Mul", sums, _channels(node.scale)), _channels(node.bias))


@translate.register
def _(node: Scale, step: Step) -> str:
    return step.add("Mul", *step.inputs, _channels(node.scale))


@translate.register
def _(node: Add, step: Step) -> str:
    return step.add.total(step.inputs)


@translate.register
def _(node: SumPool, step: Step) -> str:
    return _summed(step.add, step.inputs[0], node.window, node.stride, node.padding)


@translate.register
def _(node: MaxPool, step: Step) -> str:
    pads = [node.padding] * 4
    return step.add(
        "MaxPool", *step.inputs, kernel_shape=node.window, strides=node.stride, pads=pads
    )


@translate.register
def _(node: Round, step: Step) -> str:
    add = step.add
    return add("Clip", add("Round", add("Mul", *step.inputs, _channels(node.gain))), -128, 127)


@translate.register
def _(node: Fire, step: Step) -> str:
    """Of a burst's levels only the nearest, n, is in doubt: s = n - 1 + (u > n * threshold)."""
    add, (voltage,), threshold, last = step.add, step.inputs, _channels(node.threshold), step.memory
    if last:
        kept = add("Where", add("Greater", last["spikes"], 0), 0, last["voltage"])
        voltage = add("Add", add("Mul", kept, node.leak), voltage)
    if node.burst == 1:
        spikes = add.cast(add("Greater", voltage, threshold))
    else:
        level = add("Clip", add("Round", add("Div", voltage, threshold)), 1, node.burst)
        reached = add.cast(add("Greater", voltage, add("Mul", level, threshold)))
        spikes = add("Add", add("Sub", level, 1), reached)
    last.update(spikes=spikes, voltage=voltage)
    return spikes


@translate.register
def _(node: SpikeProduct, step: Step) -> str:
    """Each head is a (channel, token) matrix here, so the product is transposed: (V^T K) Q^T."""
    add, (height, width, channels) = step.add, step.output.shape
    heads = np.array([0, node.heads, channels // node.heads, height * width], np.int64)
    query, key, value = (add("Reshape", each, heads) for each in step.inputs)
    table = add("MatMul", value, add("Transpose", key, perm=[0, 1, 3, 2]))
    sums = add("Round", add("MatMul", table, query))
    whole = np.array([0, channels, height, width], np.int64)
    return add("Mul", add("Reshape", sums, whole), node.scale)


def products(add: OnnxBuilder, network: Network, inputs: list[str]) -> str:
    """The readout's (sample, feature) products, from the network's input at each step."""
    signals, readout = {INPUT: inputs}, network.readout
    for index, node in enumerate(network.nodes):
        given, memory = zip(*(signals[n] for n in node.reads), strict=True), dict[str, str]()
        output = network.signals[index]
        signals[index] = [translate(node, Step(add, each, output, memory)) for each in given]
    parts = []
    for source, pool in zip(readout.sources, readout.pools, strict=True):
        pooled = _summed(add, add.total(signals[source]), pool, pool)
        parts.append(add("Flatten", add("Transpose", pooled, perm=[0, 2, 3, 1])))
    joined = add("Concat", *parts, axis=1)
    if readout.weight is None:
        return joined
    return add("Round", add("MatMul", joined, add.cast(readout.weight)))
