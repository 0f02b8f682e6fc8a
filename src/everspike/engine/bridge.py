"""Between the graph and the fused layers of `everspike.network`, which the C core runs."""

from typing import Any

import numpy as np

from everspike import graph
from everspike import network as fused
from everspike.errors import ModelError
from everspike.graph import Add, Conv, MaxPool, Scale, SumPool
from everspike.graph.migration import from_layers


def to_graph(network: Any) -> graph.Network:
    if isinstance(network, graph.Network):
        return network
    description = {
        "steps": network.steps,
        "layers": list(map(vars, network.layers)),
        "readout": vars(network.readout),
    }
    return from_layers(graph.Input(**vars(network.input)), description, {})


def to_layers(network: Any) -> fused.Network:
    """Raises ModelError if the nodes do not fuse into layers."""
    if isinstance(network, fused.Network):
        return network
    nodes = dict(enumerate(network.nodes))
    number = {index: n for n, index in enumerate(network.layers)}

    def sources(index: int) -> tuple[int, ...]:
        node = nodes[index]
        return tuple(number[n] for n in (node.sources if isinstance(node, Add) else [index]))

    def layer(fire: graph.Fire, position: int) -> fused.SpikingConv:
        node, options = nodes[fire.source], dict[str, Any]()
        if isinstance(node, Add):
            node, added = (nodes[n] for n in node.sources)
            options = {"shortcut": number[added.source], "shortcut_scale": added.scale}
            if not isinstance(added, Scale):
                assert added.weight.shape[:2] == (1, 1) and not added.bias.any()
                options |= {"shortcut_weight": added.weight[0, 0], "shortcut_stride": added.stride}
        if isinstance(node, MaxPool):
            assert (node.window, node.stride, node.padding) == ((3, 3), (2, 2), 1)
            node, options["max_pool"] = nodes[node.source], True
        assert isinstance(node, Conv) and node.groups == 1
        source = node.source
        if isinstance(pool := nodes.get(source), SumPool):
            assert pool.window == pool.stride and not pool.padding
            source, options["pool"] = pool.source, pool.window
        assert (source == graph.INPUT) == (position == 0)
        if position and sources(source) != (position - 1,):
            options["sources"] = sources(source)
        arrays = node.weight, node.scale, node.bias, fire.threshold
        options |= {"stride": node.stride, "padding": node.padding, "fill": node.fill}
        return fused.SpikingConv(*arrays, fire.leak, fire.burst, **options)

    try:
        layers = tuple(map(layer, network.layers.values(), number.values()))
        out = network.readout
        (source,), (pool,) = out.sources, out.pools
        assert out.weight is not None or len(out.scale) <= 4096
        weight = np.eye(len(out.scale), dtype=np.int8) if out.weight is None else out.weight
        readout = fused.Readout(weight, out.scale, out.bias, pool, sources(source))
        return fused.Network(fused.Input(**vars(network.input)), network.steps, layers, readout)
    except (AssertionError, AttributeError, KeyError, ValueError):
        raise ModelError("the network does not fuse into spiking convolutions") from None
