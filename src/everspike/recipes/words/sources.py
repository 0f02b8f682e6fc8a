"""Everything that training reads, made once and kept in a work folder."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from everspike.progress import log
from everspike.recipes.words import pictures, recordings, takes, targets, vocabulary
from everspike.recipes.words.fitting import Lesson
from everspike.recipes.words.pictures import Reel
from everspike.recipes.words.synthesisers import PIPER_VOICES
from everspike.recipes.words.teacher import Teacher
from everspike.storage import writing
from everspike.training.waveforms import Random


class Sources:
    def __init__(self, work: Path, noise: Path) -> None:
        self.work, self.noise = work, noise

    def reels(self) -> dict[str, Reel]:
        makers: dict[str, Callable[[Random], Any]] = {
            "espeak": lambda random: pictures.isolated(self._takes("espeak"), 2, 0.2, random),
            "flite": lambda random: pictures.isolated(self._takes("flite"), 3, 0.7, random),
            "piper": lambda random: pictures.isolated(self._takes("piper"), 6, 0.75, random),
            "real": lambda random: pictures.read_aloud(self._prompts(), 12, random),
            "talk": lambda random: pictures.running(
                self._takes("espeak")[::2] + self._takes("flite"), 3000, random
            ),
            "noise": lambda random: pictures.noises(sorted(self.noise.glob("*/*.wav")), random),
        }
        return {
            name: self._kept(f"{name}_reel", lambda random: pictures.reel(make(random)))  # noqa: B023
            for name, make in makers.items()
        }

    def lesson(self) -> Lesson:
        """The teacher's vectors for the vocabulary's entries, and for the pieces of real talk.
        Of the synthetic voices it hears only Piper's, which are the most lifelike."""

        def make(random: Random) -> tuple[np.ndarray, np.ndarray]:
            prompts, said = self._prompts(), self._takes("piper")
            pieces = [each.samples[start:end] for each in prompts for start, end in each.pieces]
            described = self._kept("pieces_described", lambda _: Teacher().describe(pieces))
            spoken = Teacher().describe([take.samples for take in said])
            readers = [each.speaker for each in prompts for _ in each.pieces]
            voices = -1 - np.arange(len(said)) * len(PIPER_VOICES) // len(said)
            found = targets.targets(np.vstack([described, spoken]), np.r_[readers, voices], random)
            of_entries = np.zeros((len(self._vocabulary()), found.shape[1]), np.float32)
            np.add.at(of_entries, [take.entry for take in said], found[len(pieces) :])
            return targets.unit(of_entries), found[: len(pieces)]

        return Lesson([each.phonemes for each in self._vocabulary()], *self._kept("targets", make))

    def _vocabulary(self) -> Any:
        return self._kept("vocabulary", vocabulary.vocabulary)

    def _takes(self, synthesiser: str) -> Any:
        say = getattr(takes, f"by_{synthesiser}")
        return self._kept(synthesiser, lambda random: list(say(self._vocabulary(), random)))

    def _prompts(self) -> list[recordings.Prompt]:
        every = self._kept("prompts", lambda random: list(recordings.prompts(random)))
        return [each for number, each in enumerate(every) if number % recordings.HELD_OUT]

    def _kept(self, name: str, make: Callable[[Random], Any]) -> Any:
        path = self.work / f"{name}.pickle"
        if not path.exists():
            log.info(f"Making {path.name}")
            made = make(np.random.default_rng(0))
            with writing(path, force=True) as file:
                pickle.dump(made, file)
        return pickle.loads(path.read_bytes())
