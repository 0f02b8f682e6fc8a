"""Memory aware synapses (Aljundi et al. 2018): importance_i += mean_x |d |z(x)|^2 / dw_i|."""

from dataclasses import dataclass

from everspike.continual import sensitivity
from everspike.continual.context import Context
from everspike.continual.methods.penalty import Penalty
from everspike.continual.task import Task


@dataclass(eq=False)
class Mas(Penalty):
    strength: float = 1.0
    samples: int = 1000

    def end(self, context: Context, task: Task) -> None:
        inputs = context.scaled(task.spread(self.samples).inputs)
        importance = sensitivity.measure(context.net, inputs, lambda z, _: [2 * z], power=1)
        self.consolidate(context.net, importance)
