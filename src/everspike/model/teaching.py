"""One increment: from samples to records, with a word about each likely mistake."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike

import numpy as np

from everspike.assemble import Extractor
from everspike.assemble.extractor import batches
from everspike.bank import Bank, Lessons, Records, digest
from everspike.errors import InputError, ModelError
from everspike.inputs import Sample
from everspike.modelfile.state import State
from everspike.phrases import counted, listed
from everspike.progress import track

Shown = Mapping[str, list[Sample]]

log = logging.getLogger("everspike")


def _source(sample: Sample) -> str:
    return str(sample) if isinstance(sample, str | PathLike) else "an example"


def _examples(state: State, samples: Iterable[Sample]) -> Iterator[tuple[bytes, np.ndarray, str]]:
    """Each example's digest and frames, and a name for where it is from."""
    for sample in samples:
        for frames in state.format.examples(sample):
            yield digest(frames), frames, _source(sample)


def _regulated(state: State, extractor: Extractor, shown: Shown) -> State:
    """The state that the method's increment leaves, before any class is added."""
    bank = state.bank

    def excess() -> np.ndarray:
        new = {
            (name, mark): frames
            for name, samples in shown.items()
            for mark, frames, _ in _examples(state, samples)
            if mark not in bank.classes.get(name, ())
        }
        return extractor.rates(new.values()) - state.base_rates if new else 0 * state.base_rates

    method = bank.method.increment(state.network, excess)
    return state if method is bank.method else state.with_bank(replace(bank, method=method))


def teach(
    state: State, extractor: Extractor, shown: Shown, keep: bool, noisy: bool
) -> tuple[State, dict[str, int]]:
    """The new state, and how many examples of each class were new."""
    for name, samples in shown.items():
        if not samples:
            raise InputError(f"no examples of '{name}' were given")
    regulated = _regulated(state, extractor, shown)
    if regulated is not state:
        extractor = Extractor(regulated, extractor.engine.threads)
    records: dict[str, dict[bytes, np.ndarray]] = {name: {} for name in shown}
    kept: dict[str, dict[bytes, np.ndarray]] = {name: {} for name in shown}
    sources, doubts, seen = dict[bytes, str](), dict[str, list[bytes]](), 0
    for name, samples in track(shown.items(), "Learning", len(shown)):
        old = state.bank.classes.get(name, Lessons())
        for batch in batches(_examples(state, samples), extractor.batch):
            new = {mark: frames for mark, frames, _ in batch if mark not in old}
            records[name].update(zip(new, extractor.examples(new.values()), strict=True))
            kept[name].update((mark, frames) for mark, frames, _ in batch if keep)
            sources.update((mark, source) for mark, _, source in batch if mark in new)
            seen += len(batch)
            for mark, frames in new.items():
                if doubt := state.format.doubt(frames):
                    doubts.setdefault(doubt, []).append(mark)
    if not noisy and state.bank.classes:
        _refuse_harm(records, doubts, sources)
    added = {name: len(rows) for name, rows in records.items()}
    start = regulated if any(added.values()) else state
    bank = start.bank.taught(records, kept)
    if repeats := seen - sum(added.values()):
        log.info(f"Skipped {counted(repeats, 'repeat')}.")
    poor = (f"{_which(marks, sources)}: {doubt}" for doubt, marks in doubts.items())
    for note in (*case_twins(state.bank, bank), *_shared(bank, sources), *poor):
        log.warning(note)
    return start.with_bank(bank), added


def _refuse_harm(
    records: Mapping[str, Records], doubts: Mapping[str, list[bytes]], sources: Mapping[bytes, str]
) -> None:
    """A class that is made of poor examples attracts the samples of those that were there."""
    for doubt, marks in doubts.items():
        for name, rows in records.items():
            if 2 * len(poor := [mark for mark in marks if mark in rows]) > len(rows):
                raise InputError(
                    f"{_which(poor, sources)}: {doubt}, so '{name}' would attract other classes' "
                    "samples in that noise. Record it in a quieter place, or use learn --noisy"
                )


def unteach(
    bank: Bank, shown: list[tuple[Sample, set[bytes]]], names: list[str], retire: bool
) -> tuple[Bank, dict[str, int]]:
    """The bank without the samples of these digests, and how many examples each class lost."""
    classes = {name: bank[name] for name in names or bank.names}
    for sample, marks in shown:
        for name, lessons in classes.items():
            if any(marks & tally.digests for tally in lessons.tallies):
                raise ModelError(
                    f"{_source(sample)}: is part of a sum in '{name}' that cannot be split: "
                    "forget the class, and teach it again"
                )
        if not any(marks & {*c.examples, *c.verdicts} for c in classes.values()):
            raise InputError(f"{_source(sample)}: was not taught to {listed(names) or 'any class'}")
    gone = set[bytes]().union(*(marks for _, marks in shown))
    found = {name: gone & {*each.examples, *each.verdicts} for name, each in classes.items()}
    found = {name: marks for name, marks in found.items() if marks}
    changed = bank.with_classes({name: bank[name].without(found[name]) for name in found})
    if retire:
        changed = changed.retiring((name, mark) for name in found for mark in found[name])
    return changed, {name: len(gone & bank[name].examples.keys()) for name in found}


def case_twins(before: Bank, after: Bank) -> Iterator[str]:
    """A line for each new name that differs from another only in case."""
    if not (new := sorted(after.classes.keys() - before.classes.keys())):
        return
    taken = {name.casefold(): name for name in before.classes if name in after.classes}
    for name in new:
        if (twin := taken.setdefault(name.casefold(), name)) != name:
            yield f"'{name}' and '{twin}' differ only in case, and are separate classes"


def _shared(bank: Bank, sources: Mapping[bytes, str]) -> Iterator[str]:
    for names, marks in bank.shared(sources).items():
        yield f"{_which(marks, sources)}: taught under several names: {listed(names)}"


def _which(marks: Sequence[bytes], sources: Mapping[bytes, str]) -> str:
    others = f" and {counted(len(marks) - 1, 'other example')}" * (len(marks) > 1)
    return f"{sources[marks[0]]}{others}"
