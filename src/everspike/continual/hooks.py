"""What a method is: hooks that a `Learner` calls, and the things that they are given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from math import isfinite
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from everspike.continual.context import Context
from everspike.continual.task import Task
from everspike.errors import InputError

SCENARIOS = ("class", "task", "domain")


@dataclass
class Step:
    """One batch on its way through the hooks."""

    context: Context
    batch: Task
    """Samples of the current task as they were given, labelled with their outputs' numbers."""
    random: np.random.Generator
    """For methods alone, so that their draws do not change the order of the data."""
    last_pass: bool
    ends_pass: bool
    inputs: Tensor = field(init=False)
    """The batch and then every recalled sample, augmented. Features and logits match its rows."""
    features: Tensor = field(init=False)
    logits: Tensor = field(init=False)
    recalled: dict[Method, tuple[Task, Tensor]] = field(default_factory=dict)
    """What each method recalled, with its rows of the logits."""

    @cached_property
    def teacher(self) -> tuple[Tensor, Tensor] | None:
        """The features and logits of the network as it was before this task, if there was one."""
        return None if self.context.teacher is None else self.context.teacher(self.inputs)


@dataclass(frozen=True)
class Phase:
    """One run of the training loop. What is left as None is the learner's usual."""

    task: Task
    epochs: int | None = None
    steps_an_epoch: int | None = None
    pace: float = 1.0
    """Scales the learning rate."""
    start: Callable[[], None] | None = None
    """Runs before the first step, and not again when a run resumes."""
    learn: Callable[[Step], float] | None = None
    """Takes the place of the step's hooks. It leaves gradients, and returns the loss."""
    parameters: Sequence[nn.Parameter] | None = None


class Saved:
    """Every attribute is saved: it is a tensor, a number, a list or dict of those, or has a
    `state_dict` of its own. Tensors come back on the network's device."""

    holds_samples: ClassVar[bool] = False
    """Then they come back on the CPU."""

    def state_dict(self) -> dict[str, Any]:
        return {k: v.state_dict() if hasattr(v, "state_dict") else v for k, v in vars(self).items()}

    def restore(self, saved: dict[str, Any], device: torch.device) -> None:
        for name, value in saved.items():
            own: Any = getattr(self, name, None)
            if isinstance(own, Saved):
                own.restore(value, device)
            elif hasattr(own, "load_state_dict"):
                own.load_state_dict(value)
            else:
                setattr(self, name, value if self.holds_samples else _moved(value, device))


def _moved(value: Any, device: torch.device) -> Any:
    if isinstance(value, dict):
        return {key: _moved(each, device) for key, each in value.items()}
    if isinstance(value, list):
        return [_moved(each, device) for each in value]
    return value.to(device) if isinstance(value, Tensor) else value


@dataclass(eq=False)
class Method(Saved):
    """Its fields are its settings. The hooks stand in the order of their calls."""

    scenarios: ClassVar[tuple[str, ...]] = SCENARIOS
    combines: ClassVar[bool] = True
    distils: ClassVar[bool] = False
    """Whether it needs `Step.teacher`."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            least, value = int(type(setting.default) is int), getattr(self, setting.name)
            if not (isfinite(value) and value >= least):
                raise InputError(f"{setting.name} must be at least {least}, and finite")

    def vet(self, context: Context, task: Task) -> None:
        """Refuse a task before anything changes. Here alone, its labels are still the user's."""

    def grow(self, context: Context) -> None:
        """Make the modules that a new task needs. Loading calls it again, once for each task."""

    def begin(self, context: Context, task: Task) -> None:
        """Before a task is trained."""

    def phases(self, context: Context, task: Task) -> Iterable[Phase] | None:
        """Takes the place of the usual single phase."""
        return None

    def groups(self) -> list[dict[str, Any]]:
        """Parameter groups of its own, for the optimiser."""
        return []

    def recall(self, step: Step) -> Task | None:
        """Samples to run beside the batch, in the same pass and so under the same batch norm."""
        return None

    def blend(self, loss: Tensor, step: Step) -> Tensor:
        """Reweigh or replace the loss on the data, which starts as the batch's cross-entropy."""
        return loss

    def term(self, step: Step) -> Tensor | float:
        """Added to the loss."""
        return 0.0

    def after_backward(self, step: Step) -> None:
        """Read the gradients."""

    def before_update(self, step: Step) -> None:
        """Change the gradients."""

    def after_update(self, step: Step) -> None:
        """After the weights have moved."""

    def end(self, context: Context, task: Task) -> None:
        """After a task is trained."""

    def inherit(self, context: Context, task: Task) -> None:
        """Take over a task that the network learned elsewhere, from the samples at hand."""
        self.end(context, task)

    def scores(self, context: Context, features: Tensor) -> Tensor | None:
        """Takes the place of the logits in a prediction."""
        return None
