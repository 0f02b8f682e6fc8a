"""Count a network's operations while it runs."""

from math import prod

import numpy as np

from everspike.engine.reference import Activity
from everspike.engine.runner import Engine, offsets
from everspike.graph import INPUT, Cost
from everspike.graph.cost import Traffic


class Meter:
    """Runs samples as its engine does, and gathers where their spikes fall."""

    def __init__(self, engine: Engine) -> None:
        network = engine.network
        self.engine, self.network, self.samples = engine, network, 0
        signals = network.signals
        spikes = {n: each for n, each in signals.items() if each.kind == "spikes" and each.is_bytes}
        traced = {n: each.frames * each.size for n, each in spikes.items()}
        mapped = {n: 2 * prod(each.shape[:2]) for n, each in spikes.items()}
        channels = {n: signals[n].shape[2] for n in network.layers}
        # The maps start with the readout's two sums.
        self._starts = {n: 2 + start for n, start in offsets(mapped).items()}
        self._places = engine.plan.places(
            counts=offsets(channels), trace=offsets(traced), maps=self._starts
        )
        self._channels, self._trace_bytes = sum(channels.values()), sum(traced.values())
        self._maps = np.zeros(2 + sum(mapped.values()), np.int64)
        self._sent = np.zeros(network.input.shape)

    def run(self, inputs: np.ndarray, count: bool = False) -> Activity:
        inputs = self.engine.checked(inputs, batch=True)
        products = np.empty((len(inputs), self.network.feature_count), np.int32)
        spikes = np.zeros((len(inputs), self._channels * count), np.int64)

        def run_share(inputs: np.ndarray, products: np.ndarray, spikes: np.ndarray) -> np.ndarray:
            maps, trace = np.zeros_like(self._maps), np.empty(self._trace_bytes, np.uint8)
            records = self._places, spikes, trace, maps, self.network.passes > 1
            self.engine.execute(1, inputs, products, *records)
            return maps

        self._maps += sum(self.engine.share_out(run_share, inputs, products, spikes))
        if self.network.input.spiking:
            self._sent += np.count_nonzero(inputs, 0)
        self.samples += len(inputs)
        return Activity(products, spikes)

    def traffic(self, index: int) -> Traffic:
        """What an integer signal sent for the mean sample."""
        sides = self.network.signals[index].shape[:2]
        if index not in self._starts:  # Values that are not spikes cost the same, zero or not.
            return Traffic(*np.zeros((2, *sides)))
        maps = self._maps[self._starts[index] :][: 2 * prod(sides)]
        return Traffic(*maps.reshape(2, *sides) / self.samples)

    def costs(self) -> list[Cost]:
        """Each firing layer's cost and then the readout's, for the mean sample."""
        network = self.network
        traffic = {n: self.traffic(n) for n, each in network.signals.items() if each.is_integer}
        if network.input.spiking:
            # A spike of the input is one spike whatever its value, through pools and sums too.
            sent = {INPUT: self._sent}
            for index in sorted(network.sensed - {INPUT}):
                node = network.nodes[index]
                sent[index] = node.run([sent[n] for n in node.reads], network.steps)
            for index, total in sent.items():
                traffic[index] = traffic[index]._replace(spikes=total.sum((0, 3)) / self.samples)
        return network.costs(traffic, Traffic(*self._maps[:2] / self.samples))
