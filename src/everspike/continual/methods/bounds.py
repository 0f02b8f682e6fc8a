"""The two bounds: no protection at all, and all the data."""

from collections.abc import Iterable

from torch import Tensor

from everspike.continual.context import Context
from everspike.continual.hooks import Method, Phase
from everspike.continual.task import Task

MOST_PACE = 4.0


class FineTuning(Method):
    """Cross-entropy on the current task alone."""


class Joint(Method):
    """Trains on every sample so far, in as many steps as any other method. So its batches grow,
    and its learning rate with them."""

    combines = False
    holds_samples = True

    def __post_init__(self) -> None:
        self.samples: list[list[Tensor]] = []

    def begin(self, context: Context, task: Task) -> None:
        self.samples.append([task.inputs, task.labels])

    def phases(self, context: Context, task: Task) -> Iterable[Phase]:
        everything = Task.join([Task(*columns) for columns in self.samples])
        pace = min(len(everything) / len(task), MOST_PACE)
        return [Phase(everything, steps_an_epoch=context.steps_for(task), pace=pace)]
