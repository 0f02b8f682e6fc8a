"""iCaRL (Rebuffi et al. 2017): herded exemplars, distilled sigmoids, and the nearest class mean."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from everspike.continual.context import Context
from everspike.continual.hooks import Method, Phase, Step
from everspike.continual.memory import Exemplars
from everspike.continual.task import Task


@dataclass(eq=False)
class Icarl(Method):
    memory: int = 500
    scenarios = "class", "task"
    combines = False
    distils = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.exemplars = Exemplars(self.memory)

    def vet(self, context: Context, task: Task) -> None:
        self.exemplars.vet(task)

    def phases(self, context: Context, task: Task) -> Iterable[Phase]:
        return [Phase(Task.join([task, *self.exemplars.parts()]))]

    def blend(self, loss: Tensor, step: Step) -> Tensor:
        """sum_c BCE(sigmoid(z_c), target_c): the label for this task's c, else the old sigmoid."""
        labels = functional.one_hot(step.batch.labels, step.logits.shape[1]).to(step.logits)
        targets, current = labels.clone(), step.context.tasks[-1]
        if step.teacher is not None:
            targets[:, : step.teacher[1].shape[1]] = step.teacher[1].sigmoid()
            targets[:, current] = labels[:, current]
        return functional.binary_cross_entropy_with_logits(step.logits, targets) * targets.shape[1]

    def end(self, context: Context, task: Task) -> None:
        """Every mean is measured again, because the network has changed."""
        self.exemplars.add(context, task)
        stored = Task.join(self.exemplars.parts())
        features = functional.normalize(context.features(stored.inputs))
        members = functional.one_hot(stored.labels).to(features)
        self.means = functional.normalize(members.T @ features)

    def scores(self, context: Context, features: Tensor) -> Tensor:
        return -torch.cdist(functional.normalize(features), self.means)
