"""Hits against false accepts after `calibrate`, on untaught things that it never saw.

MODEL is a starter's name, or a model with no classes. Each draw deals DATA's classes into taught
ones, negatives and the rest. The first two give five samples each, from train/. Samples are asked
from test/, or in an undivided folder are those that were not drawn.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from everspike import load, new, starters
from everspike.bench.experiments import _records
from everspike.bench.experiments._records import Set, spread
from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.decoders.folders import find_classes
from everspike.errors import InputError
from everspike.model.evaluation import openness

SELECTORS = ("draws",)
SHOTS = 5
WAYS = {
    "folders": "negatives, a folder for each thing",
    "loose": "the same negatives in one folder",
    "none": "no negatives",
}
AIMS = {"folders": (0.05, 0.1), "loose": (0.1,), "none": (0.1,)}


def measure(
    store: Store, model: str, data: Path, taught: int = 18, negatives: int = 31, draws: int = 10
) -> Result:
    start = new(model) if model in starters.NAMES else load(model)
    pool, test = (find_classes(data, start.state.format.kind, s).files for s in ("train", "test"))
    if len(pool) <= taught + negatives:
        raise InputError(f"{data}: needs over {taught + negatives} classes")

    @cache
    def extracted() -> tuple[Set, Set, Set]:
        examples, records = (_records.extract(start, pool, views) for views in (True, False))
        return examples, records, records if test == pool else _records.extract(start, test)

    def trial(draw: int, network: str) -> Result:
        (examples, shown, asked), random = extracted(), np.random.default_rng(draw)
        names = np.split(random.permutation(sorted(pool)), [taught, taught + negatives])
        ours, theirs, unseen = (each.tolist() for each in names)
        shots = _records.drawn(examples, ours, SHOTS, random)
        others = _records.drawn(shown, theirs, SHOTS, random)
        fresh = {n: {m: row for m, row in asked[n].items() if m not in shots[n]} for n in ours}
        (rows, truths), strangers = _records.flat(fresh, ours), _records.flat(asked, unseen)[0]
        loose = {"": {mark: row for group in others.values() for mark, row in group.items()}}
        bank, found = _records.taught(start, shots).state.bank, {}
        for way, given in (("folders", others), ("loose", loose), ("none", {})):
            for aim in AIMS[way]:
                fitted = _records.holding(start, replace(bank, negatives=given))
                outlook, head = fitted.calibrate(false_accepts=aim), fitted.state.bank
                (labels, scores), passing = (_records.answers(head, r) for r in (rows, strangers))
                found[f"{way} {aim}"] = {
                    **openness(labels == truths, scores, passing[1], outlook.threshold),
                    "accuracy": np.mean(labels == truths),
                    "expected": outlook.hit_rate,
                    "refitted": len(head.head.axes) > 0,
                    "rivals": len(head.head.rivals) > 0,
                }
        return found

    runs = [store.once("trial", trial, draw=n, network=start.state.identity) for n in range(draws)]
    return {
        "settings": {"model": Path(model).name, "unseen": len(pool) - taught - negatives},
        "neurons": neurons(start.state.network),
        "runs": runs,
    }


def tables(result: Result) -> dict[str, Table]:
    runs, settings = result["runs"], result["settings"]
    rows = [["Calibrated with", "Aim", "False accepts", "Hits", "Hits expected", "Accuracy"]]
    for way, title in WAYS.items():
        for aim in AIMS[way]:
            keys = "false_accepts", "hits", "expected", "accuracy"
            figures = (spread([run[f"{way} {aim}"][key] for run in runs]) for key in keys)
            rows.append([title, f"{aim:.0%}", *figures])
    points = [*zip(*(run["folders 0.1"]["curve"] for run in runs), strict=False)]
    rates, hits = (
        [np.mean([each[key] for each in point]) for point in points]
        for key in ("false_accepts", "hits")
    )
    curve = [["False accepts", *(f"{r:.0%}" for r in rates)], ["Hits", *(f"{h:.1%}" for h in hits)]]
    note = (
        f"{result['neurons'].capitalize()}; {len(runs)} draws of {settings['taught']} classes to "
        f"teach, {settings['negatives']} as negatives and {settings['unseen']} to measure on"
    )
    return {
        "": Table("After calibrating", rows, note),
        "curve": Table("At any threshold", curve, note),
    }


def summary(results: dict[str, Result]) -> dict[str, Table]:
    found = {stem: tables(result) for stem, result in results.items()}
    aimed = [[stem, *row] for stem, each in found.items() for row in each[""].rows[1:]]
    curves = [[stem, *each["curve"].rows[1][1:]] for stem, each in found.items()]
    first = next(iter(found.values()))
    return {
        "": Table("After calibrating", [["Data", *first[""].rows[0]], *aimed]),
        "curve": Table("Hits at each rate of false accepts", [first["curve"].rows[0], *curves]),
    }
