"""The samples that an update has at hand."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import cast

import numpy as np
import torch

from everspike.continual.memory import herd
from everspike.continual.task import Task
from everspike.decoders.folders import find_classes
from everspike.errors import InputError
from everspike.fewshot.tally import digest
from everspike.inputs import Format, Sample
from everspike.model import Model
from everspike.model.model import BATCH, class_name
from everspike.model.state import State
from everspike.progress import track
from everspike.training.data import FEWEST_A_CLASS, HELD_OUT_SHARE, MOST_HELD_OUT, Classes, Samples

Source = str | PathLike[str] | Classes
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
    folder: Path
    """For temporary files."""

    def samples(self, task: Task) -> closing[Samples]:
        """As training takes them, all in one class."""
        ready = cast(Format, SimpleNamespace(shape=task.inputs.shape[1:], prepare=np.asarray))
        return closing(Samples(ready, [(each, 0) for each in task.inputs.numpy()], self.folder))

    @property
    def columns(self) -> np.ndarray:
        """Each label's place among a model's classes, which are sorted."""
        return np.argsort(np.argsort(np.array(self.names, object)))

    def unseen(self) -> list[int]:
        """The labels of the classes that have no samples."""
        seen = torch.cat([self.new.labels, self.old.labels]).unique().tolist()
        return sorted({*range(len(self.names))} - {*seen})

    def bytes_kept(self, most: int) -> int:
        counts = torch.cat([self.new.labels, self.old.labels, self.old_held.labels]).bincount()
        return int(counts.clamp(max=min(most, 2**62)).sum()) * self.new.inputs[0].numel()

    def chosen(self, model: Model, most: int) -> dict[str, np.ndarray]:
        """Up to `most` samples of each class, whose mean is nearest the mean of all of them."""
        kept = {}
        for label, name in enumerate(self.names if most else []):
            parts = self.new, self.old, self.old_held
            frames = torch.cat([part.inputs[part.labels == label] for part in parts])
            if len(frames):
                kept[name] = frames[herd(torch.from_numpy(features(model, frames)), most)].numpy()
        return kept


def products(model: Model, frames: torch.Tensor) -> Iterator[np.ndarray]:
    return (model.run(batch.numpy()).products for batch in frames.split(BATCH) if len(batch))


def features(model: Model, frames: torch.Tensor) -> np.ndarray:
    readout = model.engine.network.readout
    return readout.features(np.concatenate([readout.weight[:0], *products(model, frames)]))


def gather(state: State, data: Source, old: Source | None, seed: int, folder: Path) -> Stock:
    classes, validation = _listed(data, state), _listed(data, state, "val")
    supplied = {} if old is None else _listed(old, state)
    _check(classes, supplied, state)
    names = [*state.classes, *sorted(classes.keys() - set(state.classes))]
    random, parts = np.random.default_rng(seed), [_Spool(state, folder) for _ in range(4)]

    def deal(frames: Iterable[np.ndarray], count: int, held: int, label: int, first: int) -> None:
        chosen, seen = set(random.permutation(count)[: min(held, MOST_HELD_OUT)]), set()
        for number, sample in enumerate(frames):
            if (mark := digest(sample)) not in seen:
                seen.add(mark)
                # The first is never held out, so that copies cannot leave a class without any.
                parts[first + (number > 0 and number - 1 in chosen)].add(sample, label)

    prepare = state.format.prepare
    for label, name in track(enumerate(names), "Reading", len(names)):
        if members := classes.get(name):
            held = 0 if name in validation else max(int(len(members) * HELD_OUT_SHARE), 1)
            deal(map(prepare, members), len(members) - 1, held, label, first=0)
            for sample in validation.get(name, ()):
                parts[1].add(prepare(sample), label)
        earlier = [*state.kept.get(name, ()), *map(prepare, supplied.get(name, ()))]
        deal(earlier, max(len(earlier) - 1, 0), int(len(earlier) * HELD_OUT_SHARE), label, first=2)
    new, new_held, earlier_ones, old_held = (part.task() for part in parts)
    stock = Stock(names, new, new_held, earlier_ones, old_held, folder)
    if len(stock.new) < FEWEST_IN_ALL / 2 or not stock.new_held:
        raise InputError("too few different examples to update with: most are copies of others")
    return stock


def _listed(source: Source, state: State, split: str = "train") -> Mapping[str, Sequence[Sample]]:
    if isinstance(source, str | PathLike):
        return find_classes(source, state.format.kind, split).files
    return {} if split == "val" else {class_name(name): list(s) for name, s in source.items()}


def _check(classes: Classes, supplied: Classes, state: State) -> None:
    advice = "to add classes from a few examples, use learn"
    for name, members in classes.items():
        if len(members) < FEWEST_A_CLASS:
            raise InputError(
                f"too few examples to update with: '{name}' has {len(members)}, and each class "
                f"needs at least {FEWEST_A_CLASS}; {advice}"
            )
    if (count := sum(map(len, classes.values()))) < FEWEST_IN_ALL:
        raise InputError(
            f"too few examples to update with: it takes {FEWEST_IN_ALL}, not {count}; {advice}"
        )
    if len({*classes, *state.classes}) < 2:
        raise InputError(f"too few classes to update with: it takes at least two; {advice}")
    if strangers := sorted(supplied.keys() - set(state.classes)):
        raise InputError(
            f"'{strangers[0]}' is among the old samples, but the model has no such class: "
            "move it to the new data, or leave it out"
        )


class _Spool:
    """Samples in a nameless temporary file, so that they need not fit in memory."""

    def __init__(self, state: State, folder: Path) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.shape, self.labels = state.format.shape, list[int]()

    def add(self, frames: np.ndarray, label: int) -> None:
        self.file.write(frames.tobytes())
        self.labels.append(label)

    def task(self) -> Task:
        shape = len(self.labels), *self.shape
        with self.file as file:
            file.flush()
            frames = np.memmap(file, shape=shape) if self.labels else np.empty(shape, np.uint8)
        return Task(torch.from_numpy(frames), torch.tensor(self.labels, dtype=torch.int64))
