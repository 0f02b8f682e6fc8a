"""A new model's statistics and base classes, measured on the int8 engine that will run it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from everspike.assemble import calibrating, whitening
from everspike.assemble.extractor import Extractor, batches
from everspike.bank import Bank, Head, Lessons, Tally, digest
from everspike.engine import Engine, Meter
from everspike.fewshot import Method
from everspike.fewshot.whitened import Whitened
from everspike.graph import Network
from everspike.graph.weights import quantise
from everspike.inputs import Encoder, Format
from everspike.modelfile.state import State
from everspike.progress import track

WHITENING_SAMPLES = 8000
METERED_SAMPLES = 500


class Labelled(Protocol):
    """Prepared samples, which need not fit in memory."""

    @property
    def labels(self) -> np.ndarray:
        """Each sample's class, as a position among the names."""

    def read(self, indices: np.ndarray, /) -> np.ndarray:
        """uint8 (sample, frame, height, width, channel)."""


def _each(samples: Labelled, indices: np.ndarray) -> Iterator[np.ndarray]:
    for batch in batches(indices):
        yield from samples.read(np.array(batch))


def _spread(samples: Labelled, most: int) -> np.ndarray:
    count = len(samples.labels)
    return np.linspace(0, count - 1, min(most, count)).astype(np.int64)


def whitened(
    network: Network,
    encoder: Encoder,
    samples: Labelled,
    dimensions: int,
    threads: int = 1,
    shrinkage: float = whitening.SHRINKAGE,
) -> Network:
    """Give a readout that has no weight one that centres its features, keeps their main
    `dimensions`, and whitens them within classes."""
    chosen, plain = _spread(samples, WHITENING_SAMPLES), network.readout
    engine = Engine(network, threads=threads)
    encoded = map(encoder.encode, track(_each(samples, chosen), "Whitening", len(chosen)))
    counts = np.concatenate([engine.run(np.array(batch)).products for batch in batches(encoded)])
    features = plain.features(counts).astype(np.float32)
    matrix = whitening.reduction(features, samples.labels[chosen], dimensions, shrinkage)
    weight, units = quantise(plain.scale[:, None] * matrix)
    scale, bias = units.astype(np.float32), ((plain.bias - features.mean(0)) @ matrix)
    readout = replace(plain, weight=weight, scale=scale, bias=bias.astype(np.float32))
    return replace(network, readout=readout)


def measured(
    form: Format,
    encoder: Encoder,
    network: Network,
    typical: Sequence[np.ndarray] | np.ndarray,
    record: dict[str, Any],
    threads: int = 1,
) -> State:
    """A model with no classes. Its rates and costs are those on these prepared samples."""
    meter = Meter(Engine(network, threads=threads))
    parts = batches(map(encoder.encode, typical), 8)
    spikes = sum(meter.run(np.array(batch), count=True).spikes.sum(0) for batch in parts)
    rates = (spikes / len(typical) / network.capacity).astype(np.float32)
    bank = Bank(Head.plain(network.readout.scale, network.readout.bias))
    return State(form, encoder, network, rates, tuple(meter.costs()), bank, record)


def assemble(
    form: Format,
    encoder: Encoder,
    network: Network,
    names: Sequence[str],
    samples: Labelled,
    held_out: Labelled,
    record: dict[str, Any],
    method: Method | None = None,
    threads: int = 1,
) -> State:
    """A model with these base classes, calibrated on `held_out`. The `record` of training gains
    the held-out accuracy."""
    method = method or Whitened()
    typical = samples.read(_spread(samples, METERED_SAMPLES))
    state = measured(form, encoder, network, typical, record, threads)
    extractor = Extractor(state, threads)
    tallies, rates = _tallies_and_rates(extractor, samples, len(names))
    bank = state.bank.with_classes(dict(zip(names, map(Lessons, tallies), strict=True)))
    bank = replace(bank, method=method.with_base(np.stack([*map(bank.mean, names)]), network))
    count, accuracy = len(held_out.labels), None
    if count:
        features = extractor.features(_each(held_out, np.arange(count)))
        columns = np.argsort(np.argsort(np.array(names, object)))[held_out.labels]
        bank = replace(bank, calibration=calibrating.from_held_out(form, bank, features, columns))
        accuracy = float(np.mean(bank.scores(features).argmax(1) == columns))
    record = {**record, "held_out_samples": count, "held_out_accuracy": accuracy}
    return replace(state, base_rates=rates.astype(np.float32), bank=bank, training=record)


def _tallies_and_rates(
    extractor: Extractor, samples: Labelled, classes: int
) -> tuple[list[Tally], np.ndarray]:
    network, labels = extractor.engine.network, samples.labels
    totals = np.zeros((classes, network.feature_count), np.int64)
    spikes, marks = np.zeros(len(network.thresholds), np.int64), [set[bytes]() for _ in totals]
    for batch in batches(track(range(len(labels)), "Prototypes", len(labels)), extractor.batch):
        frames = samples.read(np.array(batch))
        activity = extractor.engine.run(extractor.encoded(frames), count=True)
        spikes += activity.spikes.sum(0)
        for label, sample, products in zip(labels[batch], frames, activity.products, strict=True):
            totals[label] += products
            marks[label].add(digest(sample))
    counts = np.bincount(labels, minlength=classes).tolist()
    tallies = [*map(Tally, totals, counts, map(frozenset, marks))]
    return tallies, spikes / len(labels) / network.capacity
