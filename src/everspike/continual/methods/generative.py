"""Deep generative replay (Shin et al. 2017), with a variational autoencoder that does not spike.

The last generator dreams inputs, and the last network labels them. For both networks, at task t,

    loss = (current + strength (t - 1) dreamed) / (1 + strength (t - 1))
"""

from dataclasses import dataclass
from math import prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.continual.context import Context
from everspike.continual.hooks import Method, Step
from everspike.continual.net import frozen
from everspike.continual.task import Task
from everspike.errors import InputError


class Autoencoder(nn.Module):
    def __init__(self, values: int, hidden: int, latents: int) -> None:
        super().__init__()
        self.encoder, self.decoder = (
            nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
            for inputs, outputs in ((values, 2 * latents), (latents, values))
        )

    def forward(self, values: Tensor) -> Tensor:
        """Each sample's negative evidence lower bound, for each of its values."""
        mean, log_variance = self.encoder(values - 0.5).chunk(2, 1)
        logits = self.decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp())
        errors = functional.binary_cross_entropy_with_logits(logits, values, reduction="none")
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1) / 2
        return (errors.sum(1) + divergence) / values.shape[1]


@dataclass(eq=False)
class GenerativeReplay(Method):
    strength: float = 1.0
    hidden: int = 128
    latents: int = 16
    rate: float = 5e-3
    """The generator's learning rate."""
    distils = True

    def vet(self, context: Context, task: Task) -> None:
        if task.inputs.dtype != torch.uint8 and (task.inputs.min() < 0 or task.inputs.max() > 1):
            raise InputError("generative replay needs uint8 inputs, or values from 0 to 1")

    def grow(self, context: Context) -> None:
        if len(context.tasks) == 1:
            generator = Autoencoder(prod(context.shape), self.hidden, self.latents)
            self.generator = generator.to(context.scaled(torch.empty(0)))
        self.dreamer = frozen(self.generator.decoder)

    def groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.generator.parameters()), "lr": self.rate}]

    def recall(self, step: Step) -> Task | None:
        context, count = step.context, len(step.batch)
        if context.teacher is None:
            return None
        noise = context.scaled(torch.from_numpy(step.random.normal(size=(count, self.latents))))
        dreams = self.dreamer(noise).sigmoid().unflatten(1, context.shape)
        logits = context.teacher(dreams)[1]
        # In the task scenario, each dream is put to one old task.
        asked = torch.from_numpy(step.random.integers(logits.shape[1], size=count))
        return Task(dreams, context.masked(logits, asked).argmax(1))

    def blend(self, loss: Tensor, step: Step) -> Tensor:
        context = step.context
        loss = loss + self.generator(context.scaled(step.batch.inputs).flatten(1)).mean()
        if self not in step.recalled:
            return loss
        (dreams, logits), weight = step.recalled[self], self.strength * (len(context.tasks) - 1)
        dreamed = context.entropy(logits, dreams.labels)
        dreamed = dreamed + self.generator(dreams.inputs.flatten(1)).mean()
        return (loss + weight * dreamed) / (1 + weight)
