"""Two ways to keep a fixed number of samples. Both keep them as given, before augmentation."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from everspike.continual.context import Context
from everspike.continual.hooks import Saved
from everspike.continual.task import Task
from everspike.errors import InputError
from everspike.training.rehearsal import herd


class Reservoir(Saved):
    """A uniform sample of everything offered (Vitter 1985): once it is full, the n-th sample
    draws j from 0..n-1, and takes slot j if there is one."""

    holds_samples = True

    def __init__(self, size: int) -> None:
        self.size, self.offered, self.sealed = size, 0, False
        self.columns: list[Tensor] = []

    def __len__(self) -> int:
        return min(self.offered, self.size)

    def offer(self, batch: Task, random: np.random.Generator) -> None:
        if self.sealed:
            return
        given = [part.cpu() for part in vars(batch).values() if part is not None]
        self.columns = self.columns or [part[:0] for part in given]
        if batch.logits is not None:
            # An output that did not exist yet said nothing.
            missing = batch.logits.shape[1] - self.columns[2].shape[1]
            self.columns[2] = functional.pad(self.columns[2], (0, missing), value=torch.nan)
        room = min(self.size - len(self), len(batch))
        if room:
            self.columns = [
                torch.cat([own, part[:room]]) for own, part in zip(self.columns, given, strict=True)
            ]
        draws = random.integers(self.offered + 1 + np.arange(room, len(batch)))
        # Where two samples draw one slot, the later one stays.
        taken = {int(slot): row for row, slot in enumerate(draws, room) if slot < self.size}
        for own, part in zip(self.columns, given, strict=True):
            own[list(taken)] = part[list(taken.values())]
        self.offered += len(batch)

    def seal(self, samples: Task) -> None:
        """Hold exactly these samples from now on."""
        self.size = self.offered = len(samples)
        self.columns = [part.cpu() for part in vars(samples).values() if part is not None]
        self.sealed = True

    def draw(self, count: int, random: np.random.Generator) -> Task | None:
        if not self:
            return None
        return Task(*self.columns)[random.choice(len(self), count, replace=len(self) < count)]


class Exemplars(Saved):
    """An equal share of herded samples for each class of each task. Shares shrink from the end."""

    holds_samples = True

    def __init__(self, size: int) -> None:
        self.size, self.tasks = size, 0
        self.inputs: list[Tensor] = []
        self.outputs: list[int] = []

    def vet(self, task: Task) -> None:
        if (classes := len(self.outputs) + len(task.labels.unique())) > self.size:
            raise InputError(f"a memory of {self.size} samples cannot hold {classes} classes")

    def add(self, context: Context, task: Task) -> None:
        """Make room for the current task, unless that is done."""
        if self.tasks == len(context.tasks):
            return
        share, self.tasks = self.size // sum(map(len, context.tasks)), len(context.tasks)
        self.inputs = [inputs[:share].clone() for inputs in self.inputs]
        for output in context.tasks[-1]:
            inputs = task.inputs[task.labels == output]
            self.inputs.append(inputs[herd(context.features(inputs), share)])
            self.outputs.append(output)

    def parts(self) -> list[Task]:
        pairs = zip(self.inputs, self.outputs, strict=True)
        return [Task(inputs, torch.full((len(inputs),), output)) for inputs, output in pairs]
