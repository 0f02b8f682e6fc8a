"""What `adapt` recovers from a drifted sensor, and what it costs when nothing has drifted.

DATA has train/ and test/ folders of the model's classes, of images or of sound. Adaptation gets 200
test samples, and the others are scored. Samples of one class or a few come from train/.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from everspike import InputError, Model, load
from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.decoders.folders import find_classes

SAMPLES, RATE = 200, 16_000
Random = np.random.Generator


def dimmed(pixels: np.ndarray, random: Random, share: float) -> np.ndarray:
    return np.rint(share * pixels).astype(np.uint8)


def grainy(pixels: np.ndarray, random: Random) -> np.ndarray:
    return np.rint(pixels + random.normal(0, 20, pixels.shape)).clip(0, 255).astype(np.uint8)


def blurred(pixels: np.ndarray, random: Random) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(1)))


def hissing(sound: tuple[np.ndarray, int], random: Random, decibels: float) -> tuple:
    samples, rate = sound
    return samples + random.normal(0, samples.std() / 10 ** (decibels / 20), len(samples)), rate


DRIFTS: dict[str, dict[str, Callable[..., Any]]] = {
    "image": {
        "dimmed to 40%": partial(dimmed, share=0.4),
        "dimmed to 15%": partial(dimmed, share=0.15),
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
    from everspike.inputs.sound.recording import Recording

    return Recording.of(path, RATE).whole(), RATE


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
        paths = [path for name in names for path in train[name]]
        return [paths[index] for index in random.permutation(len(paths))[:count]]

    few = range(trials // 4)
    return {
        "one class": [train[name][:SAMPLES] for name in random.permutation(sorted(train))[:trials]],
        "five classes": [some(5) for _ in few],
        "half of one class": [some(1, SAMPLES // 2) + some(len(train), SAMPLES // 2) for _ in few],
        "40 samples of all classes": [some(len(train), 40) for _ in few],
    }


def _trials(model: Path, data: Path, trials: int) -> Result:
    start, random = load(model), np.random.default_rng(0)
    form = start.state.format
    if form.kind not in DRIFTS:
        raise InputError(f"{model}: this experiment drifts only images and sound")
    train, test = (
        {name: paths for name, paths in found.items() if name in start.classes}
        for found in (find_classes(data, form.kind, part).files for part in ("train", "test"))
    )
    pairs = [(name, path) for name in sorted(test) for path in test[name]]
    if len(pairs) <= SAMPLES:
        raise InputError(f"{data}: needs over {SAMPLES} test samples of the model's classes")
    pairs = [pairs[index] for index in random.permutation(len(pairs))]
    samples = [read(path, form.kind) for _, path in pairs]
    truths, clean = [name for name, _ in pairs[SAMPLES:]], [*map(form.prepare, samples[SAMPLES:])]
    drifts = {}
    for name, drift in DRIFTS[form.kind].items():
        drifted = [drift(sample, random) for sample in samples]
        scored, repaired = (
            [*map(form.prepare, drifted[SAMPLES:])],
            adapted(start, drifted[:SAMPLES]),
        )
        drifts[name] = {
            "drifted": accuracy(start, scored, truths),
            "adapted": repaired and accuracy(repaired, scored, truths),
        }
    undrifted = {"all classes": [samples[:SAMPLES]], **mixes(train, random, trials)}
    return {
        "settings": {"seed": 0, "samples": SAMPLES, "scored": len(truths), "classes": len(test)},
        "neurons": neurons(start.state.network),
        "undrifted": accuracy(start, clean, truths),
        "drifts": drifts,
        "guards": {
            name: [(m := adapted(start, each)) and accuracy(m, clean, truths) for each in given]
            for name, given in undrifted.items()
        },
    }


def measure(store: Store, model: Path, data: Path, trials: int = 12) -> Result:
    return store.once("trials", _trials, model=model, data=data, trials=trials)


def tables(result: Result) -> dict[str, Table]:
    start = result["undrifted"]
    drifts = [["Drift", "Undrifted", "Drifted", "Adapted", "Loss recovered"]]
    for name, found in result["drifts"].items():
        low, end = found["drifted"], found["adapted"]
        recovered = "-" if end is None or start <= low else f"{(end - low) / (start - low):.0%}"
        repaired = "declined" if end is None else f"{end:.1%}"
        drifts.append([name, f"{start:.1%}", f"{low:.1%}", repaired, recovered])
    guard = [["Undrifted samples", "Trials", "Declined", "Worst change, points"]]
    for name, trials in result["guards"].items():
        changes = [100 * (end - start) for end in trials if end is not None]
        worst = f"{min(changes):+.1f}" if changes else "-"
        guard.append([name, str(len(trials)), str(trials.count(None)), worst])
    return {
        "": Table("Accuracy after a drift", drifts, result["neurons"].capitalize()),
        "guard": Table("Adapting when nothing has drifted", guard),
    }


def summary(results: dict[str, Result]) -> dict[str, Table]:
    found: dict[str, Table] = {}
    for stem, result in results.items():
        for key, (title, (heading, *rows), _) in tables(result).items():
            table = found.setdefault(key, Table(title, [["Data", "Network", *heading]]))
            table.rows.extend([stem, result["neurons"], *row] for row in rows)
    return found
