"""A model as a NIR graph that is run for `steps` Euler steps of `DT` seconds, from zero voltage.

NIR's neuron is tau dv/dt = -v + r I. An Euler step is v = (1 - DT / tau) v + (r DT / tau) I, so
tau = DT / (1 - leak) and r = tau / DT make it ours. Currents are divided by their channel's
threshold, since importers allow one threshold a node.

NIR adds up the edges that enter a node. So a sum of layers is a list of nodes here, and so is a
burst of one step: a LIF node for each of its levels, all fed the same current.
"""

import io
import json
from dataclasses import asdict
from functools import singledispatchmethod
from math import prod
from typing import Any, NamedTuple, NoReturn

import numpy as np

from everspike.engine.weights import ungrouped
from everspike.errors import ModelError, require
from everspike.export.description import describe, feature_bias
from everspike.graph import INPUT, Add, Conv, Fire, MaxPool, Network, Node, Scale, SumPool
from everspike.graph.node import Shape
from everspike.model import Model

DT = 1e-4
"""NIR holds no step length, and this is the one that snnTorch assumes."""
MOST_LEVELS = 16
"""With a pretrained network's 255, the neurons' parameters alone would take gigabytes."""
_NO_LEAK = 2.0**-30
"""The share of its voltage that a perfect integrator loses: too little for float32 to notice."""


def _refuse(fault: str) -> NoReturn:
    raise ModelError(f"NIR cannot express {fault} export to ONNX")


class _NirBuilder:
    def __init__(self, shape: Shape) -> None:
        self.nir = require("nir", "export")
        self.nodes = {"input": self.nir.Input(np.roll(shape, 1))}
        self.edges: list[tuple[str, str]] = []

    def add(self, name: str, sources: list[str], node: Any) -> list[str]:
        if len(set(sources)) < len(sources):
            _refuse("a layer that is summed with itself:")
        self.nodes[name] = node
        self.edges += [(source, name) for source in sources]
        return [name]

    def convolve(
        self, name: str, sources: list[str], weight: np.ndarray, bias: Any, stride: int, pad: int
    ) -> list[str]:
        kernel = np.ascontiguousarray(weight.transpose(3, 2, 0, 1), np.float32)
        biases = np.full(len(kernel), bias, np.float32)
        return self.add(name, sources, self.nir.Conv2d(None, kernel, stride, pad, 1, 1, biases))

    def average(
        self, name: str, sources: list[str], window: Any, stride: Any, padding: int = 0
    ) -> list[str]:
        if prod(window) == prod(stride) == 1:
            return sources
        pool = self.nir.AvgPool2d(*np.array([window, stride, (padding, padding)]))
        return self.add(name, sources, pool)

    def fire(
        self, name: str, sources: list[str], shape: Shape, threshold: float, leak: float
    ) -> list[str]:
        gain = 1 / max(1 - leak, _NO_LEAK)
        values = {"tau": gain * DT, "r": gain, "v_leak": 0, "v_reset": 0, "v_threshold": threshold}
        sides = np.roll(shape, 1)
        arrays = {key: np.broadcast_to(np.float32(value), sides) for key, value in values.items()}
        return self.add(name, sources, self.nir.LIF(**arrays))

    def affine(self, name: str, sources: list[str], weight: np.ndarray, bias: Any) -> list[str]:
        biases = np.full(len(weight), bias, np.float32)
        return self.add(name, sources, self.nir.Affine(weight.astype(np.float32), biases))


class _Sum(NamedTuple):
    """An integer signal is `factor` times the sum of these NIR nodes."""

    names: list[str]
    factor: int = 1


class _Translation:
    """Integer signals are translated once. Currents are translated for the layer that they reach,
    because they are divided by its thresholds."""

    def __init__(self, network: Network) -> None:
        self.network, self.graph = network, _NirBuilder(network.input.shape[1:])
        self.sums, self.layer = {INPUT: _Sum(["input"])}, ""
        for index, node in enumerate(network.nodes):
            if network.signals[index].is_integer:
                self.sums[index] = self._integers(node, index)

    @singledispatchmethod
    def _integers(self, node: Node, index: int) -> _Sum:
        _refuse(f"a {node.TAG} node that passes on integers:")

    @_integers.register
    def _(self, node: Add, index: int) -> _Sum:
        parts = [self.sums[source] for source in node.sources]
        if len({part.factor for part in parts}) > 1:
            _refuse("a sum of layers that were pooled differently:")
        return _Sum([name for part in parts for name in part.names], parts[0].factor)

    @_integers.register
    def _(self, node: SumPool, index: int) -> _Sum:
        (names, factor), window = self.sums[node.source], node.window
        pooled = self.graph.average(f"pool{index}", names, window, node.stride, node.padding)
        return _Sum(pooled, factor * prod(window))

    @_integers.register
    def _(self, node: Fire, index: int) -> _Sum:
        network, graph, several = self.network, self.graph, self.network.steps > 1
        if node.burst > MOST_LEVELS:
            _refuse(
                f"bursts of up to {node.burst} spikes, since each spike takes a copy of the neuron "
                f"and the limit is {MOST_LEVELS}:"
            )
        if several and node.burst > 1:
            _refuse(
                "bursts over several steps, where one level's spike resets the others: train with "
                "--neuron lif or --steps 1, or"
            )
        name = self.layer = f"layer{list(network.layers).index(index)}"
        pool, source = network.nodes[node.source], node.source
        if isinstance(pool, MaxPool) and not several:
            source = pool.source
        current = self._currents(network.nodes[source], source, node.threshold.astype(np.float64))
        shape, spikes = network.signals[source].shape, list[str]()
        for level in range(1, node.burst + 1):
            lif = f"{name}_lif{level}"
            if not isinstance(pool, MaxPool):
                spikes += graph.fire(lif, current, shape, level, node.leak)
                continue
            # The largest current of a window passes a level if any of its currents does.
            passed = graph.fire(f"{name}_before{level}", current, shape, level, 0)
            window = pool.window, pool.stride, pool.padding
            share = graph.average(f"{name}_window{level}", passed, *window)
            least = 0.5 / prod(pool.window)
            spikes += graph.fire(lif, share, network.signals[index].shape, least, 0)
        return _Sum(spikes)

    @singledispatchmethod
    def _currents(self, node: Node, index: int, threshold: np.ndarray) -> list[str]:
        """The NIR nodes whose sum is the current, in thresholds."""
        _refuse(f"a {node.TAG} node here, in a network of {self.network.steps} steps:")

    @_currents.register
    def _(self, node: Add, index: int, threshold: np.ndarray) -> list[str]:
        parts = (self._currents(self.network.nodes[n], n, threshold) for n in node.sources)
        names = [name for part in parts for name in part]
        if len(set(names)) < len(names):
            _refuse("a current that is summed with itself:")
        return names

    @_currents.register
    def _(self, node: Scale, index: int, threshold: np.ndarray) -> list[str]:
        names, factor = self.sums[node.source]
        weight = np.diag(node.scale / threshold * factor)[None, None]
        return self.graph.convolve(f"{self.layer}_scale{index}", names, weight, 0, 1, 0)

    @_currents.register
    def _(self, node: Conv, index: int, threshold: np.ndarray) -> list[str]:
        if node.weight.shape[0] != node.weight.shape[1]:
            _refuse("a kernel that is not square, whose output the nir package misjudges:")
        (names, factor), name = self.sums[node.source], f"{self.layer}_conv{index}"
        weight, bias = ungrouped(node) * (node.scale / threshold), node.bias / threshold
        if node.fill:
            # NIR pads with zeros, so the fill is taken off the input and given back in the bias.
            fill = np.array(node.fill)
            identity = np.eye(len(fill))[None, None]
            names = self.graph.convolve(f"{name}_centre", names, identity, -fill / factor, 1, 0)
            bias = bias + fill @ weight.sum(axis=(0, 1))
        return self.graph.convolve(name, names, weight * factor, bias, node.stride, node.padding)

    def features(self, scale: np.ndarray, bias: np.ndarray) -> list[str]:
        """The nodes whose sum, over the steps too, is the products times `scale` plus `bias`."""
        graph, readout, names = self.graph, self.network.readout, list[str]()
        weight = np.diag(scale) if readout.weight is None else readout.weight * scale
        shapes = readout.pooled_shapes([self.network.signals[n] for n in readout.sources])
        rows = np.split(weight, np.cumsum([*map(prod, shapes)])[:-1])
        parts = zip(readout.sources, readout.pools, shapes, rows, strict=True)
        for term, (source, pool, shape, part) in enumerate(parts):
            last = graph.average(f"readout{term}_pool", self.sums[source].names, pool, pool)
            # Axes counted from the end mean the same to importers that put a batch in front.
            flatten = graph.nir.Flatten(np.roll(shape, 1), -3, -1)
            last = graph.add(f"readout{term}_flatten", last, flatten)
            by_channel = part.reshape(*shape, -1).transpose(3, 2, 0, 1).reshape(len(scale), -1)
            factor, share = self.sums[source].factor * prod(pool), self.network.steps * len(shapes)
            names += graph.affine(f"features{term}", last, by_channel * factor, bias / share)
        return names


def to_nir(model: Model) -> bytes:
    """The output, summed over the steps, is each class's score before any penalty for resembling
    an untaught thing, times the feature's length."""
    network, bank = model.state.running, model.state.bank
    translation, head, weights = _Translation(network), bank.head, bank.prototypes.weights
    graph, nir, axes = translation.graph, translation.graph.nir, head.axes.astype(np.float64)
    features = translation.features(head.scale, feature_bias(model))
    last = graph.affine("classes", features, weights - (weights @ axes.T * head.damping) @ axes, 0)
    graph.add("output", last, nir.Output(np.array([len(model.classes)])))

    timing = {"dt": DT, "steps": network.steps, "encoder": json.dumps(asdict(model.state.encoder))}
    nir.write(
        file := io.BytesIO(), nir.NIRGraph(graph.nodes, graph.edges, describe(model) | timing)
    )
    return file.getvalue()
