"""How time and memory grow with the number of classes, and with the number of files predicted."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from everspike.bench.timing import fresh_process, interleaved, peak_megabytes
from everspike.cli import device
from everspike.fewshot.tally import Tally
from everspike.model import Model, load

SHOTS = 5


def _grown(model: Model, classes: int) -> Model:
    """The model with made-up classes in place of its own. Their values do not affect the time."""
    random, features = np.random.default_rng(0), model.state.network.feature_count
    taught = {
        f"class {number}": Tally(
            random.integers(-(10**5), 10**5, features),
            SHOTS,
            frozenset(random.bytes(8) for _ in range(SHOTS)),
        )
        for number in range(classes)
    }
    return Model(replace(model.state, base={}, taught=taught))


def _learn_next(model: Model, names: Iterator[str], shots: list[np.ndarray]) -> None:
    model.learn(next(names), shots)


def _predict_command(model: Path, folder: Path) -> float:
    with Path(os.devnull).open("w") as sink, contextlib.redirect_stdout(sink):
        device.predict(model, [str(folder)])
    return peak_megabytes()


def _memory(model: Path, folder: Path) -> float:
    with fresh_process() as worker:
        return worker.submit(_predict_command, model, folder).result()


def _write_pictures(folder: Path, image: np.ndarray, files: int) -> Path:
    folder.mkdir()
    Image.fromarray(image.squeeze()).save(folder / "0.png")
    for number in range(1, files):
        (folder / f"{number}.png").hardlink_to(folder / "0.png")
    return folder


def measure(model: Model, frames: np.ndarray, largest: int, rounds: int) -> dict[str, Any]:
    """From a hundredth of `largest` classes, and a tenth of that many files, up to `largest`."""
    shots, names = list(frames[:SHOTS, 0]), map(str, count())
    by_classes = []
    with tempfile.TemporaryDirectory() as scratch:
        path, one = Path(scratch, "model.espk"), _write_pictures(Path(scratch, "1"), shots[0], 1)
        for classes in (largest // 100, largest // 10, largest):
            _grown(model, classes).save(path)
            predictor, learner = load(path), load(path)
            calls: dict[str, Callable[[], object]] = {
                "predict_ms": partial(predictor.predict, shots),
                "learn_ms": partial(_learn_next, learner, names, shots),
            }
            seconds = interleaved("Timing classes", calls, 3 * rounds)
            seconds |= interleaved("Timing loading", {"load_ms": partial(load, path)}, 3)
            by_classes.append(
                {
                    "classes": classes,
                    **{name: 1000 * value for name, value in seconds.items()},
                    "file_megabytes": path.stat().st_size / 1e6,
                    "peak_megabytes": _memory(path, one),
                }
            )
        model.save(path)
        by_files = [
            {
                "files": files,
                "peak_megabytes": _memory(
                    path, _write_pictures(Path(scratch, f"n{files}"), shots[0], files)
                ),
            }
            for files in (largest // 10, largest)
        ]
    return {"classes": by_classes, "files": by_files}
