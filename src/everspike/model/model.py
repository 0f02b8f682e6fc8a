"""The object that users hold: it predicts, learns, forgets and adapts."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from everspike import storage
from everspike.answers import Detection, Prediction
from everspike.engine import Activity, Engine
from everspike.errors import InputError, ModelError
from everspike.fewshot import reward
from everspike.fewshot.prototypes import Prototypes
from everspike.fewshot.safa import LOWEST_THRESHOLD
from everspike.fewshot.tally import Tally, digest
from everspike.inputs import Sample
from everspike.model import adapting, container, layout
from everspike.model.state import State
from everspike.progress import track

BATCH = 64
"""Samples that are in memory at once."""


def batches(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    source = iter(frames)
    while batch := list(islice(source, BATCH)):
        yield np.stack(batch)


def _listed(samples: Iterable[Sample]) -> Iterable[Sample]:
    """Refuse one sample in place of a list, which would pass as its letters or its rows."""
    lone_array = isinstance(samples, np.ndarray) and samples.ndim != 4
    if isinstance(samples, str | PathLike) or lone_array or not isinstance(samples, Iterable):
        raise InputError("expected a list of samples: write [sample] for one")
    return samples


def _unseen(
    prepared: Iterable[np.ndarray], found: set[bytes], known: frozenset[bytes] = frozenset()
) -> Iterator[np.ndarray]:
    """The samples that are neither `known` nor repeats. Their digests go into `found`."""
    for frames in prepared:
        if (mark := digest(frames)) not in known and mark not in found:
            found.add(mark)
            yield frames


def class_name(name: str) -> str:
    """The form in which names are stored, whichever way a system composes accents."""
    if not isinstance(name, str) or not name.strip():
        raise InputError("a class needs a name")
    return unicodedata.normalize("NFC", name)


class Model:
    """Predicting never changes a model, and a call that raises leaves it as it was."""

    def __init__(self, state: State, threads: int = 1) -> None:
        self.state = replace(
            state,
            base=dict(state.base),
            taught=dict(state.taught),
            feedback=dict(state.feedback),
            kept=dict(state.kept),
        )
        self.threads = threads
        self.format_version = container.FORMAT_VERSION
        """That of the file which the model was last loaded from or saved to."""
        self.engine = self._engine(state)
        names = self.classes
        self._prototypes = Prototypes(state.network.feature_count, room=len(names) + BATCH)
        for name in names:
            self._refresh(name)

    @property
    def classes(self) -> list[str]:
        """Every class, sorted by name."""
        return self.state.classes

    @property
    def class_weights(self) -> np.ndarray:
        """(class, feature), in the order of `classes`. A score is a row times a unit feature."""
        return self._prototypes.weights()

    def predict(
        self, samples: Iterable[Sample], early_exit: float | None = None
    ) -> list[Prediction]:
        """The nearest class to each sample.

        With `early_exit`, a network of several steps stops at the first step where the best score
        leads the next by that much.
        """
        return self.classify(self._prepared(samples), early_exit)

    def scores(self, samples: Iterable[Sample]) -> np.ndarray:
        """(sample, class), in the order of `classes`."""
        rows = [
            self.score_products(self.run(batch).products)
            for batch in batches(self._prepared(samples))
        ]
        return np.concatenate(rows) if rows else np.empty((0, len(self.classes)), np.float32)

    def stream(self, chunks: Iterable[Any], early_exit: float | None = None) -> Iterator[Detection]:
        """Timed labels from `(samples, rate)` chunks of sound or from arrays of events."""
        return self.state.format.detect(chunks, lambda parts: self.classify(parts, early_exit))

    def learn(self, name: str, samples: Iterable[Sample]) -> int:
        """Teach a class, or give an existing one more examples. Returns how many were new."""
        return sum(self.learn_classes({name: samples}).values())

    def learn_classes(self, classes: Mapping[str, Iterable[Sample]]) -> dict[str, int]:
        """Teach several classes as one increment. Returns how many examples of each were new."""
        lessons: dict[str, list[Sample]] = {}
        for name, samples in classes.items():
            lessons.setdefault(class_name(name), []).extend(_listed(samples))
        for name, samples in lessons.items():
            if not samples:
                raise InputError(f"no examples of '{name}' were given")
        state = self._regulated(lessons)
        engine = self.engine if state is self.state else self._engine(state)
        listed = track(lessons.items(), "Learning", len(lessons))
        tallies = {name: self._tally(name, samples, engine) for name, samples in listed}
        self.state, self.engine, taught = state, engine, state.taught
        for name, tally in tallies.items():
            if tally.count:
                taught[name] = taught[name] + tally if name in taught else tally
                self._refresh(name)
        return {name: tally.count for name, tally in tallies.items()}

    def forget(self, *names: str, base: bool = False, taught_only: bool = False) -> None:
        """Remove classes, with their feedback and any samples kept of them.

        A base class cannot be taught back as it was, so removing one needs `base`. `taught_only`
        removes just the examples that `learn` added, and keeps what training put there.
        """
        state, wanted = self.state, [self._existing(name) for name in names]
        if base and taught_only:
            raise ModelError("choose one of --base and --taught-only")
        for name in wanted:
            if name in state.base and not (base or taught_only):
                also = ", or --taught-only to drop its taught examples" * (name in state.taught)
                raise ModelError(f"'{name}' is a base class: use --base to remove it{also}")
        for name in set(wanted):
            state.taught.pop(name, None)
            if base:
                state.base.pop(name, None)
            if name not in state.base:
                state.feedback.pop(name, None)
                state.kept.pop(name, None)
            self._refresh(name)

    def forget_kept(self, *names: str) -> int:
        """Remove the samples kept of these classes, or of all. Returns how many there were."""
        kept = self.state.kept
        return sum(len(kept.pop(name, ())) for name in [*map(self._existing, names)] or [*kept])

    def adapt(self, samples: Iterable[Sample]) -> int:
        """Repair a drifted sensor from unlabelled samples of a mix of the classes.

        The repair replaces any earlier one. Returns how many samples it rests on, or 0 if they
        show that the drift has passed. Raises InputError with the reason if it would not help.
        """
        found = adapting.find(self.state, self._stretches(samples), self.threads)
        self._become(replace(self.state, adaptation=found))
        return 0 if found is None else found.samples

    def reset_adaptation(self) -> None:
        """Undo `adapt` exactly."""
        self._become(replace(self.state, adaptation=None))

    def feedback(self, samples: Iterable[Sample], label: str, *, right: bool) -> int:
        """Learn from a verdict on the `label` that was shown for each sample.

        Only that class changes. Returns how many different samples there were.
        """
        name, corrections = self._existing(label), self.state.feedback
        if not isinstance(right, bool | np.bool_):
            raise InputError("a verdict is right=True or right=False")
        products = [self.run(b).products for b in batches(_unseen(self._prepared(samples), set()))]
        if not products:
            raise InputError("no samples were given")
        shown = self.classes.index(name)
        for feature in self._features(np.concatenate(products)):
            modulation = reward.modulator(self._prototypes.scores(feature[None])[0], shown, right)
            corrections[name] = reward.reinforce(corrections.get(name), feature, modulation)
            self._refresh(name)
        return sum(map(len, products))

    def reset_feedback(self, *names: str) -> int:
        """Undo `feedback` exactly, on these classes or on all. Returns the verdicts undone."""
        corrections, verdicts = self.state.feedback, 0
        for name in [*map(self._existing, names)] or [*corrections]:
            if name in corrections:
                verdicts += corrections.pop(name).verdicts
                self._refresh(name)
        return verdicts

    def save(self, path: str | PathLike[str]) -> None:
        data = container.pack(*layout.flatten(self.state))
        with storage.writing(Path(path), force=True) as file:
            file.write(data)
        self.format_version = container.FORMAT_VERSION

    def run(self, batch: np.ndarray, count: bool = False, engine: Engine | None = None) -> Activity:
        """Encode a batch of prepared samples and run the network."""
        inputs = np.stack([self.state.encoder.encode(frames) for frames in batch])
        return (engine or self.engine).run(inputs, count=count)

    def classify(
        self, prepared: Iterable[np.ndarray], early_exit: float | None = None
    ) -> list[Prediction]:
        """`predict` for samples that the model's format has already prepared."""
        if not (self.state.base or self.state.taught):
            raise ModelError("the model has no classes: teach it one with learn")
        rows: Iterable[np.ndarray]
        if early_exit is None:
            rows = (
                row for b in batches(prepared) for row in self.score_products(self.run(b).products)
            )
        else:
            rows = (self._score_early(frames, early_exit) for frames in prepared)
        return [self._decide(row) for row in rows]

    def _prepared(self, samples: Iterable[Sample]) -> Iterator[np.ndarray]:
        return map(self.state.format.prepare, _listed(samples))

    def _stretches(self, samples: Iterable[Sample]) -> Iterator[np.ndarray]:
        """Prepared samples, where a long recording gives one for each thing in it."""
        for sample in _listed(samples):
            yield from self.state.format.examples(sample)

    def _existing(self, name: str) -> str:
        if (name := class_name(name)) not in self.state.base and name not in self.state.taught:
            raise ModelError(f"there is no class named '{name}'")
        return name

    def _engine(self, state: State) -> Engine:
        network, adaptation = state.regulated, state.adaptation
        return Engine(adaptation.apply(network) if adaptation else network, threads=self.threads)

    def _become(self, state: State) -> None:
        self.state, self.engine = state, self._engine(state)

    def _features(self, products: np.ndarray) -> np.ndarray:
        return self.engine.network.readout.features(products)

    def score_products(self, products: np.ndarray) -> np.ndarray:
        """`scores` for what `run` returned."""
        return self._prototypes.scores(self._features(products))

    def _score_early(self, frames: np.ndarray, margin: float) -> np.ndarray:
        for done, products in enumerate(self.engine.steps(self.state.encoder.encode(frames)), 1):
            scores = self.score_products(products[None] * (self.state.network.steps / done))[0]
            if len(scores) == 1 or np.ptp(np.partition(scores, -2)[-2:]) >= margin:
                break
        return scores

    def _decide(self, scores: np.ndarray) -> Prediction:
        best = int(scores.argmax())
        score, least = float(scores[best]), self.state.calibration.known_score
        return Prediction(
            self._prototypes.name(best), score, None if least is None else score >= least
        )

    def _refresh(self, name: str) -> None:
        """Derive a class's prototype from its own examples and verdicts, and nothing else."""
        state, examples = self.state, self.state.examples(name)
        if not examples:
            self._prototypes.remove(name)
            return
        mean = state.mean(name)
        if name in state.feedback:
            mean += state.feedback[name].offset / examples
        if state.safa is not None and name not in state.base:
            mean = state.safa.project(mean)
        self._prototypes.set(name, mean, state.calibration.gain(examples))

    def _digests(self, name: str) -> frozenset[bytes]:
        return self.state.taught[name].digests if name in self.state.taught else frozenset()

    def _tally(self, name: str, samples: list[Sample], engine: Engine) -> Tally:
        total, found = np.zeros(self.state.network.feature_count, np.int64), set[bytes]()
        for batch in batches(_unseen(self._prepared(samples), found, self._digests(name))):
            total += self.run(batch, engine=engine).products.sum(0, dtype=np.int64)
        if self.state.adaptation is not None:
            # Stored as the undrifted sensor would have given it, so the class outlasts a reset.
            total += len(found) * self.state.adaptation.shift
        return Tally(total, len(found), frozenset(found))

    def _regulated(self, lessons: dict[str, list[Sample]]) -> State:
        """The state with the thresholds that this increment leaves."""
        state = self.state
        if state.safa is None:
            return state
        spikes, examples = np.zeros(len(state.offsets), np.int64), 0
        for name, samples in lessons.items():
            for batch in batches(_unseen(self._prepared(samples), set(), self._digests(name))):
                spikes += self.run(batch, count=True).spikes.sum(0, dtype=np.int64)
                examples += len(batch)
        if not examples:
            return state
        change = state.safa.regulate(spikes / examples / state.network.capacity, state.base_rates)
        lowest = (LOWEST_THRESHOLD - 1) * state.network.thresholds
        return replace(state, offsets=np.maximum(state.offsets + change, lowest).astype(np.float32))


def load(path: str | PathLike[str], threads: int = 1) -> Model:
    """Open a model file. `threads` is how many the engine may use."""
    try:
        description, arrays = container.unpack(container.read(Path(path)))
        model = Model(layout.rebuild(description, arrays), threads)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
    model.format_version = description["format_version"]
    return model


@contextmanager
def editing(
    path: str | PathLike[str], output: str | PathLike[str] | None = None, threads: int = 1
) -> Iterator[Model]:
    """Load a model and save it afterwards under one lock, so no other writer's work is lost."""
    target = Path(path if output is None else output)
    if not Path(path).is_file():
        raise ModelError(f"{path}: no such model file")
    with storage.locked(target):
        model = load(path, threads)
        yield model
        model.save(target)
