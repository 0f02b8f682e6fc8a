"""ALADE-SNN (Ni et al. 2025): an extractor for each task, and a head that is balanced afterwards.

1. On the new data and the exemplars: CE, distillation at temperature 2, and an auxiliary CE that
   makes the new features tell the new classes from "old". Old features may not reach new classes.
2. The head alone, afresh, on the exemplars of every class. In the second half an offset on the new
   classes' logits, in the loss only, follows their lead over the old classes' logits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from everspike.continual import growth
from everspike.continual.context import Context
from everspike.continual.hooks import Method, Phase, Saved, Step
from everspike.continual.memory import Exemplars
from everspike.continual.task import Task
from everspike.errors import InputError
from everspike.training.rehearsal import Alignment, distil


class SavedAlignment(Alignment, Saved):
    """Part of a checkpoint."""


@dataclass(eq=False)
class Alade(Method):
    memory: int = 500
    head_epochs: int = 30
    head_pace: float = 10.0
    scenarios = ("class",)
    combines = False
    distils = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.exemplars = Exemplars(self.memory)
        self.old_features = self.old_outputs = 0

    def vet(self, context: Context, task: Task) -> None:
        self.exemplars.vet(task)
        if set(context.labels) & set(task.labels.tolist()):
            raise InputError("alade needs every class of a task to be new")

    def grow(self, context: Context) -> None:
        net, self.alignment = context.net, SavedAlignment()
        if len(context.tasks) == 1:
            net.body = growth.Columns(net.body, lateral=False)
            return
        self.old_features = context.width()
        self.old_outputs = sum(layer.out_features for layer in net.head.layers)
        cast(growth.Columns, net.body).add()
        added = context.width() - self.old_features
        for layer in net.head.layers:
            growth.add_inputs(layer, added)
        self.auxiliary = nn.Linear(added, 1 + len(context.tasks[-1])).to(net.head.layers[0].weight)

    def groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.auxiliary.parameters())}] if self.old_outputs else []

    def phases(self, context: Context, task: Task) -> Iterator[Phase]:
        head = context.net.head
        self.suppressing = True
        yield Phase(Task.join([task, *self.exemplars.parts()]), start=partial(self._cut, context))
        self.suppressing = False
        self.exemplars.add(context, task)
        if self.old_outputs:
            stored = Task.join(self.exemplars.parts())
            balanced = Task(context.features(stored.inputs), stored.labels)
            learn, start = partial(self._balance, balanced), partial(_reset, head.layers)
            weights = list(head.parameters())
            yield Phase(balanced, self.head_epochs, None, self.head_pace, start, learn, weights)

    def term(self, step: Step) -> Tensor | float:
        if step.teacher is None:
            return 0.0
        labels = (step.batch.labels - self.old_outputs + 1).clamp(min=0)
        auxiliary = self.auxiliary(step.features[:, self.old_features :])
        distilled = distil(step.logits[:, : self.old_outputs], step.teacher[1], temperature=2)
        return distilled + step.context.entropy(auxiliary, labels)

    def after_update(self, step: Step) -> None:
        if self.suppressing:
            self._cut(step.context)

    @torch.no_grad()
    def _cut(self, context: Context) -> None:
        context.net.head.layers[-1].weight[:, : self.old_features] = 0

    def _balance(self, balanced: Task, step: Step) -> float:
        head, alignment = step.context.net.head, self.alignment
        logits = head(step.batch.inputs)
        new = torch.arange(logits.shape[1], device=logits.device) >= self.old_outputs
        loss = step.context.entropy(logits + alignment.offset * new, step.batch.labels)
        loss.backward()
        alignment.epochs += step.ends_pass
        if step.ends_pass and 2 * alignment.epochs >= self.head_epochs:
            own = head(balanced.inputs).detach().cpu().gather(1, balanced.labels[:, None])
            is_new = balanced.labels >= self.old_outputs
            alignment.follow(float(own[is_new].mean() - own[~is_new].mean()))
        return loss.item()


def _reset(layers: list[nn.Linear]) -> None:
    for layer in layers:
        layer.reset_parameters()
