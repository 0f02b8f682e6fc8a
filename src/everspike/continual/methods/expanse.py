"""EXPANSE (Iman et al. 2022): every layer gains units for each task, and training has two steps.

1. Clean examples alone, with all that the network had before frozen.
2. The full data with the clean examples, training everything at a lower rate.

The clean examples are the herded ones, of this task and of those before it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from everspike.continual import growth
from everspike.continual.context import Context
from everspike.continual.hooks import Method, Phase, Step
from everspike.continual.memory import Exemplars
from everspike.continual.net import frozen
from everspike.continual.task import Task
from everspike.errors import InputError


@dataclass(eq=False)
class Expanse(Method):
    units: int = 16
    memory: int = 500
    clean_epochs: int = 5
    pace: float = 0.7
    combines = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.clean = Exemplars(self.memory)
        self.held: dict[str, Tensor] = {}
        """In step 1, the leading rows of each tensor, which belong to the old units."""

    @torch.no_grad()
    def vet(self, context: Context, task: Task) -> None:
        """Widen a copy: only a trial shows whether a body's layers are wired as they seem."""
        self.clean.vet(task)
        body, inputs = frozen(context.net.body), context.scaled(task.inputs[:8])
        before = body(inputs)
        growth.widen(body, self.units)
        with suppress(RuntimeError):
            if (body(inputs)[:, : before.shape[1]] - before).norm() <= 0.05 * before.norm():
                return
        raise InputError("expanse cannot widen this body without changing what it computes")

    def grow(self, context: Context) -> None:
        if len(context.tasks) == 1:
            return
        net, width = context.net, context.width()
        rows = {name: len(values) for name, values in net.state_dict().items() if values.ndim}
        growth.widen(net.body, self.units)
        for layer in net.head.layers:
            growth.add_inputs(layer, context.width() - width)
        self.held = {name: net.state_dict()[name][:count].clone() for name, count in rows.items()}

    def begin(self, context: Context, task: Task) -> None:
        self.clean.add(context, task)

    def phases(self, context: Context, task: Task) -> Iterator[Phase]:
        self.second = False
        yield Phase(Task.join(self.clean.parts()), self.clean_epochs)
        self.second, self.held = True, {}
        yield Phase(task, pace=self.pace if len(context.tasks) > 1 else 1)

    def recall(self, step: Step) -> Task | None:
        if not self.second:
            return None
        clean = Task.join(self.clean.parts())
        return clean[step.random.integers(len(clean), size=len(step.batch))]

    def term(self, step: Step) -> Tensor | float:
        if self not in step.recalled:
            return 0.0
        clean, logits = step.recalled[self]
        return step.context.entropy(logits, clean.labels)

    def after_update(self, step: Step) -> None:
        """Put back what is frozen: a gradient of zero would not stop decay, or batch norm."""
        now = step.context.net.state_dict() if self.held else {}
        for name, values in self.held.items():
            now[name][: len(values)] = values
