"""Read the network of model formats 1 and 2, where one layer did the work of several nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from everspike.graph.add import Add
from everspike.graph.builder import Builder
from everspike.graph.conv import Conv
from everspike.graph.fire import Fire
from everspike.graph.limits import check
from everspike.graph.network import Network
from everspike.graph.node import INPUT, Arrays, Input, tuples
from everspike.graph.pool import MaxPool
from everspike.graph.readout import Readout
from everspike.graph.scale import Scale


def _fields(fields: Mapping[str, Any], prefix: str, arrays: Arrays) -> dict[str, Any]:
    own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
    return {name: tuples(value) for name, value in {**fields}.items()} | own


def _spikes(layers: list[int], sources: Sequence[int]) -> list[int]:
    """The nodes of these earlier layers. With none named, it is what comes just before."""
    for source in sources:
        check(
            type(source) is int and 0 <= source < len(layers), "a source must be an earlier layer"
        )
    return [layers[source] for source in sources] or [layers[-1] if layers else INPUT]


def _shortcut(layer: dict[str, Any], spikes: int) -> Conv | Scale:
    scale, weight = layer["shortcut_scale"], layer.get("shortcut_weight")
    if weight is None:
        return Scale(spikes, scale)
    return Conv(spikes, weight[None, None], scale, np.zeros_like(scale), layer["shortcut_stride"])


def _add_layer(graph: Builder, layer: dict[str, Any], layers: list[int]) -> int:
    source = graph.gather(_spikes(layers, layer.get("sources", ())), layer["pool"])
    arrays = layer["weight"], layer["scale"], layer["bias"]
    fill = layer.get("fill", ())
    current = graph.add(Conv(source, *arrays, layer["stride"], layer["padding"], fill=fill))
    if layer.get("max_pool"):
        current = graph.add(MaxPool(current, (3, 3), (2, 2), padding=1))
    if layer.get("shortcut") is not None:
        added = graph.add(_shortcut(layer, *_spikes(layers, [layer["shortcut"]])))
        current = graph.add(Add((current, added)))
    return graph.add(Fire(current, layer["threshold"], layer["leak"], layer["burst"]))


def from_layers(source: Input, description: Mapping[str, Any], arrays: Arrays) -> Network:
    """`description` is the file's "network". The result gives the same spikes and products."""
    graph, layers = Builder(source, description["steps"]), list[int]()
    for index, fields in enumerate(description["layers"]):
        layers.append(_add_layer(graph, _fields(fields, f"network/{index}/", arrays), layers))
    old = _fields(description["readout"], "network/readout/", arrays)
    last = graph.gather(_spikes(layers, old.get("sources", ())))
    return graph.finish(Readout((last,), (old["pool"],), old["scale"], old["bias"], old["weight"]))
