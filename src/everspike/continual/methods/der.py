"""DER++ (Buzzega et al. 2020). A reservoir holds each sample's logits z as they were when it came.

loss = CE + alpha mean (z(x1) - z1)^2 + beta CE(z(x2), y2), for two separate draws
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from everspike.continual.context import Context
from everspike.continual.hooks import Method, Step
from everspike.continual.memory import Reservoir
from everspike.continual.task import Task


@dataclass(eq=False)
class DarkReplay(Method):
    alpha: float = 0.3
    beta: float = 1.0
    memory: int = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        self.reservoir = Reservoir(self.memory)

    def recall(self, step: Step) -> Task | None:
        first, second = (self.reservoir.draw(len(step.batch), step.random) for _ in range(2))
        if first is None or second is None:
            return None
        return replace(Task.join([first, second]), logits=first.logits)

    def term(self, step: Step) -> Tensor | float:
        if self not in step.recalled:
            return 0.0
        (stored, logits), count = step.recalled[self], len(step.batch)
        assert stored.logits is not None
        targets = stored.logits.to(logits)
        errors = (logits[:count, : targets.shape[1]] - targets)[~targets.isnan()]
        replayed = step.context.entropy(logits[count:], stored.labels[count:])
        return self.alpha * errors.square().mean() + self.beta * replayed

    def after_update(self, step: Step) -> None:
        if step.last_pass:
            logits = step.logits[: len(step.batch)].detach()
            self.reservoir.offer(replace(step.batch, logits=logits), step.random)

    @torch.no_grad()
    def inherit(self, context: Context, task: Task) -> None:
        logits = context.net.head(context.features(task.inputs)) if task else None
        self.reservoir.seal(replace(task, logits=logits))
