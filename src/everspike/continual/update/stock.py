"""The samples that an update has at hand."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from everspike.assemble import Extractor
from everspike.bank import Records, digest
from everspike.continual.task import Task
from everspike.errors import InputError
from everspike.modelfile.state import State
from everspike.progress import track
from everspike.training.data import FEWEST_A_CLASS, HELD_OUT_SHARE, hold_out
from everspike.training.rehearsal import herd
from everspike.training.sources import Source, listing

FEWEST_IN_ALL = 50


@dataclass(frozen=True)
class Stock:
    """Prepared samples, labelled by their places in `names`. The held-out ones train nothing."""

    names: list[str]
    """The model's classes, and then the new ones."""
    new: Task
    new_held: Task
    old: Task
    old_held: Task

    def columns(self, task: Task) -> np.ndarray:
        """Each sample's class as a place among a model's classes, which are sorted."""
        return np.argsort(np.argsort(np.array(self.names, object)))[task.labels.numpy()]

    def unseen(self) -> list[int]:
        """The labels of the classes that have no samples."""
        seen = torch.cat([self.new.labels, self.old.labels]).unique().tolist()
        return sorted({*range(len(self.names))} - {*seen})

    def of_class(self, label: int) -> np.ndarray:
        """All the samples that have been, or will be, a class's examples."""
        parts = self.new, self.old, self.old_held
        return torch.cat([part.inputs[part.labels == label] for part in parts]).numpy()

    def bytes_kept(self, most: int) -> int:
        counts = torch.cat([self.new.labels, self.old.labels, self.old_held.labels]).bincount()
        return int(counts.clamp(max=min(most, 2**62)).sum()) * self.new.inputs[0].numel()

    def chosen(self, state: State, most: int) -> dict[str, Records]:
        """Up to `most` samples of each class, whose mean is nearest the mean of all of them."""
        kept: dict[str, Records] = {name: {} for name in self.names}
        extractor = Extractor(state, torch.get_num_threads())
        for label, name in enumerate(self.names):
            if most and len(frames := self.of_class(label)):
                rows = herd(torch.from_numpy(state.bank.head(extractor.features(frames))), most)
                kept[name] = {digest(each): each for each in frames[rows.numpy()]}
        return kept


def gather(state: State, data: Source, old: Source | None, seed: int, folder: Path) -> Stock:
    """`folder` is for temporary files."""
    form, bank = state.format, state.bank
    _, classes, validation = listing(data, form.kind)
    supplied = {} if old is None else listing(old, form.kind).classes
    if strangers := sorted(supplied.keys() - bank.classes.keys()):
        raise InputError(
            f"'{strangers[0]}' is among the old samples, but the model has no such class: "
            "move it to the new data, or leave it out"
        )
    names = [*bank.names, *sorted(classes.keys() - bank.classes.keys())]
    random, spools = np.random.default_rng(seed), [_Spool(form.shape, folder) for _ in range(4)]
    counts = {}
    for label, name in track(enumerate(names), "Reading", len(names)):
        seen: set[bytes] = set()
        if name in classes:
            given = classes[name], validation.get(name, ())
            shares = given if len(given[1]) else hold_out(classes[name], random)
            parts = (chain.from_iterable(map(form.examples, share)) for share in shares)
            counts[name] = sum(map(_Spool.add, spools[:2], parts, [label] * 2, [seen] * 2))
            bank.check_unretired(name, seen)
        kept = bank.classes[name].kept if name in bank.classes else {}
        earlier = [[kept[mark]] for mark in sorted(kept)]
        earlier += [form.examples(sample) for sample in supplied.get(name, ())]  # type: ignore[misc]
        few = len(earlier) * HELD_OUT_SHARE < 1
        shares = (earlier, []) if few else hold_out(earlier, random)
        for spool, share in zip(spools[2:], shares, strict=True):
            spool.add(chain.from_iterable(share), label, seen)
    stock = Stock(names, *(spool.task() for spool in spools))
    _check(counts, stock)
    return stock


def _check(counts: dict[str, int], stock: Stock) -> None:
    advice = "to add classes from a few examples, use learn"
    for name, count in counts.items():
        if count < FEWEST_A_CLASS:
            raise InputError(
                f"too few examples to update with: '{name}' has {count}, and each class "
                f"needs at least {FEWEST_A_CLASS}; {advice}"
            )
    if (count := sum(counts.values())) < FEWEST_IN_ALL:
        raise InputError(
            f"too few examples to update with: it takes {FEWEST_IN_ALL}, not {count}; {advice}"
        )
    if len(stock.names) < 2:
        raise InputError(f"too few classes to update with: it takes at least two; {advice}")
    if len(stock.new) < FEWEST_IN_ALL / 2:
        raise InputError("too few different examples to update with: most are copies of others")
    if not stock.new_held:
        raise InputError("nothing can be held out to judge an update: give a class a second file")


class _Spool:
    """Samples in a nameless temporary file, so that they need not fit in memory."""

    def __init__(self, shape: tuple[int, ...], folder: Path) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.shape, self.labels = shape, list[int]()

    def add(self, prepared: Iterable[np.ndarray], label: int, seen: set[bytes]) -> int:
        """Those that are not `seen` yet. Returns how many were offered."""
        offered = 0
        for frames in prepared:
            offered += 1
            if (mark := digest(frames)) not in seen:
                seen.add(mark)
                self.file.write(frames.tobytes())
                self.labels.append(label)
        return offered

    def task(self) -> Task:
        shape = len(self.labels), *self.shape
        with self.file as file:
            file.flush()
            frames = np.memmap(file, shape=shape) if self.labels else np.empty(shape, np.uint8)
        return Task(torch.from_numpy(frames), torch.tensor(self.labels, dtype=torch.int64))
