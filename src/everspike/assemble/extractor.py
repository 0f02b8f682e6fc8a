"""Prepared samples to the integer features that the bank stores and scores."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import numpy as np

from everspike.bank import Records, digest
from everspike.engine import Engine, Meter
from everspike.modelfile.state import State

BATCH = 64
BATCH_BYTES = 1 << 20
"""Large samples go in smaller batches."""

Item = TypeVar("Item")


def batches(items: Iterable[Item], size: int = BATCH) -> Iterator[list[Item]]:
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch


class Extractor:
    """A model's encoder, network and adaptation. It keeps nothing between calls."""

    def __init__(self, state: State, threads: int = 1) -> None:
        self.format, self.encoder = state.format, state.encoder
        self.engine = Engine(state.running, threads=threads)
        self.shift = None if state.adaptation is None else state.adaptation.shift
        self.batch = max(min(BATCH_BYTES // int(np.prod(state.format.shape)), BATCH), threads)

    def encoded(self, batch: Iterable[np.ndarray]) -> np.ndarray:
        return np.array([self.encoder.encode(frames) for frames in batch])

    def shifted(self, products: np.ndarray) -> np.ndarray:
        """As the undrifted sensor would have given them, so that a record outlasts a reset."""
        return products if self.shift is None else products + self.shift

    def features(self, prepared: Iterable[np.ndarray], meter: Meter | None = None) -> np.ndarray:
        """(sample, feature). A `meter` on this engine counts the operations on the way."""
        runner, size = meter or self.engine, self.engine.network.feature_count
        rows = [runner.run(self.encoded(b)).products for b in batches(prepared, self.batch)]
        if len(rows) != 1:
            rows = [np.concatenate([np.empty((0, size), np.int32), *rows])]
        return self.shifted(rows[0])

    def early(
        self,
        prepared: Iterable[np.ndarray],
        scores: Callable[[np.ndarray], np.ndarray],
        margin: float,
    ) -> np.ndarray:
        """`features` as they stand at the first step where one score leads by `margin`."""
        rows, steps = [], self.engine.network.steps
        for frames in prepared:
            for done, products in enumerate(self.engine.steps(self.encoder.encode(frames)), 1):
                row = self.shifted(np.rint(products * (steps / done)).astype(np.int64))
                if np.ptp(np.sort(scores(row[None])[0])[-2:]) >= margin:
                    break
            rows.append(row)
        return np.array(rows)

    def examples(self, prepared: Iterable[np.ndarray]) -> np.ndarray:
        """What is stored of each example: the mean features of its views."""
        views = [self.format.views(frames) for frames in prepared]
        found = self.features(view for each in views for view in each)
        if len(found) == len(views):
            return found
        return np.rint(found.reshape(len(views), -1, found.shape[1]).mean(1)).astype(found.dtype)

    def records(self, prepared: Iterable[np.ndarray], taught: bool = True) -> Records:
        """By digest. Samples that are not `taught` stand for queries, and have one view."""
        found: dict[bytes, np.ndarray] = {}
        for batch in batches(prepared, self.batch):
            rows = self.examples(batch) if taught else self.features(batch)
            found.update(zip(map(digest, batch), rows, strict=True))
        return found

    def rates(self, prepared: Iterable[np.ndarray]) -> np.ndarray:
        """Each channel's spikes on these samples, as a share of the most that it can fire."""
        spikes, samples = 0, 0
        for batch in batches(prepared, self.batch):
            spikes += self.engine.run(self.encoded(batch), count=True).spikes.sum(0)
            samples += len(batch)
        return spikes / samples / self.engine.network.capacity
