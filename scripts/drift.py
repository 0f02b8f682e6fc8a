"""Measure what `adapt` recovers from a drifted sensor, and what it costs when nothing has drifted.

    python scripts/drift.py MODEL TRAIN TEST RESULT

TRAIN and TEST are folders of class folders, of images or of sound. Adaptation gets 200 samples of
TEST, and the others are scored. Samples of one class or a few come from TRAIN, which has enough.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from everspike import InputError, Model, load
from everspike.bench.report import circumstances
from everspike.decoders.folders import find_classes

SAMPLES = 200
Random = np.random.Generator


def dimmed(pixels: np.ndarray, random: Random) -> np.ndarray:
    return np.rint(0.4 * pixels).astype(np.uint8)


def grainy(pixels: np.ndarray, random: Random) -> np.ndarray:
    return np.rint(pixels + random.normal(0, 20, pixels.shape)).clip(0, 255).astype(np.uint8)


def blurred(pixels: np.ndarray, random: Random) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(1)))


def hissing(sound: tuple[np.ndarray, int], random: Random, decibels: float) -> tuple:
    samples, rate = sound
    return samples + random.normal(0, samples.std() / 10 ** (decibels / 20), len(samples)), rate


DRIFTS: dict[str, dict[str, Callable]] = {
    "image": {
        "dimmed to 40%": dimmed,
        "noise, deviation 20 of 255": grainy,
        "blur, deviation 1 pixel": blurred,
    },
    "sound": {
        "white noise, 10 dB below the clip": partial(hissing, decibels=10),
        "white noise, as loud as the clip": partial(hissing, decibels=0),
    },
}


def read(path: Path, kind: str) -> Any:
    if kind == "image":
        return np.asarray(Image.open(path).convert("RGB"))
    import soundfile

    return soundfile.read(path, dtype="float32")


def accuracy(model: Model, prepared: list[np.ndarray], truths: list[str]) -> float:
    return round(float(np.mean(np.equal([p.label for p in model.classify(prepared)], truths))), 4)


def adapted(model: Model, samples: list[Any]) -> Model | None:
    """A copy that has adapted to the samples, or None if it declined."""
    copy = Model(model.state)
    try:
        copy.adapt(samples)
    except InputError as error:
        if not str(error).startswith("not adapted"):
            raise
        return None
    return copy


def mixes(train: dict[str, list[Path]], random: Random, trials: int) -> dict[str, list[list[Path]]]:
    def some(classes: int, count: int = SAMPLES) -> list[Path]:
        names = random.permutation(sorted(train))[:classes]
        return list(random.permutation([path for name in names for path in train[name]])[:count])

    few = range(trials // 4)
    return {
        "one class": [train[name][:SAMPLES] for name in random.permutation(sorted(train))[:trials]],
        "five classes": [some(5) for _ in few],
        "half of one class": [some(1, SAMPLES // 2) + some(len(train), SAMPLES // 2) for _ in few],
        "40 samples of all classes": [some(len(train), 40) for _ in few],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "train", "test", "result"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--trials", type=int, default=12, help="with samples of one class")
    given = parser.parse_args()
    model, random = load(given.model), np.random.default_rng(0)
    form = model.state.format
    train, test = (
        {name: found[name] for name in model.classes}
        for found in (find_classes(data, form.kind).files for data in (given.train, given.test))
    )
    pairs = [(name, path) for name in test for path in test[name]]
    pairs = [pairs[index] for index in random.permutation(len(pairs))]
    samples = [read(path, form.kind) for _, path in pairs]
    truths = [name for name, _ in pairs[SAMPLES:]]
    clean = [*map(form.prepare, samples[SAMPLES:])]
    undrifted = accuracy(model, clean, truths)

    drifts = {}
    for name, drift in DRIFTS[form.kind].items():
        drifted = [drift(sample, random) for sample in samples]
        scored, repaired = (
            [*map(form.prepare, drifted[SAMPLES:])],
            adapted(model, drifted[:SAMPLES]),
        )
        drifts[name] = {
            "drifted": accuracy(model, scored, truths),
            "adapted": repaired and accuracy(repaired, scored, truths),
        }
    guards = {
        name: [(m := adapted(model, each)) and accuracy(m, clean, truths) for each in trials]
        for name, trials in {
            "all classes": [samples[:SAMPLES]],
            **mixes(train, random, given.trials),
        }.items()
    }
    settings = {"seed": 0, "samples": SAMPLES, "scored": len(truths), "classes": len(test)}
    figures = {"undrifted": undrifted, "drifts": drifts, "guards": guards}
    record = {"settings": settings, **circumstances(), "training": model.state.training, **figures}
    given.result.parent.mkdir(exist_ok=True)
    given.result.write_text(json.dumps(record, indent=1) + "\n")
    print(figures)


if __name__ == "__main__":
    main()
