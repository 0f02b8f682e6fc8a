"""Target distillation, or learning without forgetting (Li and Hoiem 2016)."""

from dataclasses import dataclass

from torch import Tensor

from everspike.continual.hooks import Method, Step
from everspike.errors import InputError
from everspike.training.rehearsal import distil


@dataclass(eq=False)
class Lwf(Method):
    """The earlier network labels every input, over the old outputs; in the task scenario, over
    each old task's outputs in turn."""

    strength: float = 1.0
    temperature: float = 2.0
    distils = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.temperature == 0:
            raise InputError("temperature must be above 0")

    def term(self, step: Step) -> Tensor | float:
        if step.teacher is None:
            return 0.0
        context, old = step.context, step.teacher[1]
        heads = context.tasks[:-1] if context.scenario == "task" else [[*range(old.shape[1])]]
        terms = (distil(step.logits[:, head], old[:, head], self.temperature) for head in heads)
        return self.strength * sum(terms)
