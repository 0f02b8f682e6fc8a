"""Put a network together node by node, knowing each one's shape on the way."""

from collections.abc import Sequence

import numpy as np

from everspike.graph.add import Add
from everspike.graph.network import Network, read_signals
from everspike.graph.node import INPUT, Input, Node, Shape
from everspike.graph.pool import SumPool
from everspike.graph.readout import Readout


class Builder:
    def __init__(self, source: Input, steps: int = 1) -> None:
        self.input, self.steps = source, steps
        self.nodes: list[Node] = []
        self.signals = {INPUT: source.signal}

    def add(self, node: Node) -> int:
        """Check a node against its sources, append it, and return its index."""
        index = len(self.nodes)
        self.signals[index] = node.signal(read_signals(self.signals, node.reads), self.steps)
        self.nodes.append(node)
        return index

    def shape(self, index: int) -> Shape:
        return self.signals[index].shape

    def gather(self, sources: Sequence[int], pool: tuple[int, int] = (1, 1)) -> int:
        """The sum of `sources`, summed over `pool` windows, with only the nodes that this needs."""
        index = sources[0] if len(sources) == 1 else self.add(Add(tuple(sources)))
        return index if pool == (1, 1) else self.add(SumPool(index, pool))

    def counts(self, *sources: int) -> Readout:
        """A readout of each channel's total in `sources`. Its features are their means."""
        shapes = list(map(self.shape, sources))
        means = [np.full(c, 1 / (h * w * self.steps), np.float32) for h, w, c in shapes]
        scale = np.concatenate(means)
        return Readout(sources, tuple(shape[:2] for shape in shapes), scale, 0 * scale)

    def finish(self, readout: Readout) -> Network:
        return Network(self.input, self.steps, tuple(self.nodes), readout)
