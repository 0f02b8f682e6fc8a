"""The whole story on scikit-learn's bundled handwritten digits (Alpaydin and Kaynak, 1998)."""

import time
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from everspike import storage
from everspike.errors import require
from everspike.model import load
from everspike.model.evaluation import accuracies

BASE_DIGITS = 6
SHOTS = 5


class Story(NamedTuple):
    before: dict[str, Any]
    after: dict[str, Any]
    learning_ms: float
    model: Path
    picture: Path


def run(folder: Path, epochs: int, force: bool = False) -> Story:
    digits = require("sklearn.datasets", "demo").load_digits()
    require("matplotlib", "demo")
    from everspike.training import Recipe, train

    images, labels = np.rint(255 - digits.images * (255 / 16)).astype(np.uint8), digits.target
    random = np.random.default_rng(0)
    is_test = random.random(len(images)) < 0.3
    pools = [random.permutation(images[(labels == digit) & ~is_test]) for digit in range(10)]
    shots = {str(digit): pools[digit][:SHOTS] for digit in range(BASE_DIGITS, 10)}

    folder.mkdir(parents=True, exist_ok=True)
    path, picture = folder / "digits.espk", folder / "digits.png"
    storage.check_target(picture, force)
    base = {str(digit): list(pools[digit]) for digit in range(BASE_DIGITS)}
    train(base, path, Recipe(epochs=epochs), force=force)

    model, truths = load(path), labels[is_test]

    def answers() -> np.ndarray:
        return np.array([int(p.label) for p in model.predict(list(images[is_test]))])

    before = answers()
    start = time.perf_counter()
    model.learn_classes({name: list(examples) for name, examples in shots.items()})
    learning_ms = 1000 * (time.perf_counter() - start)
    after = answers()
    model.save(path)

    results = [accuracies(found == truths, truths < BASE_DIGITS) for found in (before, after)]
    with storage.writing(picture, force=force) as file:
        _draw(file, shots, truths, [before, after], results)
    return Story(results[0], results[1], learning_ms, path, picture)


def _draw(
    file: BinaryIO,
    shots: dict[str, np.ndarray],
    truths: np.ndarray,
    answers: list[np.ndarray],
    results: list[dict[str, Any]],
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 4.4), layout="constrained")
    left, middle, right = figure.subplots(1, 3, width_ratios=(3, 2, 3))
    framed = [np.pad(row, ((0, 0), (1, 1), (1, 1)), constant_values=255) for row in shots.values()]
    middle.imshow(np.vstack([np.hstack(list(row)) for row in framed]), cmap="gray")
    middle.set_title("All that it is shown of 6-9")
    middle.set_axis_off()
    for axes, title, found, result in zip(
        (left, right), ("Before", "After"), answers, results, strict=True
    ):
        counts = np.bincount(10 * truths + found, minlength=100).reshape(10, 10)
        axes.imshow(counts, cmap="Blues")
        for truth, answer in np.argwhere(counts):
            dark = counts[truth, answer] > counts.max() / 2
            style = {"ha": "center", "va": "center", "color": "white" if dark else "black"}
            axes.text(answer, truth, counts[truth, answer], size=8, **style)
        for line in (axes.axhline, axes.axvline):
            line(BASE_DIGITS - 0.5, color="grey", linewidth=0.8)
        axes.set(xticks=range(10), yticks=range(10), xlabel="answer", ylabel="true digit")
        axes.set_title(
            f"{title}: base {result['base_accuracy']:.0%}, new {result['new_accuracy']:.0%}"
        )
    figure.savefig(file, format="png", dpi=110)
