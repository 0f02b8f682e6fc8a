"""Clients with skewed labels, who merge what they learned or train one network together.

All start from one model, trained on a public part of the first half of the classes.
"""

import tempfile
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from everspike.bench import datasets
from everspike.bench.datasets.dataset import grouped, without_last
from everspike.bench.fewshot.tables import spread
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.continual import Task, federation
from everspike.continual.update.retraining import LENGTH, Body
from everspike.fleet import merge
from everspike.model import load
from everspike.training import Recipe, train

MOST_PUBLIC, MOST_PRIVATE, MOST_VALIDATION = 600, 1000, 200
"""Samples of each class."""
START = Recipe(backbone="tiny", epochs=6)
CONCENTRATION = 0.5
FEW = 5
"""Examples of a class on a client, when data is scarce."""
TRAINING = {
    "all": federation.Federation(rounds=20),
    "few": federation.Federation(rounds=20, epochs=3, batch_size=16),
}
RATES = 0.001, 0.003, 0.01
"""Each method takes the one that is best on validation samples, with the first seed."""
HEAD_PACE = 10
"""New classes start from zero, so the head needs far larger steps than the trained network."""
LOSSES = {"FedAvg": federation.fedavg, "FedLEC": federation.fedlec}


class _Head(nn.Linear):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return super().forward(HEAD_PACE * features)


class Fleet:
    def __init__(self, store: Store, dataset: datasets.Dataset, clients: int) -> None:
        self.names = list(dataset.train)
        rest, public = without_last(dataset.train, lambda n: min(n // 3, MOST_PUBLIC))
        rest, checks = without_last(rest, lambda n: min(-(-n // 10), MOST_VALIDATION))
        private = {name: samples[:MOST_PRIVATE] for name, samples in rest.items()}
        base = {name: public[name] for name in self.names[: -(-len(self.names) // 2)]}
        self.start = store.file("start.espk", lambda to: train(base, to, START, kind=dataset.kind))
        self.clients, self.state = clients, load(self.start).state
        self.samples = [sample for name in self.names for sample in private[name]]
        self.private, self.validation, self.asked = map(self._task, (private, checks, dataset.test))

    def dealt(self, amount: str, seed: int) -> list[np.ndarray]:
        labels, random = self.private.labels.numpy(), np.random.default_rng(seed)
        shares = federation.skewed(labels, self.clients, CONCENTRATION, random)
        if amount == "all":
            return shares
        classes = range(len(self.names))
        return [np.concatenate([rows[labels[rows] == c][:FEW] for c in classes]) for rows in shares]

    def merged(self, amount: str, seed: int) -> Result:
        """Each client sends the file that it taught, and gets the merged one back."""
        labels = self.private.labels.tolist()
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{client}.espk") for client in range(self.clients)]
            for path, rows in zip(paths, self.dealt(amount, seed), strict=True):
                model = load(self.start)
                model.learn_classes(grouped((self.names[labels[r]], self.samples[r]) for r in rows))
                model.save(path)
            model = merge(paths, result := Path(folder, "merged.espk"), report=lambda _: None)
            sent = sum(path.stat().st_size for path in [*paths, *[result] * self.clients])
        numbers = np.array([self.names.index(name) for name in model.classes])
        scores = model.state.bank.scores(model.extractor.features(self.asked.inputs.numpy()))
        return self._figures(numbers[scores.argmax(1)], sent)

    def trained(self, method: str, amount: str, seed: int, rate: float) -> Result:
        """The start's network, under a linear head that begins as its prototypes."""
        bank, body = self.state.bank, Body(self.state)
        head = _Head(bank.prototypes.weights.shape[1], len(self.names))
        with torch.no_grad():
            body(self.private.spread(256).inputs / 255)
            head.weight.zero_()
            head.bias.zero_()
            rows = [self.names.index(name) for name in bank.names]
            head.weight[rows] = LENGTH / HEAD_PACE * torch.from_numpy(bank.prototypes.weights)
        network = nn.Sequential(body, head)
        plan = replace(TRAINING[amount], loss=LOSSES[method], rate=rate, seed=seed)
        clients = [self.private[each] for each in self.dealt(amount, seed)]
        sent = plan.train(network, clients, len(self.names))
        with torch.no_grad():
            given, checked = (
                torch.cat([network(part / 255).argmax(1) for part in task.inputs.split(128)])
                for task in (self.asked, self.validation)
            )
        validation = float((checked == self.validation.labels).double().mean())
        return {**self._figures(given.numpy(), sent), "validation": validation}

    def _task(self, classes: datasets.Classes) -> Task:
        frames = [self.state.format.prepare(each) for name in self.names for each in classes[name]]
        labels = np.repeat(range(len(self.names)), [len(classes[name]) for name in self.names])
        return Task(torch.from_numpy(np.stack(frames)), torch.from_numpy(labels))

    def _figures(self, given: np.ndarray, sent: int) -> Result:
        labels = self.asked.labels.numpy()
        right, new = given == labels, labels >= len(self.state.bank.classes)
        return {"accuracy": right.mean(), "new_accuracy": right[new].mean(), "bytes": sent}


def measure(store: Store, dataset: str, folder: Path, clients: int, seeds: int) -> Result:
    fleet = cache(lambda: Fleet(store, datasets.read(dataset, folder), clients))

    def one(data: Path, method: str, amount: str, seed: int, rate: float | None) -> Result:
        run = fleet().trained(method, amount, seed, rate) if rate else fleet().merged(amount, seed)
        labels = {"method": method, "amount": amount, "seed": seed, "rate": rate}
        return {**labels, "examples": sum(map(len, fleet().dealt(amount, seed))), **run}

    runs, trials = [], []
    for amount, method in product(TRAINING, ("Merging", *LOSSES)):
        once = partial(store.once, "federated", one, data=folder, method=method, amount=amount)
        tried = [once(seed=0, rate=rate) for rate in RATES if method in LOSSES]
        rate = max(tried, key=lambda run: run["validation"])["rate"] if tried else None
        runs += [once(seed=seed, rate=rate) for seed in range(seeds)]
        trials += [
            {key: run[key] for key in ("method", "amount", "rate", "validation")} for run in tried
        ]
    plans = {
        key: {**vars(plan), "loss": None, "rate": RATES, "seed": None}
        for key, plan in TRAINING.items()
    }
    return {
        "settings": {"start": START.record(), "concentration": CONCENTRATION, "federation": plans},
        "federated": runs,
        "validation": trials,
    }


def tables(result: Result) -> dict[str, Table]:
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for run in result["federated"]:
        groups.setdefault((run["amount"], run["method"]), []).append(run)
    rows = [["Method", "Examples", "Exchanges", "Accuracy", "New classes", "MB sent"]]
    for (amount, method), runs in groups.items():
        accuracies = (spread([run[key] for run in runs]) for key in ("accuracy", "new_accuracy"))
        examples, sent = (np.mean([run[key] for run in runs]) for key in ("examples", "bytes"))
        rounds = result["settings"]["federation"][amount]["rounds"] if method in LOSSES else 1
        rows.append([method, f"{examples:,.0f}", str(rounds), *accuracies, f"{sent / 1e6:.1f}"])
    note = (
        f"Percent, as the mean and deviation over seeds. {result['settings']['clients']} clients "
        f"with Dirichlet({CONCENTRATION}) label shares hold all the examples, or up to {FEW} "
        "examples of a class. All start from one `tiny` network of burst neurons that knows half "
        "the classes. Merging counts whole files, up and down, and runs in int8. FedAvg and FedLEC "
        "count float32 weights, up and down, for a fifth of the clients a round, and run in "
        "PyTorch, each at the learning rate that validation chose."
    )
    return {"": Table("Learning across clients", rows, note)}
