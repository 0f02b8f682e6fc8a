"""Score what a stream says against the labels of its recording."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from everspike.answers import Detection
from everspike.decoders.labels import Label, read_labels
from everspike.decoders.sound import Chunk, read_sound
from everspike.errors import InputError
from everspike.inputs.sound.samples import mono

Stream = Callable[[Iterable[Chunk]], Iterator[Detection]]

SLACK = 0.25
"""Seconds by which a detection may miss its label."""
_CHUNKS_PER_SECOND = 50


class Trigger(NamedTuple):
    detection: Detection
    given: float
    """The seconds of sound that the stream had taken when it said so."""


def replay(stream: Stream, chunks: Iterable[Chunk]) -> tuple[list[Trigger], float]:
    """Feed sound as a microphone would. Returns what a device would act on, and the seconds."""
    seconds = 0.0

    def live() -> Iterator[Chunk]:
        nonlocal seconds
        count = 0
        for samples, rate in chunks:
            size = rate // _CHUNKS_PER_SECOND
            for start in range(0, len(samples), size):
                count += len(piece := samples[start : start + size])
                seconds = count / rate
                yield piece, rate

    triggers = [Trigger(each, seconds) for each in stream(live()) if each.known is not False]
    return triggers, seconds


def match(triggers: Sequence[Trigger], labels: Sequence[Label]) -> list[int | None]:
    """The label that each trigger hits: one of its name that it overlaps. Each is hit once."""
    starts, ends = np.array([label[:2] for label in labels]).reshape(-1, 2).T
    free = np.ones(len(labels), bool)
    found: list[int | None] = []
    for word, _ in triggers:
        near = free & (starts - SLACK <= word.end) & (word.start <= ends + SLACK)
        places = [n for n in np.flatnonzero(near).tolist() if labels[n].name == word.label]
        found.append(min(places, key=lambda place: abs(ends[place] - word.end), default=None))
        if places:
            free[found[-1]] = False
    return found


def score(triggers: Sequence[Trigger], labels: Sequence[Label], seconds: float) -> dict[str, Any]:
    """A wrong label is both a miss and a false trigger. A delay counts from the label's end."""
    pairs = list(zip(triggers, match(triggers, labels), strict=True))
    delays = {place: each.given - labels[place].end for each, place in pairs if place is not None}
    false = [each.detection for each, place in pairs if place is None]
    return {
        "seconds": seconds,
        "words": len(labels),
        "hits": len(delays),
        "hit_rate": len(delays) / len(labels) if labels else None,
        "median_delay": float(np.median([*delays.values()])) if delays else None,
        "longest_delay": max(delays.values(), default=None),
        "false_triggers": len(false),
        "false_triggers_per_hour": 3600 * len(false) / seconds,
        "missed": [label._asdict() for place, label in enumerate(labels) if place not in delays],
        "false": [Label(each.start, each.end, each.label)._asdict() for each in false],
    }


def score_recording(
    stream: Stream,
    classes: Collection[str],
    recording: str | PathLike[str],
    label_file: str | PathLike[str],
    skip_unknown: bool = False,
) -> dict[str, Any]:
    """With `skip_unknown`, what is labelled with none of the `classes` counts as background."""
    labels = read_labels(label_file)
    if not skip_unknown and (strange := [each for each in labels if each.name not in classes]):
        raise InputError(
            f"{label_file}: the model has no class '{strange[0].name}', which is labelled at "
            f"{strange[0].start:.2f} s: use --skip-unknown to count such labels as background"
        )
    triggers, seconds = replay(stream, mono(read_sound(recording), recording))
    if not seconds:
        raise InputError(f"{recording}: the recording is empty")
    if labels and labels[-1].start > seconds:
        raise InputError(
            f"{label_file}: a label starts at {labels[-1].start:.2f} s, but {recording} lasts "
            f"{seconds:.2f} s"
        )
    return score(triggers, [each for each in labels if each.name in classes], seconds)
