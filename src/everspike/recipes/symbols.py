"""Remake the `symbols` starter from Omniglot's images_background."""

import argparse
import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from everspike.fewshot import normalise
from everspike.inputs import ImageFormat
from everspike.model import Model
from everspike.starters import PACKAGED
from everspike.training import Recipe, train

EPOCHS = 3
WAYS, SHOTS, TASKS = 20, 5, 1000
CALIBRATING = ["Early_Aramaic", "Futurama", "Malay_(Jawi_-_Arabic)"]
"""Alphabets that training leaves out, to stand for a user's symbols."""


class _Symbols(Recipe):
    def front_end(self, kind: str, classes: object) -> ImageFormat:
        return ImageFormat(32, 32, 1, plain=True, symbol=True)


def build(background: Path, epochs: int) -> Model:
    classes = {
        f"{alphabet.name}/{number}": paths
        for alphabet in sorted(background.iterdir())
        if alphabet.name not in CALIBRATING
        for number, paths in enumerate(_drawings(alphabet))
    }
    with tempfile.TemporaryDirectory() as folder:
        recipe = _Symbols(backbone="small", epochs=epochs)
        trained = train(classes, Path(folder, "trained.espk"), recipe)
    assert trained is not None
    data = {
        "name": "Omniglot (Lake, Salakhutdinov and Tenenbaum 2015)",
        "licence": "MIT",
        "notice": PACKAGED["symbols"].with_suffix(".NOTICE").read_text("utf-8"),
    }
    state, bank = trained.state, trained.state.bank
    # Training's threshold is for classes that it has learned, among hundreds of rivals.
    threshold = _threshold(trained, [_drawings(background / name) for name in CALIBRATING])
    calibration = replace(bank.calibration, known_score=threshold, base_hits=())
    bank = replace(bank, classes={}, calibration=calibration)
    return Model(replace(state, bank=bank, training={**state.training, "data": data}))


def _drawings(alphabet: Path) -> list[list[Path]]:
    return [sorted(folder.glob("*.png")) for folder in sorted(alphabet.glob("character*"))]


def _threshold(model: Model, alphabets: list[list[list[Path]]]) -> float:
    """In tasks within an alphabet, as many taught drawings fall below it as untaught reach it."""
    form, bank, random = model.state.format, model.state.bank, np.random.default_rng(0)
    features = [
        np.array(
            [bank.head(model.extractor.features(map(form.prepare, each))) for each in alphabet]
        )
        for alphabet in alphabets
    ]
    best, own = [], np.eye(WAYS, dtype=bool)[:, None]
    for number in range(TASKS):
        characters = features[number % len(features)]
        chosen = characters[random.choice(len(characters), WAYS, replace=False)]
        taught, asked = np.split(random.permutation(chosen, axis=1), [SHOTS], axis=1)
        scores = normalise(asked) @ normalise(taught.mean(1)).T * bank.calibration.gain(SHOTS)
        best += [scores.max(-1), np.where(own, -np.inf, scores).max(-1)]
    return round(float(np.median(best)), 3)


def main() -> None:
    parser = argparse.ArgumentParser("python -m everspike.recipes.symbols", description=__doc__)
    parser.add_argument("background", type=Path, help="Omniglot's images_background")
    parser.add_argument("--out", type=Path, default=PACKAGED["symbols"])
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    given = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    build(given.background, given.epochs).save(given.out, force=True)


if __name__ == "__main__":
    main()
