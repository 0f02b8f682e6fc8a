"""What `feedback` gains on the keywords after five-shot learning.

MODEL knows the first 20 words, or none. DATA holds train, val and test. Each verdict is on the
label that the model shows for a validation clip at that moment.
"""

from functools import cache
from pathlib import Path

import numpy as np

from everspike import Model, load
from everspike.bench.datasets import protocols
from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.decoders.folders import find_classes

SELECTORS = ("seeds",)
VERDICTS = 600
TITLES = {
    "before": "None",
    "all words": "600 on clips of all words",
    "new words": "600 on clips of the new words",
    "a tenth wrong": "600 on all words, a tenth of them wrong",
    "shuffled": "600 on all words, shuffled (control)",
    "tossed": "600 on all words, by the toss of a coin (control)",
    "labelled": "None; `learn` from the same clips with their true labels",
}
Clips = list[tuple[str, Path]]


def listed(classes: dict[str, list[Path]]) -> Clips:
    return [(name, path) for name in sorted(classes) for path in classes[name]]


def judge(model: Model, clips: Clips, flipped: np.ndarray, fixed: list[bool] | None) -> list[bool]:
    """Give the true verdicts but for the `flipped` ones, or else the `fixed` ones."""
    verdicts = []
    for number, (truth, path) in enumerate(clips):
        shown = model.predict([path])[0].label
        verdicts.append(fixed[number] if fixed else (shown == truth) != flipped[number])
        model.feedback([path], shown, right=verdicts[-1])
    return verdicts


def trained(
    start: Model, clips: Clips, base: list[str], random: np.random.Generator
) -> dict[str, Model]:
    mixed = [clips[index] for index in random.permutation(len(clips))]
    new = [clip for clip in mixed if clip[0] not in base][:VERDICTS]
    mixed, none = mixed[:VERDICTS], np.zeros(VERDICTS, bool)
    tenth = random.permutation(VERDICTS) < VERDICTS // 10
    names = "all words", "a tenth wrong", "shuffled", "tossed", "new words", "labelled"
    models = {name: Model(start.state) for name in names}
    verdicts = judge(models["all words"], mixed, none, None)
    judge(models["a tenth wrong"], mixed, tenth, None)
    judge(models["shuffled"], mixed, none, random.permutation(verdicts).tolist())
    judge(models["new words"], new, none, None)
    judge(models["tossed"], mixed, random.random(VERDICTS) < 0.5, None)
    for truth, path in mixed:
        models["labelled"].learn(truth, [path])
    return {"before": start, **models}


def measure(store: Store, model: Path, data: Path, seeds: int = 3) -> Result:
    protocol, clips = (
        protocols.load("keywords", data),
        listed(find_classes(data, split="val").files),
    )
    truths, paths = zip(*listed(protocol.test), strict=True)
    base, given = list(protocol.base), load(model).state
    is_base, prepare = np.isin(truths, base), cache(given.format.prepare)

    def trial(seed: int) -> Result:
        start, random, found = Model(given), np.random.default_rng(seed), {}
        for name in sorted(set(base) - set(start.classes)):
            start.learn(name, random.choice(protocol.base[name], protocol.shots, replace=False))
        start.learn_classes(protocol.draw(seed))
        for name, each in trained(start, clips, base, random).items():
            right = np.equal([p.label for p in each.classify(map(prepare, paths))], truths)
            found[name] = {"base": right[is_base].mean(), "new": right[~is_base].mean()}
        return found

    runs = [store.once("trial", trial, seed=seed) for seed in range(seeds)]
    return {
        "settings": {"verdicts": VERDICTS, "test_clips": len(truths)},
        "neurons": neurons(given.network),
        "runs": {name: [run[name] for run in runs] for name in runs[0]},
    }


def tables(result: Result) -> dict[str, Table]:
    runs = result["runs"]
    rows = [["Verdicts", "New words", "Change", "By seed", "Base words", "Change"]]
    for name, title in TITLES.items():
        rows.append([title])
        for part in ("new", "base"):
            pairs = zip(runs[name], runs["before"], strict=True)
            changes = [100 * (after[part] - before[part]) for after, before in pairs]
            cells = [f"{np.mean(changes):+.1f}", ", ".join(f"{each:+.1f}" for each in changes)]
            rows[-1].append(f"{np.mean([run[part] for run in runs[name]]):.1%}")
            rows[-1] += (["", ""] if name == "before" else cells)[: 2 if part == "new" else 1]
    return {"": Table(f"Accuracy on the keywords ({result['neurons']})", rows)}
