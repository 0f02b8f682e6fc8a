"""A data set cut into tasks, by its own order of classes, and the network that learns it."""

import hashlib
from contextlib import closing
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from everspike.bench import datasets
from everspike.bench.continual.curriculum import Curriculum
from everspike.bench.datasets import Classes
from everspike.continual import Perceptron, Task
from everspike.continual.net import augmenter
from everspike.errors import InputError
from everspike.nn import Backbone
from everspike.training import Recipe, data, kinds

VALIDATION_SHARE = 0.1


def _parts(dataset: datasets.Dataset, validate: bool) -> tuple[Classes, Classes]:
    if not validate or dataset.validation:
        return dataset.train, dataset.validation if validate else dataset.test
    return datasets.dataset.without_last(dataset.train, lambda n: max(int(n * VALIDATION_SHARE), 1))


class Stream:
    """All samples are in memory, as uint8."""

    def __init__(self, curriculum: Curriculum, folder: Path, scratch: Path) -> None:
        dataset = datasets.read(curriculum.dataset, folder)
        parts, self.body = _parts(dataset, curriculum.validate), curriculum.body
        self.names = names = list(dataset.train)
        count = curriculum.tasks or min(10 if len(names) >= 50 else 5, len(names) // 2)
        if not 2 <= count <= len(names) // 2:
            raise InputError(
                f"{folder}: {len(names)} classes do not make {max(count, 2)} tasks of two or more"
            )
        if name := next((name for name in names for part in parts if not part.get(name)), None):
            raise InputError(f"{folder}: '{name}' needs samples both to train on and to test")
        self.groups = [group.tolist() for group in np.array_split(range(len(names)), count)]
        self.recipe, self.augment = Recipe().settled(dataset.kind), None
        self.parts: list[Task] = []
        plain = self.body == "perceptron" and isinstance(parts[0][names[0]][0], np.ndarray)
        form = None if plain else self.recipe.front_end(dataset.kind, parts[0])
        for part in parts:
            items = [(sample, label) for label, name in enumerate(names) for sample in part[name]]
            if form is None:
                frames = np.stack([np.asarray(sample) for sample, _ in items])
            else:
                with closing(data.Samples(form, items, scratch)) as samples:
                    frames = samples.read(np.arange(len(items)))
                    if not self.parts and self.body != "perceptron":
                        changes = kinds.find(form.kind).augmentation(form, samples, None, False)
                        self.augment = augmenter(changes)
            self.parts.append(Task(torch.from_numpy(frames), torch.tensor([n for _, n in items])))
        content = hashlib.sha256(repr(self.groups).encode())
        for each in self.parts:
            content.update(each.inputs.numpy().data)
            content.update(each.labels.numpy().data)
        self.fingerprint = content.hexdigest()

    def tasks(self, scenario: str, test: bool) -> list[Task]:
        """In the domain scenario a label is the class's place within its task."""
        tasks, whole = [], self.parts[test]
        for group in self.groups:
            rows = torch.searchsorted(whole.labels, torch.tensor([group[0], group[-1] + 1]))
            part = whole[slice(*rows.tolist())]
            labels: Tensor = part.labels - group[0] * (scenario == "domain")
            tasks.append(Task(part.inputs, labels))
        return tasks

    def network(self) -> nn.Module:
        shape = self.parts[0].inputs.shape[1:]
        if self.body == "perceptron":
            return Perceptron(prod(shape))
        return Backbone(self.body, (shape[1], shape[2], shape[3]), *self.recipe.dynamics())

    def outline(self) -> list[dict[str, Any]]:
        rows = zip(self.groups, self.tasks("class", False), self.tasks("class", True), strict=True)
        return [
            {"classes": [self.names[n] for n in group], "train": len(train), "test": len(test)}
            for group, train, test in rows
        ]

    def lines(self) -> list[str]:
        return [
            f"Task {number}: {task['train']:,} to train on and {task['test']:,} to test, of "
            + ", ".join(task["classes"])
            for number, task in enumerate(self.outline(), 1)
        ]
