"""Words in a stream that need no pause: score overlapping windows, and pick the peaks."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, cycle
from typing import TYPE_CHECKING

import numpy as np

from everspike.answers import Prediction
from everspike.inputs.front_end import Classify
from everspike.inputs.segment import Segment
from everspike.inputs.sound import _core
from everspike.inputs.sound.loudness import WORD_RANGE_DB

if TYPE_CHECKING:
    from everspike.inputs.sound.format import SoundFormat


def peaks(
    form: "SoundFormat", blocks: Iterable[np.ndarray], classify: Classify
) -> Iterator[tuple[Segment, Prediction]]:
    """Yield each word's best window and its answer. `blocks` are float32 at the form's rate."""
    listener, labels, count, heard = _core.start(form.core), dict[str, int](), 0, 0
    recent = deque[tuple[np.ndarray, Prediction] | None](maxlen=form.width + form.tables.wait + 1)

    def offer(window: tuple[np.ndarray, Prediction] | None) -> Iterator[tuple[Segment, Prediction]]:
        nonlocal count
        count += 1
        recent.appendleft(window)
        if window is None:
            age = _core.offer(listener)
        else:
            answer = window[1]
            label = labels.setdefault(answer.label, len(labels))
            age = _core.offer(listener, label, answer.score, bool(answer.known))
        if age is not None and (best := recent[age]):
            start, end = _span(form, best[0], (count - age) * form.step).clip(0, heard).tolist()
            yield Segment(start / form.rate, end / form.rate, best[0]), best[1]

    for block, ended in chain(((block, False) for block in blocks), [(np.empty(0), True)]):
        heard += len(block)
        if not (windows := _core.hear(listener, block, ended)):
            continue
        pictures = [np.ndarray(form.shape, np.uint8, window) for window in windows if window]
        scored = zip(pictures, classify(pictures) if pictures else [], strict=True)
        for window in windows:
            yield from offer(next(scored) if window else None)
    yield from offer(None)


def candidates(
    form: "SoundFormat", blocks: Iterable[np.ndarray], classify: Classify
) -> Iterator[Segment]:
    """Every window that is a word at some threshold.

    A word also silences its own label for a while, but only if it passes the threshold. So here
    the labels take turns, and a threshold lets through no more words than candidates.
    """
    turns = cycle(map(str, range(form.tables.repeat + form.tables.wait + 1)))

    def always_known(pictures: Iterable[np.ndarray]) -> list[Prediction]:
        return [Prediction(next(turns), answer.score, True) for answer in classify(pictures)]

    return (part for part, _ in peaks(form, blocks, always_known))


def _span(form: "SoundFormat", picture: np.ndarray, frames: int) -> np.ndarray:
    """The samples where the word begins and ends, in the window that ends after `frames` frames."""
    tables = form.tables
    level = picture[0, tables.voice_band :, :, 0].max(axis=0)
    place = form.width - 1 - (tables.centre or form.tail)
    near = max(place - tables.lull, 0)
    peak = near + int(level[near : place + 1].argmax())
    edge = max(int(level[peak]) - 255 * WORD_RANGE_DB / form.range_db, level.min() + 24.0)
    loud = np.flatnonzero(level >= min(edge, level[peak]))
    lulls = np.flatnonzero(np.diff(loud) > tables.lull) + 1
    word = next(part for part in np.split(loud, lulls) if part[-1] >= peak)
    # Talk may follow without a lull, but the word's own end is where the network looks for it.
    last = word[-1] if tables.centre else min(word[-1], place + form.step // 2)
    columns = np.array([word[0], last + 1]) + frames - form.width
    return columns * form.hop - (form.window - form.hop) // 2
