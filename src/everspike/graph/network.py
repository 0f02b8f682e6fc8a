"""A network: nodes in running order and a readout, checked on construction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from everspike.errors import ModelError
from everspike.graph.cost import Cost, Traffic, total
from everspike.graph.fire import Fire
from everspike.graph.limits import MAX_ACTIVITY, MAX_NODES, MAX_STEPS, check, check_whole
from everspike.graph.node import INPUT, NODE_TYPES, Arrays, Input, Node, Shape, Signal, Usage
from everspike.graph.readout import Readout

_INPUT_FIELDS = ("frames", "height", "width", "channels", "peak", "spiking")


def read_signals(signals: Mapping[int, Signal], sources: Sequence[int]) -> list[Signal]:
    for source in sources:
        check(type(source) is int and source in signals, "a source must be an earlier node")
    return [signals[source] for source in sources]


@dataclass(frozen=True, eq=False)
class Network:
    """No sum in it can overflow. Its `layers` are the nodes that fire."""

    input: Input
    steps: int
    nodes: tuple[Node, ...]
    readout: Readout
    signals: dict[int, Signal] = field(init=False, repr=False)
    """What `INPUT` and each node pass on."""
    layers: dict[int, Fire] = field(init=False, repr=False)
    """The nodes that fire, by their indices, in running order."""

    def __post_init__(self) -> None:
        check_whole("steps", self.steps, 1, MAX_STEPS)
        check_whole("the number of nodes", len(self.nodes), 1, MAX_NODES)
        check(self.input.frames in (1, self.steps), "the input needs one frame, or one a step")
        signals = {INPUT: self.input.signal}
        for index, node in enumerate(self.nodes):
            try:
                signals[index] = node.signal(read_signals(signals, node.reads), self.steps)
            except ModelError as error:
                raise ModelError(f"node {index} ({node.TAG}): {error}") from None
        self.readout.check_inputs(read_signals(signals, self.readout.sources), self.steps)
        check(
            self.steps * sum(each.size for each in signals.values()) <= MAX_ACTIVITY,
            f"the network has more than {MAX_ACTIVITY:,} updates a sample",
        )
        layers = {index: node for index, node in enumerate(self.nodes) if isinstance(node, Fire)}
        check(bool(layers), "a network needs a node that fires")
        object.__setattr__(self, "signals", signals)
        object.__setattr__(self, "layers", layers)

    @property
    def feature_count(self) -> int:
        return len(self.readout.scale)

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """Each firing layer's."""
        return tuple(self.signals[index].shape for index in self.layers)

    @property
    def thresholds(self) -> np.ndarray:
        """Every channel's threshold, layer after layer."""
        return np.concatenate([layer.threshold for layer in self.layers.values()])

    @property
    def capacity(self) -> np.ndarray:
        """The most spikes that each channel can fire for one sample, in the same order."""
        most = [
            self.steps * height * width * layer.burst
            for layer, (height, width, _) in zip(self.layers.values(), self.shapes, strict=True)
        ]
        return np.repeat(most, [shape[2] for shape in self.shapes])

    def by_layer(self, channelwise: np.ndarray) -> list[np.ndarray]:
        """Split one value for each channel of the network into an array for each layer."""
        return np.split(channelwise, np.cumsum([shape[2] for shape in self.shapes])[:-1])

    def with_thresholds(self, thresholds: np.ndarray) -> Self:
        nodes, parts = list(self.nodes), self.by_layer(thresholds.astype(np.float32))
        for (index, layer), threshold in zip(self.layers.items(), parts, strict=True):
            nodes[index] = replace(layer, threshold=threshold)
        return replace(self, nodes=tuple(nodes))

    @property
    def sensed(self) -> set[int]:
        """The input, and the integer signals that only pool or add it."""
        found = {INPUT}
        for index, node in enumerate(self.nodes):
            if self.signals[index].is_integer and found.issuperset(node.reads):
                found.add(index)
        return found

    def with_input_gain(self, gain: float) -> Self:
        """The network as if its sensor were `gain` times as strong."""
        sensed = self.sensed
        nodes = (
            node.amplified(gain, self.input.peak) if sensed.issuperset(node.reads) else node
            for node in self.nodes
        )
        return replace(self, nodes=tuple(nodes))

    def first_layers(self, depth: int) -> Self:
        """The first `depth` firing layers. Its features are the last one's spikes by channel."""
        last = list(self.layers)[depth - 1]
        height, width, channels = self.signals[last].shape
        ones = np.ones(channels, np.float32)
        readout = Readout((last,), ((height, width),), ones, 0 * ones)
        return replace(self, nodes=self.nodes[: last + 1], readout=readout)

    def summary(self) -> dict[str, Any]:
        """What a model's card says about its network, as JSON values."""
        held = [*(node.weights for node in self.nodes), self.readout.weight]
        arrays = [each for each in held if each is not None]
        weights = sum(each.size for each in arrays)
        return {
            "steps": self.steps,
            "burst": max(layer.burst for layer in self.layers.values()),
            "dynamics": self.steps > 1 and any(layer.leak > 0 for layer in self.layers.values()),
            "channels": [shape[2] for shape in self.shapes],
            "features": self.feature_count,
            "weights": weights,
            "zero_weights": 1 - int(sum(map(np.count_nonzero, arrays))) / weights if weights else 0,
        }

    def evaluate(self, sample: np.ndarray) -> dict[int, np.ndarray]:
        """Every signal for one sample, by each node's definition: int32 or float32."""
        values = {INPUT: sample.astype(np.int32)}
        for index, node in enumerate(self.nodes):
            values[index] = node.run([values[source] for source in node.reads], self.steps)
        return values

    @property
    def passes(self) -> int:
        """How often the twin without spikes runs for one sample."""
        return 1 if self.input.spiking else self.input.frames

    def costs(self, traffic: Mapping[int, Traffic], pooled: Traffic) -> list[Cost]:
        """The cost of each firing layer, with the nodes since the last one, and of the readout.

        `traffic` is that of each integer signal, and `pooled` that of the readout's pooled values.
        """
        costs, parts = [], []
        for index, node in enumerate(self.nodes):
            inputs = [self.signals[source] for source in node.reads]
            seen = [traffic[source] for source in node.reads if source in traffic]
            parts.append(node.cost(Usage(inputs, seen, self.signals[index], self.passes)))
            if index in self.layers:
                costs.append(total(parts)._replace(spikes=float(traffic[index].spikes.sum())))
                parts = []
        inputs = [self.signals[source] for source in self.readout.sources]
        return [*costs, total([*parts, self.readout.cost(inputs, pooled, self.passes)])]

    def to_file(self) -> tuple[dict[str, Any], Arrays]:
        """A description for JSON, and arrays whose names start with "network/"."""
        arrays: Arrays = {}
        description = {
            "input": {name: getattr(self.input, name) for name in _INPUT_FIELDS},
            "steps": self.steps,
            "nodes": [
                {"type": node.TAG, **node.to_file(f"network/{index}", arrays)}
                for index, node in enumerate(self.nodes)
            ],
            "readout": self.readout.to_file("network/readout", arrays),
        }
        return description, arrays

    @classmethod
    def from_file(cls, description: Mapping[str, Any], arrays: Arrays) -> Self:
        """Raises ModelError, or KeyError or TypeError for a field that is missing or malformed."""
        nodes = []
        for index, fields in enumerate(description["nodes"]):
            tag = fields["type"]
            check(tag in NODE_TYPES, f"the network has a node of an unknown type, {tag!r}")
            nodes.append(NODE_TYPES[tag].from_file(fields, f"network/{index}", arrays))
        source = Input(**{name: description["input"][name] for name in _INPUT_FIELDS})
        readout = Readout.from_file(description["readout"], "network/readout", arrays)
        return cls(source, description["steps"], tuple(nodes), readout)
