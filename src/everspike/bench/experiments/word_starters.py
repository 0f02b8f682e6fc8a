"""How well the word starters learn real words, and everyday sounds, from a few recordings."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from everspike import load
from everspike.assemble.calibrating import threshold_for
from everspike.bench.experiments._words import PINK, Clips, features, right, taught
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.model import Model
from everspike.starters import PACKAGED

STARTERS = "words", "words-tiny"
_ROWS = {
    "arabic": "40 Arabic words: right",
    "arabic_pink": "The same, with pink noise 10 dB below the queries",
    "english": "10 English words: right",
    "english_hits_5": "Hits at 5% false accepts",
    "english_hits_1": "Hits at 1% false accepts",
    "sounds": "10 everyday sounds (ESC-10): right",
}
Draw = Callable[[np.random.Generator], dict[str, float]]


def measure(
    store: Store,
    data: Annotated[Path, Option(help="The folder that holds keywords, commands and esc10.")],
    model: Annotated[Path | None, Option(help="A model to measure in their place.")] = None,
    validation: Annotated[bool, Option(help="Ask only the Arabic validation speakers.")] = False,
    draws: int = 10,
) -> Result:
    def trial(path: Path) -> dict[str, object]:
        starter = load(path)
        tasks = [_arabic(starter, data / "keywords", "val" if validation else "test")]
        if not validation:
            tasks += [_english(starter, data / "commands"), _sounds(starter, data / "esc10")]
        found = [
            {key: value for draw in tasks for key, value in draw(random).items()}
            for random in map(np.random.default_rng, range(draws))
        ]
        weights = starter.state.network.summary()["weights"]
        return {"bytes": path.stat().st_size, "weights": weights, "draws": found}

    paths = [model] if model else [PACKAGED[name] for name in STARTERS]
    return {"models": {path.stem: store.once("starter", trial, path=path) for path in paths}}


def _arabic(model: Model, folder: Path, split: str) -> Draw:
    shots, asked = Clips.of(folder / "train"), Clips.of(folder / split)
    heard = {
        "arabic": features(model, asked.paths),
        "arabic_pink": features(model, asked.noisy(PINK, 10, seed=0)),
    }

    def draw(random: np.random.Generator) -> dict[str, float]:
        bank = taught(model, shots.from_five_speakers(random).by_label()).state.bank
        return {key: right(bank, each, asked.labels).mean() for key, each in heard.items()}

    return draw


def _english(model: Model, folder: Path) -> Draw:
    clips = Clips.of(folder / "words")
    heard, untaught = (
        features(model, clips.paths),
        features(model, Clips.of(folder / "other").paths),
    )

    def draw(random: np.random.Generator) -> dict[str, float]:
        teaching = np.isin(clips.speakers, random.permutation(np.unique(clips.speakers))[:25])
        shots = [
            random.choice(np.flatnonzero(teaching & (clips.labels == word)), 10, replace=False)
            for word in np.unique(clips.labels)
        ]
        bank = taught(model, clips.where(np.concatenate(shots)).by_label()).state.bank
        hit = right(bank, heard[~teaching], clips.labels[~teaching])
        scores, strangers = bank.scores(heard[~teaching]).max(1), bank.scores(untaught).max(1)
        found = {"english": hit.mean()}
        for percent in 5, 1:
            threshold = threshold_for(strangers, len(strangers) * percent / 100)
            found[f"english_hits_{percent}"] = np.mean(hit & (scores >= threshold))
        return found

    return draw


def _sounds(model: Model, folder: Path) -> Draw:
    shots, asked = Clips.of(folder / "train").by_label(), Clips.of(folder / "test")
    heard = features(model, asked.paths)

    def draw(random: np.random.Generator) -> dict[str, float]:
        classes = {name: [*random.permutation(np.array(each))[:5]] for name, each in shots.items()}
        return {"sounds": right(taught(model, classes).state.bank, heard, asked.labels).mean()}

    return draw


def tables(result: Result) -> dict[str, Table]:
    models = result["models"].values()
    rows = [["", *(f"`{name}`" for name in result["models"])]]
    rows.append(["File, kB", *(f"{each['bytes'] / 1000:.0f}" for each in models)])
    for key, title in _ROWS.items():
        shares = [[100 * draw[key] for draw in each["draws"] if key in draw] for each in models]
        if shares[0]:
            rows.append([title, *(f"{np.mean(s):.1f} ± {np.std(s):.1f}" for s in shares)])
    method = (
        f"Percent, with the standard deviation over {result['settings']['draws']} seeded draws, on "
        "the engine (one-step bursts), after `learn` alone. Arabic: five clips a word from five "
        "speakers, asked of six other speakers. English (Speech Commands): ten clips a word from "
        "25 speakers, asked of the other 93; a hit is right, and passes the threshold that this "
        "share of 195 clips of other words pass. ESC-10: five clips a sound from the folds that "
        "were noise in training, asked of fold 4. No word of either language was in training."
    )
    return {"": Table("The word starters", rows, method)}
