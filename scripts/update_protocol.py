"""Measure `update` on the keywords, as docs/update.md describes.

    python scripts/update_protocol.py MODEL DATA RESULT

MODEL was trained on the first 20 words of DATA, which has train/, val/ and test/.
"""

import json
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from everspike import load
from everspike.bench.report import circumstances
from everspike.continual.update import judging, update
from everspike.decoders.folders import find_classes
from everspike.model import Model

SHOTS, OLD_CLIPS = 5, 20
WITH_OLD = "replay+lwf", "replay+features", "replay", "der++"
WITHOUT = "replay+lwf", "features", "ewc", "mas", "finetune"


def main(base: Path, data: Path, result: Path) -> None:
    model, random = load(base), np.random.default_rng(0)
    parts = {part: find_classes(data, split=part).files for part in ("train", "val", "test")}
    train, names = parts.pop("train"), model.classes
    others = [name for name in train if name not in names]
    groups = {"base": names, "taught": others[:5], "new": others[5:]}
    prepare = cache(model.state.format.prepare)

    def shots(name: str) -> list[Path]:
        by_speaker = {p.name.split("_")[0]: p for p in random.permutation(train[name])}
        return [by_speaker[key] for key in random.choice(sorted(by_speaker), SHOTS, False)]

    def measured(model: Model) -> dict[str, dict[str, float]]:
        figures: dict[str, dict[str, float]] = {}
        for part, clips in parts.items():
            for group, words in groups.items():
                truth = [name for name in words for _ in clips[name]]
                said = model.classify(prepare(path) for name in words for path in clips[name])
                known = np.mean([p.known for p in said])
                figures.setdefault(f"{part}_known", {})[group] = round(float(known), 4)
                right = np.mean([p.label == name for p, name in zip(said, truth, strict=True)])
                figures.setdefault(part, {})[group] = round(float(right), 4)
        return figures

    taught = {name: shots(name) for name in groups["taught"]}
    old = {name: list(random.choice(train[name], OLD_CLIPS, False)) for name in names} | taught
    new = {name: train[name] for name in groups["new"]}
    model.learn_classes(taught)
    record = {**circumstances(), "before": measured(model), "rows": []}
    limit, judging.MOST_LOSS = judging.MOST_LOSS, 1  # to see what a refusal prevents
    with tempfile.TemporaryDirectory() as folder:
        model.save(source := Path(folder, "taught.espk"))
        model.learn_classes(new)
        record["learn"] = measured(model)
        for method, given in [*((m, old) for m in WITH_OLD), *((m, None) for m in WITHOUT)]:
            updated = update(
                source, new, Path(folder, "new.espk"), old=given, method=method, force=True
            )
            notes = updated.state.training["update"]
            loss = notes["unseen"]["before"] - notes["unseen"]["after"] if not given else None
            row = {
                "method": method,
                "settings": notes["method"],
                "epochs": notes["epochs"],
                "old_samples": sum(map(len, (given or {}).values())),
                "stress_loss": loss and round(loss, 4),
                "refused": (loss or 0) > limit,
                **measured(updated),
            }
            print(row, flush=True)
            record["rows"].append(row)
    result.write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
