"""What a method may know and use: the network, the tasks so far, and ways to run samples."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from everspike.continual.net import Net
from everspike.continual.task import Task
from everspike.errors import InputError

Augment = Callable[[Tensor, np.random.Generator], Tensor]

PASS_VALUES = 200_000
"""Input values in one pass without gradients."""


class Context:
    def __init__(self, net: Net, scenario: str, batch_size: int, augment: Augment | None) -> None:
        self.net, self.scenario, self.batch_size, self.augment = net, scenario, batch_size, augment
        self.teacher: Net | None = None
        self.shape: tuple[int, ...] = ()
        self.labels: list[int] = []
        """The label that each output stands for."""
        self.tasks: list[list[int]] = []
        """Each task's outputs, the one in training included."""
        self.like = next(net.parameters(), torch.empty(0)).new_empty(0)
        """Has the network's device and type."""
        self.owners = torch.empty(0, dtype=torch.int64, device=self.like.device)
        """The task that brought each output."""

    def add_task(self, labels: list[int]) -> int:
        """Number the task's outputs. Returns how many are new."""
        known = {} if self.scenario == "task" else {k: n for n, k in enumerate(self.labels)}
        new = [label for label in labels if label not in known]
        known |= {label: number for number, label in enumerate(new, len(self.labels))}
        self.labels += new
        self.owners = functional.pad(self.owners, (0, len(new)), value=len(self.tasks))
        self.tasks.append([known[label] for label in labels])
        return len(new)

    def width(self) -> int:
        features = self.features(torch.zeros(2, *self.shape))
        if features.ndim != 2 or len(features) != 2:
            raise InputError("the body must map a batch of samples to (sample, feature)")
        return features.shape[1]

    def scaled(self, inputs: Tensor) -> Tensor:
        return inputs.to(self.like) / 255 if inputs.dtype == torch.uint8 else inputs.to(self.like)

    def prepared(self, parts: Sequence[Task], random: np.random.Generator) -> Tensor:
        """The parts as one batch to train on."""
        inputs = torch.cat([self.scaled(part.inputs) for part in parts])
        return inputs if self.augment is None else self.augment(inputs, random)

    def passes(self, inputs: Tensor) -> Iterator[Tensor]:
        size = max(1, PASS_VALUES // int(np.prod(self.shape)))
        return (self.scaled(inputs[at : at + size]) for at in range(0, max(len(inputs), 1), size))

    @torch.no_grad()
    def features(self, inputs: Tensor) -> Tensor:
        self.net.eval()
        return torch.cat([self.net.body(part) for part in self.passes(inputs)])

    def masked(self, logits: Tensor, outputs: Tensor) -> Tensor:
        """In the task scenario, leave each row only the outputs of its own task."""
        if self.scenario != "task":
            return logits
        owners = self.owners[outputs.to(logits.device), None]
        return logits.masked_fill(self.owners[: logits.shape[1]] != owners, -1e9)

    def entropy(self, logits: Tensor, outputs: Tensor) -> Tensor:
        return functional.cross_entropy(self.masked(logits, outputs), outputs.to(logits.device))

    def steps_for(self, task: Task) -> int:
        """In one pass. The batches share out what is left over, so that every sample is seen."""
        return max(1, len(task) // self.batch_size)
