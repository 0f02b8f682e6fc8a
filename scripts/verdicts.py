"""Measure what `feedback` gains on keywords after five-shot learning.

    python scripts/verdicts.py MODEL KEYWORDS RESULT

MODEL knows the first 20 words. KEYWORDS holds train, val and test. Each verdict is on the label
that the model shows for a validation clip at that moment.
"""

import argparse
import json
from functools import cache
from pathlib import Path

import numpy as np

from everspike import Model, load
from everspike.bench.datasets import protocols
from everspike.bench.report import circumstances
from everspike.decoders.folders import find_classes
from everspike.inputs import SoundFormat

SEEDS, VERDICTS = (0, 1, 2), 600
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


def trained(start: Model, clips: Clips, random: np.random.Generator) -> dict[str, Model]:
    mixed = [clips[index] for index in random.permutation(len(clips))]
    new = [clip for clip in mixed if clip[0] not in start.state.base][:VERDICTS]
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "keywords", "result"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    # Every clip is heard dozens of times, and preparing it takes longer than the network.
    SoundFormat.prepare = cache(SoundFormat.prepare)
    clips, runs = listed(find_classes(given.keywords, split="val").files), {}
    protocol = protocols.load("keywords", given.keywords)
    truths, paths = zip(*listed(protocol.test), strict=True)
    for seed in SEEDS:
        model = load(given.model)
        model.learn_classes(protocol.draw(seed))
        is_base = np.isin(truths, [*model.state.base])
        for name, each in trained(model, clips, np.random.default_rng(seed)).items():
            right = np.equal([prediction.label for prediction in each.predict(paths)], truths)
            shares = {"base": right[is_base].mean(), "new": right[~is_base].mean()}
            runs.setdefault(name, []).append({k: round(float(v), 4) for k, v in shares.items()})
    settings = {"seeds": SEEDS, "verdicts": VERDICTS, "test_clips": len(truths)}
    record = {"settings": settings, **circumstances(), "runs": runs}
    given.result.write_text(json.dumps(record, indent=1) + "\n")
    print(*runs.items(), sep="\n")


if __name__ == "__main__":
    main()
