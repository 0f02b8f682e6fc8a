"""What teaching new words in noise costs the old words, in that noise."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from everspike import InputError, load
from everspike.bench.experiments._words import WHITE, Clips, features, right, taught
from everspike.bench.experiments.word_starters import STARTERS
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.starters import PACKAGED

OLD_WORDS = 20
DECIBELS = 10, 0


def measure(
    store: Store,
    data: Annotated[Path, Option(help="The keywords folder.")],
    trained: Annotated[
        Path | None, Option(help="A model that `train` made of the first 20 words.")
    ] = None,
    validation: Annotated[bool, Option(help="Ask the validation speakers.")] = False,
    draws: int = 10,
) -> Result:
    shots, asked = Clips.of(data / "train"), Clips.of(data / ("val" if validation else "test"))
    old_words = np.unique(shots.labels)[:OLD_WORDS]
    asked_old = np.isin(asked.labels, old_words)

    def trial(path: Path, decibels: int) -> list[dict[str, float]]:
        model, found = load(path), []
        heard = features(model, asked.noisy(WHITE, decibels, seed=draws))
        for seed in range(draws):
            chosen = shots.from_five_speakers(np.random.default_rng(seed))
            old = np.isin(chosen.labels, old_words)
            before = model if model.classes else taught(model, chosen.where(old).by_label())
            new = chosen.where(~old)
            lessons = new.by_label(new.noisy(WHITE, decibels, seed))
            try:
                after, refused = taught(before, lessons), False
            except InputError:
                after, refused = taught(before, lessons, noisy=True), True
            earlier, later = (right(m.state.bank, heard, asked.labels) for m in (before, after))
            found.append(
                {
                    "refused": refused,
                    "old_before": earlier[asked_old].mean(),
                    "old_after": later[asked_old].mean(),
                    "new": later[~asked_old].mean(),
                }
            )
        return found

    paths = {name: PACKAGED[name] for name in STARTERS} | ({"trained": trained} if trained else {})
    return {
        "runs": [
            {"model": name, "decibels": d, "draws": store.once("run", trial, path=path, decibels=d)}
            for name, path in paths.items()
            for d in DECIBELS
        ]
    }


def tables(result: Result) -> dict[str, Table]:
    heading = "Old words before", "After", "Cost", "New words"
    rows = [["Model", "Noise below speech", "Draws refused", *heading]]
    for run in result["runs"]:
        before, after, new = (
            100 * np.mean([draw[key] for draw in run["draws"]])
            for key in ("old_before", "old_after", "new")
        )
        name = "From `train`" if run["model"] == "trained" else f"`{run['model']}`"
        figures = (f"{value:.1f}" for value in (before, after, before - after, new))
        refused = sum(draw["refused"] for draw in run["draws"])
        rows.append([name, f"{run['decibels']} dB", str(refused), *figures])
    method = (
        f"Percent right in white noise, over {result['settings']['draws']} seeded draws, on the "
        "engine (one-step bursts). Twenty old Arabic words are taught, or trained, without noise. "
        "Twenty new ones are then taught in the noise, from five speakers' clips each, and six "
        "other speakers are asked. Where `learn` refuses, the figures are with `--noisy`."
    )
    return {"": Table("Teaching in noise", rows, method)}
