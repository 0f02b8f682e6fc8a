"""Experience replay from a reservoir (Chaudhry et al. 2019)."""

from dataclasses import dataclass

from torch import Tensor

from everspike.continual.context import Context
from everspike.continual.hooks import Method, Step
from everspike.continual.memory import Reservoir
from everspike.continual.task import Task


@dataclass(eq=False)
class Replay(Method):
    """Cross-entropy over the batch and as many stored samples, which weigh `strength` each."""

    strength: float = 1.0
    memory: int = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        self.reservoir = Reservoir(self.memory)

    def recall(self, step: Step) -> Task | None:
        return self.reservoir.draw(len(step.batch), step.random)

    def blend(self, loss: Tensor, step: Step) -> Tensor:
        if self not in step.recalled:
            return loss
        stored, logits = step.recalled[self]
        replayed = step.context.entropy(logits, stored.labels)
        return (loss + self.strength * replayed) / (1 + self.strength)

    def after_update(self, step: Step) -> None:
        if step.last_pass:  # so that each sample is offered once
            self.reservoir.offer(step.batch, step.random)

    def inherit(self, context: Context, task: Task) -> None:
        self.reservoir.seal(task)
