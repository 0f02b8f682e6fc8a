"""Find the repair for a drifted sensor, or the reason to make none."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from everspike.adaptation import regulation
from everspike.adaptation.evidence import Judge, resembles_classes
from everspike.adaptation.regulation import Adaptation
from everspike.bank import Bank, digest
from everspike.engine import Engine
from everspike.errors import InputError, ModelError
from everspike.graph import Network
from everspike.progress import track

FEWEST_SAMPLES = 40
MOST_SAMPLES = 256
RATE_BYTES = 8 << 20
"""Of input. A large picture has so many positions that fewer of them show a channel's rate."""
ASTRAY = 0.85
"""A stage that leaves less than this share of the clarity is not worth deepening."""


def _chosen(prepared: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Distinct samples. Choosing by digest is as good as at random, and ignores their order."""
    seen = set[bytes]()

    def distinct() -> Iterator[tuple[bytes, np.ndarray]]:
        for frames in prepared:
            if (mark := digest(frames)) not in seen:
                seen.add(mark)
                yield mark, frames

    return [frames for _, frames in heapq.nsmallest(MOST_SAMPLES, distinct())]


class _Probe:
    """Runs variants of a model's network on one set of samples."""

    def __init__(self, network: Network, bank: Bank, inputs: np.ndarray, threads: int) -> None:
        self.network, self.bank, self.inputs, self.threads = network, bank, inputs, threads

    def rates(self, network: Network, depth: int) -> np.ndarray:
        part = network.first_layers(depth)
        inputs = self.inputs[: max(RATE_BYTES // self.inputs[0].size, FEWEST_SAMPLES)]
        spikes = Engine(part, threads=self.threads).run(inputs, count=True).spikes
        return spikes.mean(0) / part.capacity

    def products(self, adaptation: Adaptation | None) -> np.ndarray:
        network = self.network if adaptation is None else adaptation.apply(self.network)
        products = Engine(network, threads=self.threads).run(self.inputs).products
        return products if adaptation is None else products + adaptation.shift

    def features(self, adaptation: Adaptation | None) -> np.ndarray:
        return self.bank.head(self.products(adaptation))

    def recentred(self, adaptation: Adaptation | None, offset: np.ndarray) -> Adaptation:
        units = self.bank.head.undo(-offset)
        start = adaptation or Adaptation.neutral(self.network, len(self.inputs))
        return replace(start, shift=np.rint(units).clip(-(2**31), 2**31).astype(np.int64))


def find(
    network: Network,
    base_rates: np.ndarray,
    bank: Bank,
    adaptation: Adaptation | None,
    encoded: Iterable[np.ndarray],
    threads: int,
) -> Adaptation | None:
    """What should take the place of the model's adaptation. None is the network as it was trained.

    Raises InputError with the reason if the samples do not show that a change would help.
    """
    if len(bank.classes) < 2:
        raise ModelError("adapt checks its repair against the classes: teach at least two first")
    samples = _chosen(encoded)
    if len(samples) < FEWEST_SAMPLES:
        raise InputError(
            f"not adapted: too few samples to tell drift from chance: give at least "
            f"{FEWEST_SAMPLES} different ones, not {len(samples)}; 200 work well"
        )
    probe = _Probe(network, bank, np.stack(samples), threads)
    judge = Judge(np.array([*map(bank.mean, bank.names)]), bank.calibration.known_score)
    trained = probe.features(None)
    current = trained if adaptation is None else probe.features(adaptation)

    stages = regulation.stages(probe.network, base_rates, probe.rates, len(samples))
    trials: list[tuple[Adaptation | None, np.ndarray]] = []
    for stage in track(stages, "Adapting", 1 + len(regulation.depths(probe.network))):
        trials.append((stage, probe.features(stage)))
        if judge.clarity(trials[-1][1]).mean() < ASTRAY * judge.clarity(trained).mean():
            break
    best, features = trials[judge.best([trial[1] for trial in trials])]
    varied = judge.is_varied(features, trained)
    if not (varied and judge.is_clearer(features, trained)):
        best, features = None, trained

    if (varied and judge.is_clearer(features, current)) or judge.offset(current) is not None:
        offset = judge.offset(features)
        found = best if offset is None else probe.recentred(best, offset)
        if not resembles_classes(bank, probe.products(found)):
            raise InputError(
                "not adapted: even when repaired, the samples do not resemble the model's classes: "
                "give samples of things that it was taught"
            )
        return found
    if not varied:
        raise InputError(
            "not adapted: the samples seem to show only a few classes, which cannot be told from "
            "drift: give a mix of the model's classes"
        )
    raise InputError(
        "not adapted: the samples show no drift that adapting would repair"
        + " beyond what it already has" * (adaptation is not None)
    )
