"""How time and memory grow with the number of classes, and with the number of files predicted."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from everspike.bank import Lessons
from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.speed import sides
from everspike.bench.speed.subject import Subject, Terms
from everspike.bench.store import Store
from everspike.bench.timing import interleaved
from everspike.model import Model, load

SHOTS = 5


def made_up(model: Model, frames: np.ndarray) -> Callable[[np.random.Generator], Lessons]:
    """Gives classes of made-up examples: the features of `frames`, in other orders."""
    real = model.extractor.features(frames)
    return lambda random: Lessons(examples={random.bytes(8): random.permutation(r) for r in real})


def with_classes(model: Model, classes: dict[str, Lessons]) -> Model:
    return Model(model.state.with_bank(replace(model.state.bank, classes=classes)))


def _grow(path: Path, model: Path, data: Path, classes: int) -> None:
    subject, random = Subject(model, data), np.random.default_rng(0)
    make = made_up(subject.model, subject.frames(SHOTS))
    with_classes(subject.model, {f"class {n}": make(random) for n in range(classes)}).save(path)


def _copies(folder: Path, sample: Path, files: int) -> None:
    folder.mkdir()
    first = shutil.copyfile(sample, folder / f"0{sample.suffix}")
    for number in range(1, files):
        (folder / f"{number}{sample.suffix}").hardlink_to(first)


def measure(store: Store, subjects: list[Subject], terms: Terms) -> Result:
    """From a hundredth of `terms.classes` classes, and a tenth of that many files, up to all."""
    subject, most = subjects[0], terms.classes
    shots = [path for _, path in subject.files(SHOTS)]
    grow = partial(store.file, "grown.espk", _grow, model=subject.path, data=subject.data)
    models = {classes: grow(classes=classes) for classes in (most // 100, most // 10, most)}
    folders = {
        n: store.file("copies", _copies, sample=shots[0], files=n) for n in (most // 10, most)
    }

    def peak(model: Path, samples: Path) -> float:
        words = "predict", model.resolve(), samples.resolve()
        with sides.opened(None, store.folder("scratch"), terms.bytecode) as both:
            return min(both["this"].command(*words)["megabytes"] for _ in range(2))

    def by_classes(model: Path) -> Result:
        predictor, learner = load(model), load(model)

        def learn() -> object:
            learner.state = predictor.state
            learner.learn("new", shots)
            return learner.state.bank.prototypes

        calls = {"predict_ms": lambda: predictor.predict(shots), "learn_ms": learn}
        seconds = interleaved("Timing classes", calls, 3 * terms.rounds)
        seconds |= interleaved(
            "Timing loading", {"load_ms": lambda: load(model).predict(shots[:1])}, 3
        )
        sizes = {
            "file_megabytes": model.stat().st_size / 1e6,
            "peak_megabytes": peak(model, shots[0]),
        }
        return {name: 1000 * value for name, value in seconds.items()} | sizes

    return {
        "model": f"{subject.name} ({neurons(subject.network)})",
        "classes": [
            {"classes": n, **store.once("classes", by_classes, model=path)}
            for n, path in models.items()
        ],
        "files": [
            {
                "files": n,
                "peak_megabytes": store.once(
                    "files", peak, model=models[most // 100], samples=path
                ),
            }
            for n, path in folders.items()
        ],
    }


def tables(part: Result) -> dict[str, Table]:
    keys = {
        "predict_ms": "Predict 5, ms",
        "learn_ms": "Learn 5, ms",
        "load_ms": "Load and predict 1, ms",
        "file_megabytes": "File MB",
        "peak_megabytes": "Peak MB",
    }
    classes = [["Classes", *keys.values()]]
    classes += [[f"{r['classes']:,}", *(f"{r[key]:,.1f}" for key in keys)] for r in part["classes"]]
    files = [["Files", "Peak MB"]]
    files += [[f"{row['files']:,}", f"{row['peak_megabytes']:.1f}"] for row in part["files"]]
    note = f"{part['model']}, with made-up classes. Peak memory is that of a predict command."
    return {
        "classes": Table("Growth with the number of classes", classes, note),
        "files": Table("Memory of predict against the number of files", files),
    }
