"""Five-shot accuracy of the starter for symbols, on alphabets that it never saw.

DATA holds Omniglot's images_evaluation.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from everspike import Model, load, new
from everspike.bank import Lessons
from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.store import Store

WAYS, SHOTS, TASKS = 20, 5, 1000

Alphabets = list[np.ndarray]
"""For each alphabet, integer features as (character, drawing, feature)."""
Random = np.random.Generator


def drawings(alphabet: Path) -> list[list[Path]]:
    return [sorted(folder.glob("*.png")) for folder in sorted(alphabet.glob("character*"))]


def features(model: Model, characters: Sequence[Sequence[Any]]) -> np.ndarray:
    prepare = model.state.format.prepare
    return np.array([model.extractor.features(map(prepare, each)) for each in characters])


def task_scores(model: Model, taught: np.ndarray, asked: np.ndarray, random: Random) -> np.ndarray:
    """Teach some drawings of each character and score the others: (character, drawing, class)."""
    order = random.permutation(taught.shape[1])
    classes = {
        f"{number:02}": Lessons(examples={bytes([n]): row for n, row in enumerate(shots)})
        for number, shots in enumerate(taught[:, order[:SHOTS]])
    }
    bank = replace(model.state.bank, classes=classes)
    return np.array([bank.scores(others) for others in asked[:, order[SHOTS:]]])


def tasks(model: Model, alphabets: Alphabets) -> Iterator[np.ndarray]:
    """Scores in tasks that each draw their characters from one alphabet."""
    random = np.random.default_rng(0)
    for number in range(TASKS):
        characters = alphabets[number % len(alphabets)]
        chosen = characters[random.choice(len(characters), WAYS, replace=False)]
        yield task_scores(model, chosen, chosen, random)


def accuracy(scores: np.ndarray) -> float:
    return float(np.mean(scores.argmax(-1) == np.arange(WAYS)[:, None]))


def best_scores(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each drawing's best score, and its best had its own character not been taught."""
    own = np.eye(WAYS, dtype=bool)[:, None]
    return scores.max(-1).ravel(), np.where(own, -np.inf, scores).max(-1).ravel()


def placed(drawing: Image.Image, size: tuple[int, int], side: int, random: Random) -> Image.Image:
    """The drawing's ink at some place on a page."""
    page = Image.new("L", size)
    left, top = (int(random.integers(extent - side + 1)) for extent in size)
    page.paste(ImageOps.invert(drawing).resize((side, side), Image.Resampling.BICUBIC), (left, top))
    return page


def photo(drawing: Image.Image, random: Random) -> Image.Image:
    """Blue pen on grey ruled paper, tilted, under uneven light with a shadow, as a noisy JPEG."""
    page = placed(drawing, (640, 480), int(random.integers(150, 400)), random)
    page = page.rotate(random.uniform(-6, 6), Image.Resampling.BILINEAR)
    ink = np.asarray(page.filter(ImageFilter.BoxBlur(1)), np.float32)[..., None] / 255
    rows, columns = np.ogrid[:480, :640]
    light = 0.9 + random.uniform(-0.25, 0.25) * (columns / 640 - 0.5) - 0.06 * (rows % 40 < 2)
    light *= 1 - 0.3 * (columns + random.uniform(-1, 1) * rows > random.uniform(200, 900))
    paper, pen = np.array([[190, 186, 175], [140, 125, 50]], np.float32)
    colours = (paper - ink * pen) * light[..., None]
    pixels = colours + 5 * random.standard_normal((480, 640, 1), np.float32)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "JPEG")
    return Image.open(file)


def transparent(drawing: Image.Image, random: Random) -> Image.Image:
    picture = Image.new("RGBA", (200, 200), "white")
    picture.putalpha(placed(drawing, picture.size, 150, random))
    return picture


def hairline(drawing: Image.Image, random: Random) -> Image.Image:
    enlarged = drawing.resize((315, 315), Image.Resampling.BILINEAR)
    return enlarged.filter(ImageFilter.MaxFilter(5))


MEDIA: dict[str, Callable[[Image.Image, Random], Image.Image]] = {
    "as published": lambda drawing, _: drawing,
    "photo of pen on grey paper": photo,
    "small and off centre": lambda d, random: ImageOps.invert(placed(d, (300, 200), 60, random)),
    "thin strokes": hairline,
    "thick strokes": lambda drawing, _: drawing.filter(ImageFilter.MinFilter(5)),
    "white on black": lambda drawing, _: ImageOps.invert(drawing),
    "white on transparent": transparent,
}


def media(model: Model, alphabets: list[Path]) -> dict[str, dict[str, float]]:
    """Ten drawings each of one character from each alphabet, remade as users might make them."""
    chosen = [drawings(alphabet)[0][:10] for alphabet in alphabets[:WAYS]]
    originals = [[Image.open(path).convert("L") for path in paths] for paths in chosen]
    published, found = features(model, originals), dict[str, dict[str, float]]()
    for name, remake in MEDIA.items():
        random = np.random.default_rng(0)
        asked = features(model, [[remake(one, random) for one in each] for each in originals])
        found[name] = {}
        for column, taught in (("taught_alike", asked), ("taught_as_published", published)):
            random = np.random.default_rng(0)
            scores = np.array([task_scores(model, taught, asked, random) for _ in range(50)])
            found[name][column] = round(accuracy(scores), 4)
    return found


def _figures(model: Model, evaluation: Path) -> Result:
    folders, found = sorted(evaluation.iterdir()), {}
    least = model.state.bank.calibration.known_score or -np.inf
    alphabets = [features(model, drawings(folder)) for folder in folders]
    for name, groups in (("any", [np.concatenate(alphabets)]), ("within", alphabets)):
        scores = np.array([*tasks(model, groups)])
        taught, untaught = best_scores(scores)
        figures: Result = {
            "accuracy": accuracy(scores),
            "taught_known": np.mean(taught >= least),
            "untaught_known": np.mean(untaught >= least),
        }
        found[name] = {key: round(float(value), 4) for key, value in figures.items()}
    return {"tasks": found, "media": media(model, folders)}


def measure(store: Store, data: Path, model: Path | None = None) -> Result:
    starter = new("symbols") if model is None else load(model)
    return {
        "settings": {"ways": WAYS, "shots": SHOTS, "tasks": TASKS, "seed": 0},
        "neurons": neurons(starter.state.network),
        **store.once("tasks", lambda: _figures(starter, data / "images_evaluation")),
    }


def tables(result: Result) -> dict[str, Table]:
    drawn = [["The 20 characters", "Accuracy", "Taught, called known", "Untaught, called known"]]
    for name, title in (("any", "From any alphabets"), ("within", "From one alphabet")):
        drawn.append([title, *(f"{value:.1%}" for value in result["tasks"][name].values())])
    remade = [["Drawings to label", "Taught from the same kind", "Taught from the originals"]]
    for name, found in result["media"].items():
        remade.append([name, *(f"{value:.1%}" for value in found.values())])
    return {
        "": Table(f"20-way five-shot tasks ({result['neurons']})", drawn),
        "media": Table("Drawings remade as users might make them", remade),
    }
