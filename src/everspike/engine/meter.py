"""Count a network's operations while it runs."""

import numpy as np

from everspike.engine.bridge import to_graph
from everspike.engine.reference import Activity
from everspike.engine.runner import Engine
from everspike.graph import INPUT, Cost
from everspike.graph.cost import Traffic


class Meter:
    """Runs samples as its engine does, and gathers where their spikes fall."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.network, self.samples = engine, to_graph(engine.network), 0
        signals = self.network.signals.items()
        self._maps = {n: np.zeros((2, *each.shape[:2])) for n, each in signals if each.is_integer}
        self._pooled = np.zeros(2)

    def _signals(self, sample: np.ndarray) -> dict[int, np.ndarray]:
        network = self.network
        if self.engine._plan is None:
            return network.evaluate(sample)
        values = dict(zip(network.layers, self.engine.trace(sample), strict=True))
        values[INPUT] = sample
        for index in sorted(self._maps.keys() - values.keys()):
            node = network.nodes[index]
            values[index] = node.run([values[n].astype(np.int32) for n in node.reads], 0)
        return values

    def run(self, inputs: np.ndarray, count: bool = False) -> Activity:
        network, readout = self.network, self.network.readout
        products = np.zeros((len(inputs), network.feature_count), np.int32)
        spikes = np.zeros((len(inputs), len(network.thresholds) * count), np.int64)
        for row, sample in enumerate(inputs):
            values = self._signals(sample)
            sent = {INPUT: (sample > 0).astype(np.int32)}
            for index in sorted(network.sensed - {INPUT}):
                node = network.nodes[index]
                sent[index] = node.run([sent[n] for n in node.reads], network.steps)
            for index, maps in self._maps.items():
                maps[0] += sent.get(index, values[index]).sum(0, np.int32).sum(-1)
                seen = values[index].any(0)[None] if network.passes == 1 else values[index] != 0
                maps[1] += seen.sum((0, 3))
            last = [values[n] for n in readout.sources]
            pooled = readout.gather(last, network.steps)
            self._pooled += pooled.sum(), np.count_nonzero(pooled)
            products[row] = readout.run(last, network.steps)
            if count:
                spikes[row] = np.concatenate([values[n].sum((0, 1, 2)) for n in network.layers])
        self.samples += len(inputs)
        return Activity(products, spikes)

    def costs(self) -> list[Cost]:
        """Each firing layer's cost and then the readout's, for the mean sample."""
        traffic = {index: Traffic(*maps / self.samples) for index, maps in self._maps.items()}
        return self.network.costs(traffic, Traffic(*self._pooled / self.samples))
