"""From a retrained network to a model that still has every class."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch

from everspike.assemble import Extractor, calibrating, feature_map, measured
from everspike.assemble.base import METERED_SAMPLES
from everspike.bank import Bank, Head, Lessons, Records, Tally, digest
from everspike.bank.head import GRID, directions
from everspike.continual.task import Task
from everspike.continual.update import judging
from everspike.continual.update.judging import Contender
from everspike.continual.update.stock import Stock
from everspike.graph import Network, Readout
from everspike.modelfile.state import State

MOST_SAMPLES = 4000
"""For the map between features, of the new samples and again of the old."""


def rebuild(before: State, network: Network, stock: Stock) -> State:
    """The head stays: fitting it again would suit only the classes at hand."""
    shown = Task.join([part.spread(MOST_SAMPLES) for part in (stock.new, stock.old)])
    threads = torch.get_num_threads()
    typical = shown.spread(METERED_SAMPLES).inputs.numpy()
    after = measured(before.format, before.encoder, network, typical, {}, threads)
    old, new = Extractor(before, threads), Extractor(after, threads)
    readouts = before.network.readout, network.readout
    pairs = [
        r.features(e.features(shown.inputs.numpy()))
        for r, e in zip(readouts, (old, new), strict=True)
    ]
    carrier = _Carrier(feature_map.fit(*pairs), *readouts, old, new)
    # The rival is what `learn` would make of the same data, since new classes cost it accuracy too.
    rival = Contender(_with_new(before.bank, old, stock), old, readouts[0])
    bank = _with_new(carrier.bank(before.bank, stock, typical), new, stock)
    base_means = [bank.mean(name) for name in bank.names if bank[name].base]
    bank = replace(bank, method=bank.method.with_base(np.stack(base_means), network))
    updated = _calibrated(Contender(bank, new, readouts[1]), rival, stock)
    record = judging.compare(rival, updated, stock, pairs, shown.labels.numpy())
    training = {key: value for key, value in before.training.items() if "held_out" not in key}
    return replace(after, bank=updated.bank, training={**training, "update": record})


@dataclass(frozen=True)
class _Carrier:
    """Takes integer features from the old network to the new one."""

    moved: feature_map.FeatureMap
    before: Readout
    after: Readout
    old: Extractor
    new: Extractor

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (self.moved(self.before.features(features)) - self.after.bias) / self.after.scale

    def bank(self, bank: Bank, stock: Stock, typical: np.ndarray) -> Bank:
        classes = {
            name: self._lessons(bank[name], stock.of_class(label))
            for label, name in enumerate(bank.names)
        }
        return replace(
            bank,
            head=self._head(bank.head, typical),
            classes=classes,
            negatives={group: self._records(each) for group, each in bank.negatives.items()},
        )

    def _head(self, old: Head, typical: np.ndarray) -> Head:
        """The same map, from the new readout's integers. A rival moves as a sample would."""
        ratio = old.scale / self.before.scale
        bias = old.bias + ratio * (self.after.bias - self.before.bias)
        head = replace(old, scale=ratio * self.after.scale, bias=bias)
        if not len(old.rivals):
            return head
        length = np.linalg.norm(old(self.old.features(typical)), axis=1).mean()
        changes = old.rivals * (length / GRID) - old(np.zeros(old.size))
        return replace(head, rivals=directions(head(self(np.stack([*map(old.undo, changes)])))))

    def _records(self, records: Records, error: np.ndarray | float = 0) -> dict[bytes, np.ndarray]:
        return {mark: np.rint(self(row) + error).astype(np.int32) for mark, row in records.items()}

    def _lessons(self, lessons: Lessons, at_hand: np.ndarray) -> Lessons:
        """Everything goes through the map, and is corrected by the map's mean error on the class's
        own samples. So a sum whose samples are all at hand is exact, as is such a record."""
        error: np.ndarray | float = 0
        if len(at_hand):
            error = self.new.features(at_hand).mean(0) - self(self.old.features(at_hand).mean(0))

        def summed(tally: Tally) -> Tally:
            total = (self(tally.total / tally.count) + error) * tally.count
            return replace(tally, total=np.rint(total).astype(np.int64))

        def weightless(tally: Tally) -> Tally:
            total = self(tally.total) - self(0 * tally.total)
            return replace(tally, total=np.rint(total).astype(np.int64))

        exact = self.new.records(each for each in at_hand if digest(each) in lessons.examples)
        judged = self._records({m: each.features for m, each in lessons.verdicts.items()}, error)
        return replace(
            lessons,
            base=lessons.base and summed(lessons.base),
            sums=tuple(map(summed, lessons.sums)),
            examples={**self._records(lessons.examples, error), **exact},
            verdicts={m: each._replace(features=judged[m]) for m, each in lessons.verdicts.items()},
            corrections=tuple(map(weightless, lessons.corrections)),
        )


def _with_new(bank: Bank, extractor: Extractor, stock: Stock) -> Bank:
    """Add the new samples as base examples, but for those that their class has already."""
    changes: dict[str, Lessons] = {}
    for label, name in enumerate(stock.names):
        old, frames = bank.classes.get(name, Lessons()), stock.new.inputs[stock.new.labels == label]
        records = extractor.records((f for f in frames.numpy() if digest(f) not in old), False)
        if records:
            added = Tally(_total(records), len(records), frozenset(records))
            changes[name] = replace(old, base=added if old.base is None else old.base + added)
    return bank.with_classes(changes)


def _total(records: Mapping[bytes, np.ndarray]) -> np.ndarray:
    return np.stack([*records.values()]).sum(0, np.int64)


def _calibrated(updated: Contender, rival: Contender, stock: Stock) -> Contender:
    """Against every class, and not only those at hand.

    Freshly trained classes score highest, so a threshold set by them would call the others unknown.
    An existing one moves instead, as far as the best wrong class's score has moved.
    """
    held, earlier = Task.join([stock.new_held, stock.old_held]), rival.bank.calibration
    columns, features = stock.columns(held), updated.extractor.features(held.inputs.numpy())
    found = calibrating.from_held_out(updated.extractor.format, updated.bank, features, columns)
    found = replace(
        earlier, noise=found.noise, known_score=found.known_score, base_hits=found.base_hits
    )
    bank = replace(updated.bank, calibration=found)

    def wrong(scores: np.ndarray) -> float:
        scores[np.arange(len(held)), columns] = -np.inf
        return float(scores.max(1).mean())

    if earlier.known_score is not None:
        threshold = earlier.known_score + wrong(bank.scores(features)) - wrong(rival.scores(held))
        found = replace(found, known_score=threshold)
    return updated._replace(bank=replace(bank, calibration=found))
