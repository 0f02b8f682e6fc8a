"""A few-shot protocol's increments from a frozen pretrained network, with the defaults for photos.

The network saw ImageNet, so these figures cannot be compared with training from scratch.
"""

from functools import cache
from pathlib import Path

import numpy as np

from everspike import load, pretrained
from everspike.bench.datasets import protocols
from everspike.bench.experiments import _records
from everspike.bench.experiments._records import spread
from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.model.evaluation import accuracies

SELECTORS = ("draws",)
FIGURES = {
    "accuracy": "Accuracy",
    "base_accuracy": "Base classes",
    "new_accuracy": "New classes",
    "harmonic_mean": "Harmonic mean",
}


def measure(
    store: Store,
    data: Path,
    protocol: str = "cifar100",
    splits: Path | None = None,
    network: str = "mobilenet",
    draws: int = 10,
) -> Result:
    plan = protocols.load(protocol, data, splits)
    base = load(store.file("base.espk", lambda path: pretrained.convert(plan.base, path, network)))
    test = cache(lambda: _records.extract(base, plan.test))

    def trial(draw: int) -> list[Result]:
        model, shots, found = _records.holding(base, base.state.bank), plan.draw(draw), []
        for names in [[], *plan.increments]:
            model.learn_classes({name: shots[name] for name in names})
            rows, truths = _records.flat(test(), model.classes)
            right = _records.answers(model.state.bank, rows)[0] == truths
            found.append(accuracies(right, np.isin(truths, [*plan.base])))
        return found

    return {
        "settings": {"network": Path(network).name, "standard_lists": plan.listed},
        "neurons": neurons(base.state.network),
        "runs": [store.once("trial", trial, draw=draw) for draw in range(draws)],
    }


def tables(result: Result) -> dict[str, Table]:
    runs, listed = result["runs"], result["settings"]["standard_lists"]
    parts = {
        "The standard lists": runs[:listed],
        f"{len(runs) - listed} seeded draws": runs[listed:],
    }
    rows = [["Shots", "Before", *FIGURES.values()]] + [
        [title, f"{part[0][0]['accuracy']:.1%}"]
        + [spread([run[-1][key] for run in part]) for key in FIGURES]
        for title, part in parts.items()
        if part
    ]
    note = f"{result['neurons'].capitalize()}, pretrained on ImageNet"
    return {"": Table("After the last increment", rows, note)}
