"""Recorded talk and noise, and scenes that set a word among them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from everspike.decoders.kinds import kind_of
from everspike.errors import InputError, require
from everspike.inputs.sound.format import RATE
from everspike.inputs.sound.loudness import STEPS_PER_SECOND, WORD_RANGE_DB, is_silent, levels
from everspike.inputs.sound.recording import Recording

SCENES = ("pauses", "beside", "under")
BEFORE, AFTER = 2 * RATE, RATE
UNDER_DB = 14
"""How far below the word the second talker lies."""
ROOM_DB = 40
"""And the room's hiss."""

_STEP = RATE // STEPS_PER_SECOND


class Scene(NamedTuple):
    samples: np.ndarray
    start: float
    end: float
    """Of the word, in seconds."""


def recordings(folders: Sequence[Path]) -> Iterator[np.ndarray]:
    """Every sound below these folders. Asterisk's prompts are G.722 without a header."""
    for folder in folders:
        paths = [
            p for p in sorted(folder.rglob("*")) if p.suffix == ".g722" or kind_of(p) == "sound"
        ]
        if not paths:
            raise InputError(f"{folder}: holds no recordings")
        for path in paths:
            if path.parent.name != "silence" and path.stat().st_size > 1000:
                samples = _g722(path) if path.suffix == ".g722" else decoded(path)
                if not is_silent(samples):
                    yield samples


def decoded(path: Path) -> np.ndarray:
    return np.concatenate(list(Recording.of(path, RATE).blocks()))


def _g722(path: Path) -> np.ndarray:
    av = require("av", "sound")
    (frame,) = av.CodecContext.create("g722", "r").decode(av.Packet(path.read_bytes()))
    return frame.to_ndarray()[0] / np.float32(32768)


def _loud_steps(samples: np.ndarray) -> np.ndarray:
    heard = levels(samples, RATE)
    return np.flatnonzero(heard > heard.max() - WORD_RANGE_DB)


def _level(samples: np.ndarray, steps: np.ndarray) -> float:
    """The root of the mean square while it is loud."""
    return float(np.sqrt(np.mean([samples[n * _STEP :][: 2 * _STEP].var() for n in steps])))


def unbroken(talk: Sequence[np.ndarray]) -> np.ndarray:
    """The talk at a level of 1, with no lull over 0.1 s."""
    parts = []
    for samples in talk:
        steps = _loud_steps(samples)
        level = _level(samples, steps)
        for run in np.split(steps, np.flatnonzero(np.diff(steps) > 5) + 1):
            parts.append(samples[run[0] * _STEP : (run[-1] + 2) * _STEP] / level)
    return np.concatenate(parts)


def scene(kind: str, clip: np.ndarray, talk: np.ndarray, random: np.random.Generator) -> Scene:
    """The clip's word between pauses, beside `unbroken` talk that is as loud, or over fainter talk.

    A word reaches from the first to the last moment within 25 dB of its loudest, but for blips
    that a lull of 0.3 s cuts off.
    """
    steps = _loud_steps(clip)
    steps = max(np.split(steps, np.flatnonzero(np.diff(steps) > 15) + 1), key=len)
    first, end = (steps[0] + 1) * _STEP, (steps[-1] + 1) * _STEP
    level, before = _level(clip, steps), BEFORE + int(random.integers(RATE // 10))
    size = before + end - first + AFTER
    voice = level * talk[random.integers(len(talk) - size) :][:size]
    samples = random.normal(0, level * 10 ** (-ROOM_DB / 20), size + len(clip))
    if kind == "beside":
        samples[:size] += np.insert(voice[: before + AFTER], before, clip[first:end])
    else:
        samples[before - first :][: len(clip)] += clip
        samples[:size] += voice * 10 ** (-UNDER_DB / 20) * (kind == "under")
    return Scene(samples[:size].astype(np.float32), before / RATE, (size - AFTER) / RATE)
