"""Labelled samples, prepared once into a temporary file so that they need not fit in memory."""

import hashlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from everspike.errors import InputError
from everspike.inputs import Format, Sample
from everspike.progress import log, track

Classes = Mapping[str, Sequence[Sample]]

FEWEST_A_CLASS = 5
FEW_IN_ALL = 300
HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 30
"""For each class."""


class Samples:
    """uint8 frames with class numbers. With `split`, a recording gives each of its takes."""

    def __init__(
        self, form: Format, items: Sequence[tuple[Sample, int]], folder: Path, split: bool = False
    ) -> None:
        self.shape = form.shape
        # Nameless, so that no interruption leaves it behind. The system caches what fits.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._size = int(np.prod(self.shape))
        content, labels = hashlib.sha256(), []
        for sample, label in track(items, "Reading", len(items)):
            for frames in form.examples(sample) if split else [form.prepare(sample)]:
                content.update(b"%d:" % label + frames.tobytes())
                self._file.write(frames.tobytes())
                labels.append(label)
        self.labels, self.fingerprint = np.array(labels, np.int64), content.hexdigest()

    def __len__(self) -> int:
        return len(self.labels)

    def read(self, indices: np.ndarray, epoch: int = 0) -> np.ndarray:
        batch = np.empty((len(indices), *self.shape), np.uint8)
        for frames, index in zip(batch, indices.tolist(), strict=True):
            self._file.seek(index * self._size)
            self._file.readinto(frames.data)
        return batch

    def batches(self, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(self), size):
            indices = np.arange(start, min(start + size, len(self)))
            yield self.read(indices), self.labels[indices]

    def spread(self, most: int) -> np.ndarray:
        """Up to `most` indices, evenly spaced."""
        return np.linspace(0, len(self) - 1, min(most, len(self))).astype(np.int64)

    def close(self) -> None:
        self._file.close()


@dataclass(frozen=True)
class Data:
    names: list[str]
    format: Format
    training: Samples
    held_out: Samples
    items: Sequence[tuple[Sample, int]]
    """The files or samples that `training` was prepared from, with their labels."""

    def close(self) -> None:
        self.training.close()
        self.held_out.close()


def check_amount(counts: Mapping[str, int], fewest: int = FEWEST_A_CLASS) -> None:
    advice = "to add classes from a few examples, use learn on a model that is already trained"
    if len(counts) < 2:
        raise InputError(f"too few classes to train on: it takes at least two; {advice}")
    name = min(counts, key=counts.__getitem__)
    if counts[name] < fewest:
        raise InputError(
            f"too few examples to train on: '{name}' has {counts[name]}, and each class "
            f"needs at least {FEWEST_A_CLASS}; {advice}"
        )


def hold_out(
    members: Sequence[Sample], random: np.random.Generator
) -> tuple[list[Sample], list[Sample]]:
    """A class's files to train on, and a seeded share to hold out. The takes of one recording are
    too alike to stand on both sides, so a class of one recording holds out nothing."""
    share = min(max(int(len(members) * HELD_OUT_SHARE), 1), MOST_HELD_OUT, len(members) - 1)
    order = random.permutation(len(members))
    return [members[i] for i in sorted(order[share:])], [members[i] for i in order[:share]]


def prepare(form: Format, classes: Classes, validation: Classes, seed: int, folder: Path) -> Data:
    """Hold out a class's `validation` samples if it has any, and otherwise a seeded share."""
    names, random = sorted(classes), np.random.default_rng(seed)
    parts: tuple[list[tuple[Sample, int]], ...] = [], []
    for label, name in enumerate(names):
        given = classes[name], validation.get(name, ())
        shares = given if len(given[1]) else hold_out(classes[name], random)
        for part, samples in zip(parts, shares, strict=True):
            part += [(sample, label) for sample in samples]
    training, held_out = (Samples(form, part, folder, split=True) for part in parts)
    data = Data(names, form, training, held_out, parts[0])
    counts = np.bincount(np.concatenate([training.labels, held_out.labels]), minlength=len(names))
    counts *= np.isin(range(len(names)), training.labels)
    try:
        check_amount(dict(zip(names, counts.tolist(), strict=True)))
    except InputError:
        data.close()
        raise
    if counts.sum() < FEW_IN_ALL:
        log.warning(
            f"{counts.sum()} examples are too few to train a good network: expect weak results on "
            "new classes, and treat the held-out accuracy as rough. A few thousand work well."
        )
    return data
