"""Elastic weight consolidation (Kirkpatrick et al. 2017), and online EWC (Schwarz et al. 2018).

F_i = mean_x sum_y p(y|x) (d log p(y|x) / dw_i)^2
"""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from everspike.continual import sensitivity
from everspike.continual.context import Context
from everspike.continual.methods.penalty import Penalty
from everspike.continual.task import Task

MOST_SUMMED = 10
"""With more classes than this, the sum over y gives way to one draw from p(y|x)."""


def fisher(context: Context, task: Task) -> dict[str, Tensor]:
    active = context.tasks[-1] if context.scenario == "task" else range(len(context.labels))

    def probes(logits: Tensor, rows: slice) -> Iterator[Tensor]:
        chances = context.masked(logits, task.labels[rows]).softmax(1)
        if len(active) > MOST_SUMMED:
            yield functional.one_hot(chances.multinomial(1)[:, 0], logits.shape[1]) - chances
            return
        for label in torch.eye(logits.shape[1]).to(logits)[list(active)]:
            yield (chances @ label).sqrt()[:, None] * (label - chances)

    return sensitivity.measure(context.net, context.scaled(task.inputs), probes, power=2)


@dataclass(eq=False)
class Ewc(Penalty):
    """(strength / 2) sum over tasks of F (w - w_task)^2.

    That sum is a single quadratic about the F-weighted mean of the anchors, so it takes the same
    room after any number of tasks.
    """

    strength: float = 1e4
    samples: int = 1000

    @property
    def coefficient(self) -> float:
        return self.strength / 2

    def end(self, context: Context, task: Task) -> None:
        pulls = {name: self.importance[name] * anchor for name, anchor in self.anchor.items()}
        self.consolidate(context.net, added := fisher(context, task.spread(self.samples)))
        for name, pull in pulls.items():
            total, latest = self.importance[name], self.anchor[name]
            self.anchor[name] = ((pull + added[name] * latest) / total).where(total > 1e-30, latest)


@dataclass(eq=False)
class OnlineEwc(Ewc):
    """F~ <- decay F~ + F, anchored at the latest weights."""

    decay: float = 1.0

    def end(self, context: Context, task: Task) -> None:
        self.consolidate(context.net, fisher(context, task.spread(self.samples)), self.decay)
