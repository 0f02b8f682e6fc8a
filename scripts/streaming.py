"""Compare streaming with clip-by-clip prediction, on minutes of test words separated by pauses.

python scripts/streaming.py MODEL TEST_FOLDER RESULT
"""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile

from everspike import Model, load
from everspike.bench.report import circumstances
from everspike.decoders.folders import find_classes

RATE, SEED, MINUTES, WORDS_A_MINUTE = 16_000, 0, 10, 30
CHUNKS = (160, 4001, 60 * RATE)
NOISES = {"digital silence": 0, "white noise, -55 dBFS": 10**-2.75, "white noise, -40 dBFS": 0.01}


def minute(model: Model, words: list[tuple[str, Path]], noise: float, seed: int) -> np.ndarray:
    """Counts: words, found once, false labels, right clip by clip, right in the stream.

    Each word has two seconds, and starts 0.2 to 0.8 s into them. Noise covers words and pauses.
    """
    random = np.random.default_rng(seed)
    sound, spans = random.normal(0, noise, 60 * RATE).astype(np.float32), []
    for slot, (_, path) in enumerate(words):
        clip, rate = soundfile.read(path, dtype="float32")
        assert rate == RATE
        start = int((2 * slot + random.uniform(0.2, 0.8)) * RATE)
        sound[start : start + len(clip)] += clip
        spans.append(slice(start, start + len(clip)))

    first, *others = (
        list(model.stream((sound[at : at + size], RATE) for at in range(0, len(sound), size)))
        for size in CHUNKS
    )
    assert all(other == first for other in others), "the chunk size changed the result"
    heard = [
        [
            each.label
            for each in first
            if span.start <= RATE * (each.start + each.end) / 2 < span.stop
        ]
        for span in spans
    ]
    clips = model.predict([(sound[span], RATE) for span in spans])
    return np.array(
        [
            len(words),
            sum(len(labels) == 1 for labels in heard),
            len(first) - sum(map(len, heard)),
            sum(clip.label == name for clip, (name, _) in zip(clips, words, strict=True)),
            sum(labels == [name] for labels, (name, _) in zip(heard, words, strict=True)),
        ]
    )


def main() -> None:
    model, classes = load(sys.argv[1]), find_classes(sys.argv[2], split="test").files
    words = [(name, path) for name, paths in classes.items() for path in paths]
    chosen = np.random.default_rng(SEED).choice(len(words), (MINUTES, WORDS_A_MINUTE), False)
    rows = []
    for pauses, noise in NOISES.items():
        minutes = [
            minute(model, [words[i] for i in part], noise, n) for n, part in enumerate(chosen)
        ]
        count, once, false, by_clip, streamed = np.sum(minutes, axis=0).tolist()
        found = {"words": count, "found_once": once, "false_labels": false}
        rows.append(
            {"pauses": pauses, **found, "by_clip": by_clip / count, "streamed": streamed / count}
        )
        print(rows[-1])
    settings = {"seed": SEED, "minutes": MINUTES, "chunks": CHUNKS}
    result = {"settings": settings, **circumstances(), "rows": rows}
    Path(sys.argv[3]).write_text(json.dumps(result, indent=1) + "\n")


if __name__ == "__main__":
    main()
