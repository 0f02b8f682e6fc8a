"""Synaptic intelligence (Zenke et al. 2017).

each step:  path_i -= g_i (w_i after - w_i before), with g free of any penalty
task end:   importance_i += max(path_i, 0) / ((w_i - w_i at the task's start)^2 + damping)

A weight that a penalty pulled uphill has a negative path. Kept, that would repel it for good.
"""

from dataclasses import dataclass

import torch

from everspike.continual.context import Context
from everspike.continual.hooks import Step
from everspike.continual.methods.penalty import Penalty
from everspike.continual.task import Task


@dataclass(eq=False)
class SynapticIntelligence(Penalty):
    strength: float = 1000.0
    damping: float = 0.1

    def begin(self, context: Context, task: Task) -> None:
        self.start = {name: w.detach().clone() for name, w in context.net.trained().items()}
        self.path = {name: torch.zeros_like(weight) for name, weight in self.start.items()}

    def after_backward(self, step: Step) -> None:
        trained = step.context.net.trained().items()
        self.before = {n: [w.grad.clone(), w.clone()] for n, w in trained if w.grad is not None}

    def after_update(self, step: Step) -> None:
        weights = step.context.net.trained()
        for name, (gradient, weight) in self.before.items():
            self.path[name].addcmul_(gradient, weight.sub_(weights[name]))
        self.before = {}

    def end(self, context: Context, task: Task) -> None:
        importance = {}
        for name, weight in context.net.trained().items():
            distance = (weight.detach() - self.start[name]).square() + self.damping
            importance[name] = self.path[name].clamp(min=0) / distance.clamp(min=1e-30)
        self.consolidate(context.net, importance)
        self.start, self.path = {}, {}
