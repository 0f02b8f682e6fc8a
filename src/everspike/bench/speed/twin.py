"""A network of ours as an ordinary int8 network, in the quantised ONNX form that runtimes fuse.

Each neuron becomes a ReLU that saturates. Weights have a scale for each output channel, and each
activation has one scale, from its range on a sample, as after post-training quantisation.
"""

from collections.abc import Mapping
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from everspike.errors import ModelError, require
from everspike.graph import INPUT, Add, Conv, Fire, MaxPool, Network, Round, Scale, SumPool


class Form(NamedTuple):
    """The ways to write one network, among which a runtime may take its fastest."""

    signed: bool = False
    """Activations that can be negative are int8, and not uint8 with a zero point."""
    fused_sums: bool = False
    """A convolution's result is not quantised before a shortcut is added to it."""
    cheap: bool = False
    """Changes that save time and move the answers: maxima stand for averages, zeros for a
    padding's fill, a byte's whole range for the levels of a burst, and one scale for those of a
    shortcut's channels."""
    padded: bool = False
    """The input comes with its channels padded to a multiple of four."""
    entry: Literal["as given", "quantised again", "channels first"] = "as given"
    """OpenVINO needs one of the last two to run the first convolution in int8."""


class Twin:
    """`model` maps a uint8 sample that is `laid_out` to its features.

    `values` are the network's signals on a sample. With `every_step`, what follows the first
    neurons runs once for each step, which is the network's cost if nothing is skipped.

    Each tensor holds a signal times a unit for each channel. The units are chosen so that
    thresholds and gains cost nothing.
    """

    def __init__(
        self, network: Network, values: Mapping[int, np.ndarray], form: Form, every_step: bool
    ) -> None:
        self._onnx = onnx = require("onnx", "peers")
        self._network, self._values, self.form = network, values, form
        self._copies = network.steps // network.input.frames if every_step else 1
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        fills = (n.fill for n in network.nodes if isinstance(n, Conv) and n.source == INPUT)
        self._centre = 0 if form.cheap else round(np.mean(next(fills, ()) or 0))
        self._made = {INPUT: (self._pixels(), np.ones(network.input.channels))}
        describe, types = onnx.helper.make_tensor_value_info, onnx.TensorProto
        inputs = [describe("sample", types.UINT8, self.laid_out(values[INPUT]).shape)]
        outputs = [describe(self._features(), types.FLOAT, None)]
        graph = onnx.helper.make_graph(self._nodes, "twin", inputs, outputs, self._constants)
        opsets = [onnx.helper.make_opsetid("", 17)]
        model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)
        self.model: bytes = model.SerializeToString()

    def laid_out(self, sample: np.ndarray) -> np.ndarray:
        sample = self._widened(sample, 3)
        planar = self.form.entry == "channels first"
        return np.ascontiguousarray(sample.transpose(0, 3, 1, 2) if planar else sample)

    def features(self, output: np.ndarray) -> np.ndarray:
        """The readout's features, from what `model` gives. The peers are not charged for this."""
        products = output.mean(0) * self._network.steps / self._output_unit
        return self._network.readout.features(products)

    def _add(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        names = []
        for given in inputs:
            if not isinstance(given, str):
                array, given = np.array(given), f"constant{len(self._constants)}"
                self._constants.append(self._onnx.numpy_helper.from_array(array, given))
            names.append(given)
        name = f"{operation}{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operation, names, [name], **attributes))
        return name

    def _widened(self, array: np.ndarray, axis: int) -> np.ndarray:
        """With room for the input's padded channels."""
        readers = (node for node in self._network.nodes if INPUT in node.reads)
        possible = all(isinstance(node, Conv) and node.groups == 1 for node in readers)
        extra = -array.shape[axis] % 4 * (self.form.padded and possible)
        return np.pad(array, [(0, extra * (each == axis)) for each in range(4)])

    def _pixels(self) -> str:
        pixels, step, zero = "sample", np.float32(1), np.uint8(self._centre)
        if self.form.entry != "channels first":
            pixels = self._add("Transpose", pixels, perm=[0, 3, 1, 2])
        if self.form.entry == "quantised again":
            values, step = self._add("DequantizeLinear", pixels, step, zero), np.float32(1.001)
            pixels = self._add("QuantizeLinear", values, step, zero)
        return self._add("DequantizeLinear", pixels, step, zero)

    def _stored(self, tensor: str, step: float, signed: bool = False) -> str:
        zero = (np.int8(0) if self.form.signed else np.uint8(128)) if signed else np.uint8(0)
        stored = self._add("QuantizeLinear", tensor, np.float32(step), zero)
        return self._add("DequantizeLinear", stored, np.float32(step), zero)

    def _quantised(self, tensor: str, index: int, unit: np.ndarray) -> str:
        """`tensor`, which holds signal `index` times `unit`, in bytes."""
        signal = self._network.signals[index]
        if signal.is_bytes and np.allclose(unit, unit[0]) and not self.form.cheap:
            if isinstance(self._network.nodes[index], Fire) and signal.high < 255:
                tensor = self._add("Clip", tensor, np.float32(0), np.float32(signal.high * unit[0]))
            return self._stored(tensor, unit[0], signal.low < 0)
        largest = np.abs(self._values[index] * unit).max() or 1
        return self._stored(tensor, largest / (127 if signal.low < 0 else 255), signal.low < 0)

    def _weights(self, weight: np.ndarray, axis: int) -> tuple[str, np.ndarray]:
        others = tuple(each for each in range(weight.ndim) if each != axis)
        steps = np.abs(weight).max(others, keepdims=True).clip(1e-20) / 127
        stored, steps = np.rint(weight / steps).astype(np.int8), steps.ravel().astype(np.float32)
        zeros = np.zeros(len(steps), np.int8)
        return self._add("DequantizeLinear", stored, steps, zeros, axis=axis), steps

    def _step(self, tensor: str) -> np.float32:
        """Of a tensor that comes from DequantizeLinear."""
        (node,) = (node for node in self._nodes if node.output[0] == tensor)
        (step,) = (each for each in self._constants if each.name == node.input[1])
        return self._onnx.numpy_helper.to_array(step)

    def _settled(self, index: int) -> np.ndarray | None:
        """The unit that a current must have for its shortcuts to need no multiplying."""
        node = self._network.nodes[index]
        if index in self._made:
            return self._made[index][1]
        if isinstance(node, Scale):
            return self._bytes(node.source)[1] / node.scale if node.scale.min() > 0 else None
        found = () if isinstance(node, Conv) else map(self._settled, node.reads)
        return next((unit for unit in found if unit is not None), None)

    def _converted(self, tensor: str, factor: np.ndarray) -> str:
        if np.allclose(factor, 1):
            return tensor
        return self._add("Mul", tensor, factor.astype(np.float32)[:, None, None])

    def _convolved(self, node: Conv, unit: np.ndarray, shift: Any) -> str:
        given, own = self._bytes(node.source)
        weight = node.weight.transpose(3, 2, 0, 1) * (node.scale * unit)[:, None, None, None]
        members = np.repeat(own.reshape(node.groups, -1), len(weight) // node.groups, 0)
        bias = (node.bias + shift) * unit
        weight = weight / members[:, :, None, None]
        if node.source == INPUT:
            weight, bias = self._widened(weight, 1), bias + self._centre * weight.sum((1, 2, 3))
        weights, steps = self._weights(weight, 0)
        steps = steps * self._step(given)
        whole = np.rint(bias / steps.clip(1e-30)).clip(-(2**30), 2**30).astype(np.int32)
        biases = self._add("DequantizeLinear", whole, steps, 0 * whole, axis=0)
        geometry = {"pads": [node.padding] * 4, "strides": [node.stride] * 2}
        shape = {"group": node.groups, "kernel_shape": node.weight.shape[:2]}
        return self._add("Conv", given, weights, biases, **geometry, **shape)

    def _current(self, index: int, unit: np.ndarray, shift: Any = 0) -> str:
        """A current plus `shift`, not yet quantised."""
        node = self._network.nodes[index]
        if index in self._made:
            return self._converted(self._made[index][0], unit / self._made[index][1])
        if isinstance(node, Conv):
            return self._convolved(node, unit, shift)
        if isinstance(node, Scale):
            tensor, own = self._bytes(node.source)
            return self._converted(tensor, unit * node.scale / own)
        if not isinstance(node, Add):
            raise ModelError(f"the int8 peers cannot run a node of type {node.TAG} here")
        total = ""
        for source in node.sources:
            fresh = source not in self._made and not isinstance(self._network.nodes[source], Scale)
            term = self._current(source, unit, shift if fresh else 0)
            # Only the first convolution can take the sum into its own loop.
            if fresh and not (self.form.fused_sums and source == node.sources[0]):
                term = self._quantised(term, source, unit)
            total, shift = self._add("Add", total, term) if total else term, shift * (not fresh)
        return total

    def _pooled(self, node: SumPool | MaxPool, tensor: str, average: bool) -> str:
        shape = {"kernel_shape": node.window, "strides": node.stride, "pads": [node.padding] * 4}
        if average:
            return self._add("AveragePool", tensor, **shape, count_include_pad=1)
        return self._add("MaxPool", tensor, **shape)

    def _requantised(self, tensor: str, like: str) -> str:
        """With the same step and zero point, which a runtime needs to stay in bytes."""
        (node,) = (node for node in self._nodes if node.output[0] == like)
        stored = self._add("QuantizeLinear", tensor, *node.input[1:])
        return self._add("DequantizeLinear", stored, *node.input[1:])

    def _activated(self, index: int, node: Fire | Round) -> tuple[str, np.ndarray]:
        # A maximum is cheaper after the ReLU, in bytes, and gives the same.
        before = self._network.nodes[node.source]
        source = before.source if isinstance(before, MaxPool) else node.source
        step = node.threshold if isinstance(node, Fire) else 1 / node.gain
        settled = self._settled(source) if self.form.cheap else None
        unit = 1 / step if settled is None else settled
        if isinstance(node, Fire):
            tensor = self._add("Relu", self._current(source, unit, -step / 2))
        else:
            tensor = self._current(source, unit)
        tensor = self._quantised(tensor, index, unit * step)
        if isinstance(node, Round):
            self._made.setdefault(source, (tensor, unit))
        if isinstance(before, MaxPool):
            tensor = self._requantised(self._pooled(before, tensor, False), tensor)
        if self._copies > 1 and self._network.signals[source].frames == 1:
            tensor = self._requantised(
                self._add("Concat", *[tensor] * self._copies, axis=0), tensor
            )
        return tensor, unit * step

    def _bytes(self, index: int) -> tuple[str, np.ndarray]:
        """An integer signal's tensor, and its unit."""
        if index not in self._made:
            node = self._network.nodes[index]
            if isinstance(node, Fire | Round):
                self._made[index] = self._activated(index, node)
            elif isinstance(node, SumPool | MaxPool):
                (given, unit), summed = self._bytes(node.source), isinstance(node, SumPool)
                unit = unit / prod(node.window) if summed else unit
                if summed and not self.form.cheap:
                    pooled = self._quantised(self._pooled(node, given, True), index, unit)
                else:
                    pooled = self._requantised(self._pooled(node, given, False), given)
                self._made[index] = pooled, unit
            else:
                total, unit = self._bytes(node.reads[0])
                for tensor, own in map(self._bytes, node.reads[1:]):
                    added = self._add("Add", total, self._converted(tensor, unit / own))
                    total = self._quantised(added, index, unit)
                self._made[index] = total, unit
        return self._made[index]

    def _features(self) -> str:
        readout, parts, units = self._network.readout, [], []
        for source, window in zip(readout.sources, readout.pools, strict=True):
            (given, unit), sides = self._bytes(source), self._network.signals[source].shape[:2]
            if window != (1, 1):
                node, signed = SumPool(source, window), self._network.signals[source].low < 0
                largest = np.abs(node.run([self._values[source]], 1) * unit).max() / prod(window)
                step = (largest or 1) / (127 if signed else 255)
                if window == sides:
                    given = self._stored(self._add("GlobalAveragePool", given), step, signed)
                elif self.form.cheap:
                    given = self._requantised(self._pooled(node, given, False), given)
                else:
                    given = self._stored(self._pooled(node, given, True), step, signed)
            turned = self._requantised(self._add("Transpose", given, perm=[0, 2, 3, 1]), given)
            parts.append(self._requantised(self._add("Reshape", turned, [0, -1]), given))
            units.append(np.tile(unit, prod(np.array(sides) // window)) / prod(window))
        joined = parts[0] if len(parts) == 1 else self._add("Concat", *parts, axis=1)
        self._output_unit: Any = np.concatenate(units)
        if readout.weight is None:
            return joined
        if len(parts) > 1:
            signed = any(self._network.signals[source].low < 0 for source in readout.sources)
            joined = self._stored(joined, max(float(self._step(part)) for part in parts), signed)
        weights, _ = self._weights(readout.weight / self._output_unit[:, None], 1)
        self._output_unit = 1
        return self._add("MatMul", joined, weights)
