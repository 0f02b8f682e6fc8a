"""What the synthesisers say: English words, and invented words in many other languages."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from everspike.recipes.words.synthesisers import espeak

ENGLISH = "en-us"
ENGLISH_WORDS, INVENTED_WORDS = 3000, 90
"""The second is for each language."""
PHRASE_SHARE = 0.14
DICTIONARY = Path("/usr/share/dict/american-english")
LANGUAGES = (
    "af az bs ca cs cy da de eo es et eu fi fr ga gd hr ht hu id is it ku la lt lv ms nb nl om "
    "pl pt pt-br ro sk sl sq sv sw tn tr uz vi"
)
"""Those that espeak-ng reads from Latin letters, without Maltese, which descends from Arabic."""
MEASURED = (
    "backward bed bird cat dog down eight five follow forward four go happy house learn left "
    "marvin nine no off on one right seven sheila six stop three tree two up visual wow yes zero"
)
"""The words of Speech Commands, on which the starters are measured."""

_ONSETS = "b d f g h j k l m n p r s t v z b d h k l m n r s t w x sh ch kh st tr pl kr br sk fl"
_VOWELS = "a a a a e e i i i o o u u aa ii ai au ei ou ia"
_CODAS = "n m r l s t k f d b n m r l s sh h z p nt st rk ng ft ms"


class Entry(NamedTuple):
    language: str
    text: str
    phonemes: str


def vocabulary(random: np.random.Generator) -> list[Entry]:
    """No two entries sound alike, and no word of any sounds like a measured one."""
    espeak().choose(ENGLISH)
    barred = {_plain(espeak().phonemes(word)) for word in MEASURED.split()}
    entries = _entries(ENGLISH, _english(random), ENGLISH_WORDS, barred, random)
    for language in LANGUAGES.split():
        entries += _entries(language, _invented(random), INVENTED_WORDS, barred, random)
    return entries


def _entries(
    language: str, texts: Iterator[str], count: int, barred: set[str], random: np.random.Generator
) -> list[Entry]:
    espeak().choose(language)
    measured = re.compile(f"({'|'.join(MEASURED.split())})(.?(s|d|ed|ing|er))?")

    def fresh() -> Iterator[str]:
        for text in texts:
            sound = _plain(espeak().phonemes(text))
            # A bracket marks a change to another language.
            if not (sound in barred or "(" in sound or measured.fullmatch(text)):
                barred.add(sound)
                yield text

    words = fresh()
    chosen = list(islice(words, round(count * (1 - PHRASE_SHARE))))
    while len(chosen) < count:
        # Phrases come in threes that share a word, so that both ends of a phrase must be heard.
        first, other_first, last, other_last = islice(words, 4)
        if random.random() < 0.3:
            middle = next(words)
            first, other_first = f"{first} {middle}", f"{other_first} {middle}"
        if max(len(first), len(other_first)) + max(len(last), len(other_last)) <= 17:
            chosen += [f"{first} {last}", f"{other_first} {last}", f"{first} {other_last}"]
    return [Entry(language, text, espeak().phonemes(text)) for text in chosen]


def _plain(phonemes: str) -> str:
    """Without the marks of stress and length."""
    return re.sub("[\u02c8\u02cc\u02d0]", "", phonemes)


def _english(random: np.random.Generator) -> Iterator[str]:
    """Commands are short, so short words come first more often."""
    words = re.findall("^[a-z]*[aeiouy][a-z]*$", DICTIONARY.read_text("utf-8"), re.MULTILINE)
    words = [word for word in words if 2 <= len(word) <= 10]
    odds = np.array([0.33 ** max(len(word), 4) * (1 - 0.8 * word.endswith("s")) for word in words])
    return (words[index] for index in np.argsort(random.exponential(1 / odds)))


def _invented(random: np.random.Generator) -> Iterator[str]:
    def part(choices: str, chance: float) -> str:
        return str(random.choice(choices.split())) if random.random() < chance else ""

    while True:
        syllables = random.choice(4, p=(0.2, 0.45, 0.28, 0.07)) + 1
        yield "".join(
            part(_ONSETS, 0.95 if place else 0.8)
            + part(_VOWELS, 1)
            + part(_CODAS, 0.55 if place == syllables - 1 else 0.25)
            for place in range(syllables)
        )
