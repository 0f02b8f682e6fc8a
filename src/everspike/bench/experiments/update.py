"""What `update` learns and keeps on the keywords, with each method.

MODEL was trained on the first 20 words of DATA, which has train/, val/ and test/.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from everspike import load
from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.continual.update import judging, update
from everspike.decoders.folders import find_classes
from everspike.model import Model

SHOTS, OLD_CLIPS = 5, 20
WITH_OLD = "replay+lwf", "replay+features", "replay", "der++"
WITHOUT = "replay+lwf", "features", "ewc", "mas", "finetune"


def measure(store: Store, model: Path, data: Path) -> Result:
    start, random = load(model), np.random.default_rng(0)
    parts: Result = {
        part: find_classes(data, split=part).files for part in ("train", "val", "test")
    }
    train, names = parts.pop("train"), start.classes
    others = [name for name in train if name not in names]
    groups = {"base": names, "taught": others[:5], "new": others[5:]}
    prepare = cache(start.state.format.prepare)

    def shots(name: str) -> list[Path]:
        by_speaker = {p.name.split("_")[0]: p for p in random.permutation(train[name])}
        return [by_speaker[key] for key in random.choice(sorted(by_speaker), SHOTS, False)]

    def measured(model: Model) -> dict[str, dict[str, float]]:
        figures: dict[str, dict[str, float]] = {}
        for part, clips in parts.items():
            for group, words in groups.items():
                truth = [name for name in words for _ in clips[name]]
                said = model.classify(prepare(path) for name in words for path in clips[name])
                known = np.mean([bool(p.known) for p in said])
                figures.setdefault(f"{part}_known", {})[group] = round(float(known), 4)
                right = np.mean([p.label == name for p, name in zip(said, truth, strict=True)])
                figures.setdefault(part, {})[group] = round(float(right), 4)
        return figures

    taught = {name: shots(name) for name in groups["taught"]}
    old = {name: list(random.choice(train[name], OLD_CLIPS, False)) for name in names} | taught
    new = {name: train[name] for name in groups["new"]}
    start.learn_classes(taught)
    source, before = store.file("taught.espk", start.save), measured(start)
    start.learn_classes(new)

    def trial(method: str, with_old: bool) -> Result:
        # Without its limit, to see what a refusal prevents.
        with TemporaryDirectory() as folder, patch.object(judging, "MOST_LOSS", 1):
            target = Path(folder, "new.espk")
            updated = update(source, new, target, old=old if with_old else None, method=method)
        notes = updated.state.training["update"]
        loss = None if with_old else notes["unseen"]["before"] - notes["unseen"]["after"]
        return {
            "method": method,
            "settings": notes["method"],
            "epochs": notes["epochs"],
            "old_samples": sum(map(len, old.values())) * with_old,
            "stress_loss": loss and round(loss, 4),
            "refused": (loss or 0) > judging.MOST_LOSS,
            **measured(updated),
        }

    plan = [*((method, True) for method in WITH_OLD), *((method, False) for method in WITHOUT)]
    return {
        "neurons": neurons(start.state.network),
        "before": before,
        "learn": measured(start),
        "rows": [store.once("update", trial, method=m, with_old=given) for m, given in plan],
    }


def tables(result: Result) -> dict[str, Table]:
    def cells(row: dict, part: str) -> list[str]:
        return [f"{share:.1%}" if share else "-" for share in row[part].values()]

    def given(row: dict) -> str:
        return str(row["old_samples"] or "none")

    words = ["First 20 words", "5 taught words", "15 new words"]
    tested = [["Model", "Old clips", *words]]
    tested.append(["before", "-", *cells(result["before"], "test")])
    tested.append(["`learn`, on the same clips", "none", *cells(result["learn"], "test")])
    compared = [["Method", "Old clips", *words, "All 40", "Stress test"]]
    for row in [{"method": "learn", "old_samples": 0, **result["learn"]}, *result["rows"]]:
        if row["method"] == ("der++" if row["old_samples"] else "replay+lwf"):
            tested.append([f"`update`, with `{row['method']}`", given(row), *cells(row, "test")])
        overall = sum(n * share for n, share in zip((20, 5, 15), row["val"].values(), strict=True))
        loss = row.get("stress_loss")
        verdict = "-" if loss is None else f"{100 * loss:z.1f}" + ", refused" * row["refused"]
        name = f"`{row['method']}`"
        compared.append([name, given(row), *cells(row, "val"), f"{overall / 40:.1%}", verdict])
    return {
        "test": Table(f"Accuracy on test speakers ({result['neurons']})", tested),
        "methods": Table("Each method, on validation speakers", compared),
    }
