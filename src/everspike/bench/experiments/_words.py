"""What the experiments on taught words share: clips, noise, and teaching from their features."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from everspike.bank import Bank
from everspike.inputs.sound.recording import Recording
from everspike.model import Model
from everspike.training.waveforms import coloured_noise

RATE = 16_000
WHITE, PINK = 0, 1


class Clips(NamedTuple):
    """A folder of LABEL/SPEAKER_TAKE.wav."""

    paths: np.ndarray
    labels: np.ndarray
    speakers: np.ndarray

    @classmethod
    def of(cls, folder: Path) -> "Clips":
        paths = sorted(folder.glob("*/*.wav"))
        names = [(path.parent.name, path.stem.split("_")[0]) for path in paths]
        return cls(np.array(paths), *np.array(names).T)

    def where(self, chosen: np.ndarray) -> "Clips":
        return Clips(*(column[chosen] for column in self))

    def from_five_speakers(self, random: np.random.Generator) -> "Clips":
        """For each label, one clip from each of five speakers."""
        chosen = []
        for label in np.unique(self.labels):
            own = self.labels == label
            for speaker in random.choice(np.unique(self.speakers[own]), 5, replace=False):
                chosen.append(random.choice(np.flatnonzero(own & (self.speakers == speaker))))
        return self.where(np.array(chosen))

    def by_label(self, samples: Iterable[object] | None = None) -> dict[str, list[object]]:
        """The paths, or what stands in for them."""
        found: dict[str, list[object]] = {}
        given = self.paths if samples is None else samples
        for label, sample in zip(self.labels.tolist(), given, strict=True):
            found.setdefault(label, []).append(sample)
        return found

    def noisy(self, slope: float, decibels: float, seed: int) -> Iterable[tuple[np.ndarray, int]]:
        """With noise that lies so far below each whole clip's power."""
        random = np.random.default_rng([seed, 1])
        for path in self.paths:
            samples = Recording.of(path, RATE).whole()
            level = samples.std() * 10 ** (-decibels / 20)
            yield samples + level * coloured_noise(len(samples), slope, random), RATE


def features(model: Model, samples: Iterable[Any]) -> np.ndarray:
    """The engine's integer features, which every draw can score."""
    return model.extractor.features(map(model.state.format.prepare, samples))


def taught(model: Model, classes: Mapping[str, list[object]], noisy: bool = False) -> Model:
    """A copy that has learned these classes."""
    copy = Model(model.state)
    copy.learn_classes(classes, noisy=noisy)
    return copy


def right(bank: Bank, asked: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether each sample gets its own label."""
    return np.asarray(np.array(bank.names)[bank.scores(asked).argmax(1)] == labels)
