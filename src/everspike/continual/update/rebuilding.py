"""From a retrained backbone to a model that still has every class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from everspike.continual.task import Task
from everspike.continual.update import drift, judging
from everspike.continual.update.stock import Stock, features, products
from everspike.fewshot import calibration, safa
from everspike.fewshot.prototypes import normalise
from everspike.fewshot.tally import Tally, digest
from everspike.model import Model
from everspike.model.state import State
from everspike.nn import Backbone
from everspike.training import Recipe
from everspike.training.data import Data
from everspike.training.finishing import Finisher

MOST_SAMPLES = 4000
"""For the statistics and for the drift, of the new samples and again of the old."""


def rebuild(before: Model, backbone: Backbone, recipe: Recipe, stock: Stock) -> State:
    old, shown = before.state, Task.join([p.spread(MOST_SAMPLES) for p in (stock.new, stock.old)])
    after = _lowered(old, backbone, recipe, stock, shown)
    pairs = features(before, shown.inputs), features(after, shown.inputs)
    state = _with_new(_carried(before, after, stock, drift.fit(*pairs)), after, stock)
    # The rival is what `learn` would make of the same data, since new classes cost it accuracy too.
    rival = Model(_with_new(old, before, stock))
    updated = Model(_calibrated(state, rival, stock))
    record = judging.compare(rival, updated, stock, pairs, shown.labels.numpy())
    stale = "held_out_samples", "held_out_accuracy", "held_out_float_accuracy"
    training = {key: value for key, value in old.training.items() if key not in stale}
    return replace(updated.state, training={**training, "update": record})


def _lowered(old: State, backbone: Backbone, recipe: Recipe, stock: Stock, shown: Task) -> Model:
    """The new network with its firing rates and costs, and no classes. It keeps the trained
    readout: whitening again would suit only the classes at hand."""
    with stock.samples(shown) as every, stock.samples(shown[:1]) as one:
        data = Data(["all"], old.format, every, one)
        state = Finisher(backbone, data, old.encoder, recipe, whiten=False).finish({}).state
    return Model(replace(state, base={}, safa=None), torch.get_num_threads())


def _sums(model: Model, parts: Sequence[Task], classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class's total of integer readouts, and its count."""
    totals = np.zeros((classes, model.state.network.feature_count), np.int64)
    for part in parts:
        labels = iter(part.labels.tolist())
        for row in (row for batch in products(model, part.inputs) for row in batch):
            totals[next(labels)] += row
    return totals, np.bincount(torch.cat([part.labels for part in parts]), minlength=classes)


def _carried(before: Model, after: Model, stock: Stock, moved: drift.Drift) -> State:
    """The old classes in the new network. Each mean goes through the drift's map, and is then
    corrected by the map's mean error on the class's own samples, if there are any. With all of a
    class's examples at hand, that is their exact new mean."""
    old, readout = before.state, after.state.network.readout
    parts = stock.new[stock.new.labels < len(old.classes)], stock.old, stock.old_held
    (was, counts), (now, _) = (_sums(m, parts, len(old.classes)) for m in (before, after))
    shares = np.maximum(counts, 1)[:, None]
    expected = moved(before.engine.network.readout.features(was / shares))
    errors = (readout.features(now / shares) - expected) * (counts > 0)[:, None]
    by_name = dict(zip(old.classes, errors, strict=True))

    def carry(name: str, tally: Tally) -> Tally:
        mean = moved(old.network.readout.features(tally.total / tally.count)) + by_name[name]
        total = np.rint((mean - readout.bias) / readout.scale * tally.count)
        return replace(tally, total=total.astype(np.int64))

    return replace(
        after.state,
        base={name: carry(name, tally) for name, tally in old.base.items()},
        taught={name: carry(name, tally) for name, tally in old.taught.items()},
        feedback={
            name: replace(part, offset=(part.offset @ moved.weight).astype(np.float32))
            for name, part in old.feedback.items()
        },
        kept=old.kept,
        calibration=old.calibration,
        safa=old.safa,
    )


def _with_new(state: State, model: Model, stock: Stock) -> State:
    """Add the new samples as base examples, but for those that their class was taught before."""
    base, fresh = dict(state.base), stock.new
    for label, name in enumerate(stock.names):
        frames = fresh.inputs[fresh.labels == label]
        known = state.taught[name].digests if name in state.taught else frozenset()
        if rows := [row for row, each in enumerate(frames.numpy()) if digest(each) not in known]:
            total = sum(batch.sum(0, dtype=np.int64) for batch in products(model, frames[rows]))
            shift = 0 if state.adaptation is None else state.adaptation.shift
            added = Tally(np.asarray(total + len(rows) * shift), len(rows))
            base[name] = base[name] + added if name in base else added
    return replace(state, base=base)


def _calibrated(state: State, rival: Model, stock: Stock) -> State:
    """Against every class, and not only those at hand.

    Freshly trained classes score highest, so a bar set by them would call the others unknown. An
    existing bar moves instead, as far as the best wrong class's score has moved.
    """
    held, model = Task.join([stock.new_held, stock.old_held]), Model(state)
    means = np.stack([state.mean(name) for name in stock.names])
    counts = np.array([state.examples(name) for name in stock.names])
    found = calibration.fit(
        features(model, held.inputs), held.labels.numpy(), means, counts, state.safa is None
    )

    def wrong(model: Model) -> float:
        scores = normalise(features(model, held.inputs)) @ model.class_weights.T
        scores[np.arange(len(held)), stock.columns[held.labels.numpy()]] = -np.inf
        return float(scores.max(1).mean())

    if (bar := state.calibration.known_score) is not None:
        found = replace(found, known_score=bar + wrong(model) - wrong(rival))
    if state.safa is None:
        return replace(state, calibration=found)
    widths = [shape[2] for shape in state.network.shapes]
    base_means = np.stack([state.mean(name) for name in state.base])
    basis = safa.prepare(state.safa.settings, base_means, widths, seed=0).basis
    return replace(state, calibration=found, safa=replace(state.safa, basis=basis))
