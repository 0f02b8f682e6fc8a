"""A user's training sounds as they would be heard in other rooms, among talk and noise."""

import hashlib
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from everspike.inputs import Sample, SoundFormat
from everspike.inputs.sound.recording import Recording
from everspike.progress import track
from everspike.training.waveforms import SPEEDS, Random, coloured_noise, distort

COPIES = 16
"""Of each take. Later epochs see the same ones again."""
JITTER_SECONDS = 0.06
"""How far from its place a word may lie, as it does in the windows of a stream."""
NOISE_DB, TALKER_DB, NEIGHBOUR_DB = (-32, 3), (-26, -10), (-10, 2)
"""Ranges of loudness, against the word's."""


class _Tape:
    """Sounds end to end in a nameless file, so that they need not fit in memory."""

    def __init__(self, folder: Path) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.length, self.content = 0, hashlib.sha256()

    def append(self, samples: np.ndarray) -> int:
        """Returns where they start."""
        data = samples.astype(np.float32).tobytes()
        self.file.write(data)
        self.content.update(data)
        self.length += len(samples)
        return self.length - len(samples)

    def read(self, start: int, count: int) -> np.ndarray:
        self.file.seek(4 * start)
        return np.frombuffer(self.file.read(4 * count), np.float32)

    def stretch(self, count: int, random: Random) -> np.ndarray:
        """From a random place. A short tape is repeated."""
        start = int(random.integers(max(self.length - count, 0) + 1))
        return np.resize(self.read(start, count), count)


class Restaged:
    """Stands in for `Samples` in training. A copy is made when it is first read, and depends only
    on the seed, the take and the epoch."""

    def __init__(
        self,
        form: SoundFormat,
        items: Sequence[tuple[Sample, int]],
        background: Iterable[Sample],
        seed: int,
        folder: Path,
    ) -> None:
        self.form, self.shape, self._seed = form, form.shape, seed
        self._sounds, self._background = _Tape(folder), _Tape(folder)
        self._pictures = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._made: dict[tuple[int, int], int] = {}
        rows = []
        for sample, label in track(items, "Listening", len(items)):
            for take in form.takes(sample):
                word = (0, len(take)) if form.continuous else form.find_word(take)
                first = max(word[0] - form.length, 0)
                kept = take[first : word[1] + form.length]
                start = self._sounds.append(kept - kept.mean())
                rows.append((label, start, len(kept), word[0] - first, word[1] - first))
        self.labels, self._takes = np.array(rows)[:, 0], np.array(rows)[:, 1:]
        for sample in background:
            for block in Recording.of(sample, form.rate).blocks():
                self._background.append(block)
        tapes = self._sounds.content.digest() + self._background.content.digest()
        self.fingerprint = hashlib.sha256(tapes + np.array(rows).tobytes()).hexdigest()

    def __len__(self) -> int:
        return len(self.labels)

    def read(self, indices: np.ndarray, epoch: int) -> np.ndarray:
        batch = np.empty((len(indices), *self.shape), np.uint8)
        for frames, index in zip(batch, indices.tolist(), strict=True):
            key = index, epoch % COPIES
            if key in self._made:
                self._pictures.seek(self._made[key])
                self._pictures.readinto(frames.data)
            else:
                random = np.random.default_rng([self._seed, 2, *key])
                frames[...] = self.form.picture(self._scene(index, random))
                self._made[key] = self._pictures.seek(0, 2)
                self._pictures.write(frames.data)
        return batch

    def close(self) -> None:
        for file in self._sounds.file, self._background.file, self._pictures:
            file.close()

    def _scene(self, index: int, random: Random) -> np.ndarray:
        form = self.form
        clip, first, end = (
            self._steady(index, random) if form.continuous else self._word(index, random)
        )
        loudness = clip[first:end].std()

        def scaled(sound: np.ndarray, decibels: tuple[int, int]) -> np.ndarray:
            gain = loudness * 10 ** (random.uniform(*decibels) / 20) / (sound.std() + 1e-9)
            return np.asarray((sound - sound.mean()) * np.float32(gain))

        if not form.continuous and random.random() < 0.25:
            gaps = (0.2 * form.rate * random.random(2) ** 2).astype(int)
            before, after = max(first - gaps[0], 0), min(end + gaps[1], form.length)
            talk = scaled(self._talk(index, random), NEIGHBOUR_DB)
            clip[:before] += talk[:before]
            clip[after:] += talk[after:]
        if not form.continuous and random.random() < 0.15:
            clip += scaled(self._talk(index, random), TALKER_DB)
        if self._background.length and random.random() < 0.5:
            clip += scaled(self._background.stretch(form.length, random), NOISE_DB)
        elif random.random() < 0.65:
            noise = coloured_noise(form.length, random.choice([0, 0, 1, 1.5]), random)
            # Where the classes are steady sounds themselves, loud noise would hide them.
            clip += scaled(noise, (-40, -10) if form.continuous else NOISE_DB)
        return clip

    def _word(self, index: int, random: Random) -> tuple[np.ndarray, int, int]:
        """A clip with the distorted word near its place, and where it begins and ends there."""
        form, speed = self.form, float(random.choice(SPEEDS))
        start, count, first, end = self._takes[index]
        sound = distort(self._sounds.read(start, count), form.rate, random, speed)
        first, end = round(first / speed), round(end / speed)
        last = max((first + end) // 2 + form.centre * form.hop, end + form.tail * form.hop)
        if not (form.centre or form.tail):
            last = (first + end + form.length) // 2
        last += round(random.uniform(-1, 1) * min(JITTER_SECONDS * form.rate, form.length / 16))
        clip = np.pad(sound, form.length)[last : last + form.length]
        first, end = np.clip(np.array([first, end]) + form.length - last, 0, form.length)
        return clip, min(first, form.length - 1), max(end, first + 1)

    def _steady(self, index: int, random: Random) -> tuple[np.ndarray, int, int]:
        form, speed = self.form, float(random.choice(SPEEDS))
        start, count = self._takes[index, :2]
        sound = distort(self._sounds.read(start, count), form.rate, random, speed)
        sound = sound[: round(count / speed)]
        sound = np.pad(sound, (0, max(form.length - len(sound), 0)), "symmetric")
        return sound[random.integers(len(sound) - form.length + 1) :][: form.length], 0, form.length

    def _talk(self, index: int, random: Random) -> np.ndarray:
        """A clip of other classes' words, with no pauses."""
        others, words, length = np.flatnonzero(self.labels != self.labels[index]), [], 0
        while length < self.form.length:
            start, _, first, end = self._takes[random.choice(others)]
            word = self._sounds.read(start + first, max(end - first, 1))
            words.append(word / (word.std() + 1e-9))
            length += len(word)
        offset = random.integers(length - self.form.length + 1)
        return np.concatenate(words)[offset : offset + self.form.length]
