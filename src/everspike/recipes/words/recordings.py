"""Real sound whose licence suits weights under MIT: two speakers' prompts, and everyday noise."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from everspike.inputs.sound.format import RATE
from everspike.recipes.words.takes import trimmed

PROMPTS = Path("/usr/share/asterisk/sounds")
SPEAKERS = ("it_IT_m_Carlo", "ru_RU_f_IvrvoiceRU")
"""These are CC BY. Asterisk's other languages are share-alike."""
HELD_OUT = 10
"""One prompt in so many is kept from training."""

_STEP = RATE // 100
_NOT_SPEECH = ("beep", "tone", "silence", "monkeys", "confbridge-join.", "confbridge-leave.")


class Prompt(NamedTuple):
    speaker: int
    samples: np.ndarray
    pieces: np.ndarray
    """The (start, end) of stretches as long as words, in samples."""


def prompts(random: np.random.Generator) -> Iterator[Prompt]:
    from G722 import G722

    for speaker, name in enumerate(SPEAKERS):
        for path in sorted((PROMPTS / name).rglob("*.g722")):
            place = f"{path.parent.name}/{path.name}"
            if path.stat().st_size and not any(word in place for word in _NOT_SPEECH):
                decoded = np.array(G722(RATE, 64_000).decode(path.read_bytes()), np.float32)
                samples = trimmed(decoded)
                yield Prompt(speaker, samples, _pieces(samples, random))


def _pieces(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """About ten a second, each from one dip in loudness to another."""
    power = samples.reshape(-1, _STEP).astype(np.float32).var(axis=1)
    level = 10 * np.log10(np.convolve(power, np.ones(3), "same") + 1)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(level, 4, "edge"), 9)
    quiet = level < level.max() - 38
    dips = (level == around.min(1)) & (level < around.max(1) - 3) & ~quiet
    edges = np.diff(quiet, prepend=True, append=True)
    cuts = np.flatnonzero(np.append(dips, False) | edges)
    spans = np.array(
        [
            (start, end)
            for place, start in enumerate(cuts)
            for end in cuts[place + 1 : place + 20]
            if 22 <= end - start <= 125
            and quiet[start:end].mean() < 0.2
            and not (quiet[start : start + 5].all() or quiet[end - 5 : end].all())
            and level[start:end].max() > level.max() - 12
        ],
        np.int64,
    ).reshape(-1, 2)
    odds = np.exp((spans[:, 0] - spans[:, 1]) / 30)
    return _STEP * spans[np.argsort(random.exponential(1 / odds))[: len(level) // 10]]
