"""The object that users hold: a thin face over the front end, the engine and the bank."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from everspike import storage
from everspike.adaptation import search
from everspike.answers import Detection, Prediction
from everspike.assemble import Extractor, calibrating
from everspike.assemble.extractor import batches
from everspike.bank import Bank, digest
from everspike.decoders.names import class_name
from everspike.errors import InputError, ModelError
from everspike.inputs import Sample
from everspike.model import evaluation, reports, sources, teaching
from everspike.model.sources import Classes, Location, Negatives, listed
from everspike.modelfile import container, files
from everspike.modelfile.state import State

log = logging.getLogger("everspike")


class Model:
    """Predicting never changes a model, and a call that raises leaves it as it was."""

    def __init__(self, state: State, threads: int = 1, sources: Sequence[Path] = ()) -> None:
        """`sources` are the files that it is made from: none may read it who cannot read them."""
        self.state, self.threads, self.sources = state, threads, list(sources)
        self.format_version = container.FORMAT_VERSION
        """That of the file which the model was last loaded from or saved to."""
        self._files: dict[Path, files.Snapshot] = {}
        self._warned = False

    @cached_property
    def extractor(self) -> Extractor:
        return Extractor(self.state, self.threads)

    @property
    def classes(self) -> list[str]:
        """Every class, sorted by name."""
        return self.state.bank.names

    def predict(
        self,
        samples: Iterable[Sample],
        early_exit: float | None = None,
        *,
        top: int = 1,
        threshold: float | None = None,
    ) -> list[Prediction]:
        """The nearest class to each sample, and in `others` the next, up to `top` in all.

        `threshold` takes the place of the model's own. With `early_exit`, a network of several
        steps stops at the first step where the best score leads the next by that much.
        """
        return self.classify(self._prepared(samples), early_exit, top=top, threshold=threshold)

    def classify(
        self,
        prepared: Iterable[np.ndarray],
        early_exit: float | None = None,
        *,
        top: int = 1,
        threshold: float | None = None,
    ) -> list[Prediction]:
        """`predict` for samples that the model's front end has already prepared."""
        bank, extractor = self.state.bank, self.extractor
        bank.check_can_decide(top, threshold)
        if threshold is None and bank.calibration.known_score is None and not self._warned:
            self._warned = True
            log.warning(calibrating.KNOWN_IS_OFF)
        extract = extractor.features
        if early_exit is not None:
            extract = partial(extractor.early, scores=bank.scores, margin=early_exit)
        parts = batches(prepared, extractor.batch)
        return [each for part in parts for each in bank.decide(extract(part), top, threshold)]

    def stream(
        self,
        chunks: Iterable[Any],
        early_exit: float | None = None,
        *,
        top: int = 1,
        threshold: float | None = None,
    ) -> Iterator[Detection]:
        """Timed labels from `(samples, rate)` chunks of sound or from arrays of events."""
        classify = partial(self.classify, early_exit=early_exit, top=top, threshold=threshold)
        return self.state.format.detect(chunks, classify)

    def listen(
        self, device: int | str | None = None, *, top: int = 1, threshold: float | None = None
    ) -> Iterator[Detection]:
        """`stream` from a microphone: the usual one, or `device` by its number or name."""
        return self.stream(self.state.format.live(device), top=top, threshold=threshold)

    def scores(self, samples: Iterable[Sample]) -> np.ndarray:
        """(sample, class), in the order of `classes`."""
        return self.state.bank.scores(self.extractor.features(self._prepared(samples)))

    def features(self, samples: Iterable[Sample]) -> np.ndarray:
        """(sample, feature): the unit vectors whose cosines with the classes make the scores."""
        return self.state.bank.head.vectors(self.extractor.features(self._prepared(samples)))

    def evaluate(
        self,
        data: Classes,
        negatives: Negatives = (),
        *,
        labels: Location | None = None,
        skip_unknown: bool = False,
    ) -> dict[str, Any]:
        """Accuracy and mistakes on labelled samples, hits against false accepts, and energy.

        For a long recording with an Audacity label file: hits, delay and false triggers an hour.
        """
        if isinstance(data, str | PathLike) and (labels is not None or Path(data).is_file()):
            if negatives:
                raise InputError("a recording needs no negatives: what has no label serves as them")
            score = self.state.format.score_recording
            return score(self.stream, self.classes, data, labels, skip_unknown)
        kind, known = self.state.format.kind, self.state.bank.classes
        classes = self._by_class(data, "test")
        classes = {
            name: each for name, each in classes.items() if name in known or not skip_unknown
        }
        untaught = [each for group in sources.grouped(negatives, kind).values() for each in group]
        return evaluation.evaluate(self.state, self.extractor, classes, untaught)

    def info(self) -> dict[str, Any]:
        """The model's card."""
        return {**reports.describe(self.state), "format_version": self.format_version}

    def learn(
        self, name: str, samples: Iterable[Sample], *, keep: bool = False, noisy: bool = False
    ) -> int:
        """Teach a class, or give an existing one more examples. Returns how many were new."""
        return sum(self.learn_classes({name: samples}, keep=keep, noisy=noisy).values())

    def learn_classes(
        self, classes: Classes, *, keep: bool = False, noisy: bool = False
    ) -> dict[str, int]:
        """Teach several classes as one increment. Returns how many examples of each were new.

        `keep` also stores the prepared samples, for `rebase` and `update`. `noisy` takes even
        examples whose noise will harm the model's other classes.
        """
        shown = self._by_class(classes)
        state, added = teaching.teach(self.state, self.extractor, shown, keep, noisy)
        self._become(state)
        return added

    def forget(
        self, *names: str, base: bool = False, taught_only: bool = False, retire: bool = False
    ) -> None:
        """Remove classes, with their feedback and any samples kept of them.

        A base class cannot be taught back as it was, so removing one needs `base`. `taught_only`
        removes just the examples that `learn` added. With `retire`, no merge brings them back.
        """
        wanted = [*map(self._named, names)]
        self._hold(self.state.bank.forgotten(wanted, base, taught_only, retire))

    def forget_examples(
        self, samples: Iterable[Sample], *names: str, retire: bool = False
    ) -> dict[str, int]:
        """Remove examples from these classes, or from any. Returns how many each class lost.

        An example's digest can stand for it.
        """
        examples = self.state.format.examples
        shown = [
            (each, {each} if isinstance(each, bytes) else {*map(digest, examples(each))})
            for each in listed(samples)
        ]
        bank, lost = teaching.unteach(self.state.bank, shown, [*map(self._named, names)], retire)
        self._hold(bank)
        return lost

    def forget_kept(self, *names: str) -> int:
        """Remove the samples kept of these classes, or of all. Returns how many there were."""
        bank = self.state.bank
        kept = {n: bank[n] for n in [*map(self._named, names)] or bank.classes if bank[n].kept}
        self._hold(bank.with_classes({name: replace(each, kept={}) for name, each in kept.items()}))
        return sum(len(each.kept) for each in kept.values())

    def forget_negatives(self) -> int:
        """Remove what `calibrate` stored of untaught things. Returns how many samples that was."""
        bank = self.state.bank
        self._hold(replace(bank, negatives={}) if bank.negatives else bank)
        return sum(map(len, bank.negatives.values()))

    def rename(self, old: str, new: str) -> None:
        before = self.state.bank
        self._hold(before.renamed(self._named(old), class_name(new)))
        for note in teaching.case_twins(before, self.state.bank):
            log.warning(note)

    def calibrate(
        self,
        negatives: Negatives = (),
        *,
        false_accepts: float | None = None,
        per_hour: float | None = None,
        threshold: float | None = None,
    ) -> calibrating.Outlook:
        """Refit the head and the threshold, from the stored examples and from untaught things.

        The threshold lets `false_accepts` of those pass, 5% by default, or `per_hour` in
        recordings of them. `negatives` take the place of any that the model has stored.
        """
        groups = sources.grouped(negatives, self.state.format.kind)
        aim = calibrating.Aim(false_accepts, per_hour, threshold)
        bank, outlook = calibrating.calibrate(self.state, self.extractor, groups, aim)
        self._hold(bank)
        return outlook

    def adapt(self, samples: Iterable[Sample]) -> int:
        """Repair a drifted sensor from unlabelled samples of a mix of the classes.

        The repair replaces any earlier one. Returns how many samples it rests on, or 0 if they
        show that the drift has passed. Raises InputError with the reason if it would not help.
        """
        state, encoded = self.state, map(self.state.encoder.encode, self._examples(samples))
        arguments = state.regulated, state.base_rates, state.bank, state.adaptation
        found = search.find(*arguments, encoded, self.threads)
        self._become(replace(state, adaptation=found))
        return 0 if found is None else found.samples

    def reset_adaptation(self) -> None:
        """Undo `adapt` exactly."""
        if self.state.adaptation is not None:
            self._become(replace(self.state, adaptation=None))

    def feedback(self, samples: Iterable[Sample], label: str, *, right: bool) -> int:
        """Learn from a verdict on the `label` that was shown for each sample.

        Only that class changes. Returns how many of the verdicts were new.
        """
        name, before = self._named(label), self.state.bank
        earlier = before[name].verdicts
        if not isinstance(right, bool | np.bool_):
            raise InputError("a verdict is right=True or right=False")
        if not (records := self.extractor.records(self._examples(samples), taught=False)):
            raise InputError("no samples were given")
        self._hold(before.judged(name, records, bool(right)))
        return sum(mark not in earlier or earlier[mark].right != right for mark in records)

    def reset_feedback(self, *names: str) -> int:
        """Undo `feedback` exactly, on these classes or on all. Returns the verdicts undone."""
        bank = self.state.bank
        old = {n: bank[n] for n in [*map(self._named, names)] or bank.classes if bank[n].judged}
        clean = {name: replace(each, verdicts={}, corrections=()) for name, each in old.items()}
        self._hold(bank.with_classes(clean))
        return sum(each.judged for each in old.values())

    def save(self, path: Location, *, force: bool = False) -> None:
        """Write the model. A file that exists needs `force`, unless the model was loaded from it or
        saved to it: then whatever others have taught that file since stays, and joins the model."""
        target = Path(path)
        known = self._files.get(target.resolve())
        self._remember(target, files.write(target, self.state, known, force, self.sources))

    def _remember(self, path: Path, snapshot: files.Snapshot) -> None:
        self._files[path.resolve()], self.format_version = snapshot, snapshot.version
        self.sources = list({*self.sources, path.resolve()})
        self._become(snapshot.state)

    def _prepared(self, samples: Iterable[Sample]) -> Iterator[np.ndarray]:
        return map(self.state.format.prepare, listed(samples))

    def _examples(self, samples: Iterable[Sample]) -> Iterator[np.ndarray]:
        return (frames for each in listed(samples) for frames in self.state.format.examples(each))

    def _named(self, name: str) -> str:
        return (
            name if isinstance(name, str) and name in self.state.bank.classes else class_name(name)
        )

    def _by_class(self, data: Classes, split: str = "train") -> Mapping[str, list[Sample]]:
        return sources.by_class(data, self.state.format.kind, split)

    def _hold(self, bank: Bank) -> None:
        self._become(self.state.with_bank(bank))

    def _become(self, state: State) -> None:
        old, self.state = self.state, state
        if state.adaptation is not old.adaptation or state.bank.method is not old.bank.method:
            vars(self).pop("extractor", None)


def load(path: Location, threads: int = 1) -> Model:
    """Open a model file. `threads` is how many the engine may use."""
    snapshot = files.read(Path(path))
    model = Model(snapshot.state, threads)
    model._remember(Path(path), snapshot)
    return model


@contextmanager
def editing(
    path: Location, output: Location | None = None, threads: int = 1, *, force: bool = False
) -> Iterator[Model]:
    """Load a model and save it afterwards. Other writers of the same file wait meanwhile."""
    source = Path(path)
    if not source.is_file():
        raise ModelError(f"{path}: no such model file")
    in_place = output is None or Path(output).resolve() == source.resolve()
    target = source if in_place or output is None else Path(output)
    storage.check_target(target, force or in_place)
    with storage.locked(source) if in_place else nullcontext():
        model = load(source, threads)
        yield model
        model.save(target, force=force)
