"""Move a model's classes onto another network."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from everspike import storage
from everspike.assemble import calibrating, feature_map
from everspike.assemble.extractor import batches
from everspike.bank import Bank, Lessons, Tally, digest
from everspike.bank.bank import WHOLE_CLASS
from everspike.bank.union import Union
from everspike.errors import ModelError
from everspike.inputs import Sample
from everspike.model import Model, load, sources
from everspike.model.sources import Classes, Location
from everspike.phrases import counted, listed
from everspike.progress import track

FEWEST_CLASSES = 10
"""With samples, that it takes to measure the map on classes that it was not fitted on."""
FEWEST_SAMPLES = 4
FOLDS = 5
MOST_LOSS = 0.02
"""Of accuracy, against teaching those classes afresh."""

log = logging.getLogger("everspike")


class _Pair(NamedTuple):
    """One sample, as each of the two models sees it."""

    old_mark: bytes
    old: np.ndarray
    mark: bytes
    new: np.ndarray
    frames: np.ndarray | None
    """For the new model, if the old one kept the sample."""


def rebase(
    model: Model | Location,
    onto: Model | Location,
    output: Location | None = None,
    *,
    old: Classes | None = None,
    drop: bool = False,
    force: bool = False,
    report: Callable[[str], None] = log.info,
) -> Model:
    """`onto`, with the classes of `model` added, and saved to `output` if that is given.

    A class is taught again from its kept samples and from those in `old`. Without enough of them it
    goes through a map between the networks' features, if that is measured to hold. If a class can
    go neither way, nothing is made unless `drop` allows leaving it behind.
    """
    target = None if output is None else Path(output)
    own = (
        target is not None
        and not isinstance(model, Model)
        and storage.same_file(Path(model), target)
    )
    if target is not None:
        storage.check_target(target, force or own)
    with storage.locked(target) if own and target else nullcontext():
        before, base = (each if isinstance(each, Model) else load(each) for each in (model, onto))
        after = _Move(before, base, report).run(old, drop)
        if target is not None:
            after.save(target, force=force or own)
    return after


@dataclass
class _Move:
    before: Model
    base: Model
    report: Callable[[str], None]

    def run(self, old: Classes | None, drop: bool) -> Model:
        source, target = self.before.state, self.base.state
        if source.format.kind != target.format.kind:
            raise ModelError("the two models take different kinds of input")
        if source.identity == target.identity:
            raise ModelError("the two models have the same network: use merge")
        supplied = {} if old is None else sources.by_class(old, source.format.kind)
        names = track({**supplied, **source.bank.classes}, "Rebasing", len(source.bank.classes))
        pairs = {name: self._pairs(name, supplied.get(name, [])) for name in names}
        # A base class that the new network was trained on too needs only what it was taught.
        wanted = {
            name: replace(lessons, base=None) if self._is_trained(name) else lessons
            for name, lessons in source.bank.classes.items()
        }
        carried = self._taught_again(wanted, pairs)
        if lacking := {n: each for n, each in wanted.items() if each.count and n not in carried}:
            carried |= self._mapped(lacking, pairs, drop)
        union = Union()
        union.add(replace(target.bank, method=type(target.bank.method)()))
        union.add_classes(carried)
        gone = ((name, mark) for name, mark in source.bank.retired if mark == WHOLE_CLASS)
        bank = replace(union.bank(), method=target.bank.method).retiring(gone)
        self._say_left(source.bank, bank)
        origins = [*self.before.sources, *self.base.sources]
        return Model(target.with_bank(bank), sources=origins)

    def _is_trained(self, name: str) -> bool:
        return self.base.state.bank.classes.get(name, Lessons()).base is not None

    def _frames(self, name: str, samples: list[Sample]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Supplied samples come first: they have lost nothing to the old front end."""
        old, new, seen = self.before.state.format, self.base.state.format, set()
        for sample in samples:
            was = [*old.examples(sample)]
            now = was if old == new else [*new.examples(sample)]
            for place, frames in enumerate(now):
                seen.add(digest(earlier := was[place * len(was) // len(now)]))
                yield earlier, frames
        for mark, frames in self.before.state.bank.classes.get(name, Lessons()).kept.items():
            if mark not in seen and old == new:
                yield frames, frames
            elif mark not in seen and (restored := old.restore(frames, new)) is not None:
                yield frames, new.prepare(restored)

    def _pairs(self, name: str, samples: list[Sample]) -> list[_Pair]:
        kept, found = self.before.state.bank.classes.get(name, Lessons()).kept, {}
        for batch in batches(self._frames(name, samples), self.base.extractor.batch):
            was, now = zip(*batch, strict=True)
            rows = self.before.extractor.examples(was), self.base.extractor.examples(now)
            for earlier, frames, old, new in zip(was, now, *rows, strict=True):
                keeping = frames if digest(earlier) in kept else None
                found[digest(frames)] = _Pair(digest(earlier), old, digest(frames), new, keeping)
        return [found[mark] for mark in sorted(found)]

    def _taught_again(
        self, wanted: Mapping[str, Lessons], pairs: Mapping[str, list[_Pair]]
    ) -> dict[str, Lessons]:
        carried, inexact = {}, []
        for name, lessons in wanted.items():
            marks = lessons.digests()
            same = [pair for pair in pairs[name] if pair.old_mark in marks]
            if len({pair.old_mark for pair in same}) < lessons.count:
                retired = self.before.state.bank.retired
                same = [pair for pair in pairs[name] if (name, pair.old_mark) not in retired]
                if len(same) < max(lessons.taught, 1):
                    continue
                inexact.append(name)
            if same:
                kept = {pair.mark: pair.frames for pair in same if pair.frames is not None}
                carried[name] = Lessons(examples={p.mark: p.new for p in same}, kept=kept)
        self.report(f"Carried {counted(len(carried) - len(inexact), 'class')} with every example.")
        if inexact:
            self.report(f"Taught from other samples than before: {listed(inexact)}.")
        return carried

    def _mapped(
        self, lacking: Mapping[str, Lessons], pairs: Mapping[str, list[_Pair]], drop: bool
    ) -> dict[str, Lessons]:
        groups = [each for _, each in sorted(pairs.items()) if len(each) >= FEWEST_SAMPLES]
        names = listed(sorted(lacking), len(lacking))
        loss = self._loss(groups) if len(groups) >= FEWEST_CLASSES else None
        if loss is not None and loss <= MOST_LOSS:
            self.report(
                f"Carried by a map between the networks, which cost {max(loss, 0):.1%} of accuracy "
                f"on held-out classes: {names}."
            )
            carry = self._carrier(groups)
            tallies = {
                name: replace(carry(each.total(), each.count), digests=frozenset(each.digests()))
                for name, each in lacking.items()
            }
            # Only a base class can hold examples whose digests are unknown.
            return {
                n: Lessons(t) if lacking[n].base else Lessons(sums=(t,)) for n, t in tallies.items()
            }
        why = f"needs {FEWEST_SAMPLES} samples each of {FEWEST_CLASSES} classes to be measured"
        why = why if loss is None else f"would cost {loss:.0%} of accuracy"
        if not drop:
            raise ModelError(
                f"cannot carry {names}: their samples are missing, and a map between the networks "
                f"{why}. Give the samples with --old, or leave these classes behind with --drop"
            )
        log.warning(f"left behind: {names}")
        return {}

    def _carrier(self, groups: list[list[_Pair]]) -> Callable[[np.ndarray, int], Tally]:
        """From a sum of the old network's integer features to the new one's."""
        head, pairs = self.before.state.bank.head, [pair for each in groups for pair in each]
        new = np.array([pair.new for pair in pairs], float)
        moved = feature_map.fit(head(np.array([pair.old for pair in pairs])), new)
        return lambda total, n: Tally(np.rint(moved(head(total / n)) * n).astype(np.int64), n)

    def _loss(self, groups: list[list[_Pair]]) -> float:
        """Each class is taught half its samples and asked the others. A fifth of the classes at a
        time go through a map that was fitted without them, among rivals that were taught afresh."""
        shots = {f"{n:06}": each[::2] for n, each in enumerate(groups)}
        exact = {n: Lessons(examples={p.mark: p.new for p in each}) for n, each in shots.items()}
        afresh, lost, asked = replace(self.base.state.bank, classes=exact), 0, 0
        for fold in range(FOLDS):
            held = range(fold, len(groups), FOLDS)
            carry = self._carrier([each for n, each in enumerate(groups) if n not in held])
            changes = {
                name: Lessons(sums=(carry(np.sum([pair.old for pair in each], 0), len(each)),))
                for name, each in [*shots.items()][fold::FOLDS]
            }
            queries = np.array([pair.new for n in held for pair in groups[n][1::2]])
            truths = np.array([n for n in held for _ in groups[n][1::2]])
            for bank, sign in ((afresh, 1), (afresh.with_classes(changes), -1)):
                lost += sign * int(np.sum(bank.scores(queries).argmax(1) == truths))
            asked += len(truths)
        return lost / asked

    def _say_left(self, source: Bank, bank: Bank) -> None:
        counts = {
            "verdict": sum(each.judged for each in source.classes.values()),
            "negative": sum(map(len, source.negatives.values())),
            "adaptation": int(self.before.state.adaptation is not None),
        }
        if left := [counted(count, noun) for noun, count in counts.items() if count]:
            self.report(f"Left behind, as they hold for the old network alone: {', '.join(left)}.")
        note = calibrating.advice(bank)
        if note or source.calibration.samples:
            log.warning(note or "the old calibration does not carry over: run calibrate again")
