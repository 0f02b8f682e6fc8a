"""Every entry of the vocabulary, said by several voices."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from everspike.inputs.sound.format import RATE
from everspike.recipes.words import synthesisers
from everspike.recipes.words.vocabulary import ENGLISH, Entry

ACCENTS = ("en-us", "en-us", "en-us-nyc", "en", "en-gb-x-rp", "en-gb-scotland", "en-029")
ESPEAK_TAKES = {True: 4, False: 8}
"""Of an English entry, which the other synthesisers say too, and of any other."""
_TEXTS_A_VOICE = 10
_STEP = RATE // 100


class Take(NamedTuple):
    entry: int
    samples: np.ndarray
    """int16, without silence at either end."""


def by_espeak(entries: list[Entry], random: np.random.Generator) -> Iterator[Take]:
    espeak = synthesisers.espeak()
    for language in dict.fromkeys(entry.language for entry in entries):
        numbers = [number for number, entry in enumerate(entries) if entry.language == language]
        for _ in range(ESPEAK_TAKES[language == ENGLISH]):
            for place, number in enumerate(random.permutation(numbers)):
                if place % _TEXTS_A_VOICE == 0:
                    accent = random.choice(ACCENTS) if language == ENGLISH else language
                    espeak.choose(f"{accent}+{random.choice(espeak.variants)}")
                yield Take(number, trimmed(espeak.say(entries[number].text, random)))


def by_flite(entries: list[Entry], random: np.random.Generator) -> Iterator[Take]:
    for voice in map(synthesisers.Flite, synthesisers.FLITE_VOICES):
        for number, entry in _english(entries):
            yield Take(number, trimmed(voice.say(entry.text, random)))


def by_piper(entries: list[Entry], random: np.random.Generator) -> Iterator[Take]:
    for voice in map(synthesisers.Piper, synthesisers.PIPER_VOICES):
        for number, entry in _english(entries):
            yield Take(number, trimmed(voice.say(entry.phonemes, random)))


def _english(entries: list[Entry]) -> Iterable[tuple[int, Entry]]:
    return [(number, entry) for number, entry in enumerate(entries) if entry.language == ENGLISH]


def trimmed(samples: np.ndarray) -> np.ndarray:
    """At full scale, from the first to the last 10 ms within 45 dB of the loudest."""
    power = samples[: len(samples) // _STEP * _STEP].reshape(-1, _STEP).var(axis=1)
    loud = np.flatnonzero(power >= power.max() * 10**-4.5)
    part = samples[loud[0] * _STEP : (loud[-1] + 1) * _STEP]
    return np.rint(part * (32000 / np.abs(part).max())).astype(np.int16)
