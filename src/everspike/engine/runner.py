"""A network prepared for running."""

from collections.abc import Iterator

import numpy as np

from everspike.engine import reference
from everspike.engine.reference import Activity
from everspike.network.graph import Network

PATHS = ("portable",)


class Engine:
    def __init__(self, network: Network, path: str | None = None, threads: int = 1) -> None:
        self.network, self.path, self.threads = network, path or PATHS[0], threads

    def run(self, inputs: np.ndarray, count: bool = False) -> Activity:
        products, spikes = reference.run(self.network, inputs)
        return Activity(products, spikes if count else spikes[:, :0])

    def trace(self, sample: np.ndarray) -> list[np.ndarray]:
        return reference.trace(self.network, sample)

    def steps(self, sample: np.ndarray) -> Iterator[np.ndarray]:
        readout = self.network.readout
        for counts in reference._pool(self.trace(sample)[-1], readout.pool).cumsum(axis=0):
            yield (counts.ravel() @ readout.weight).astype(np.int32)
