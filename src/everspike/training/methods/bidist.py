"""BiDist (Zhao et al. 2023): tune the last layers under two teachers, and blend with the first.

With z0 the base model's logits, z1 the previous model's and z the tuned one's:

    t = r z0 + (1 - r) z1;  KD = 16^2 KL(softmax(t / 16) || softmax(z / 16))
    g = softmax(MLP([softmax z0, softmax z]));  z* = g_0 z0 + g_1 z
    L = CE(z; new) + 5 CE(z; stored) + 100 KD + mean(1 - r) + 5 CE(z*) + 50 CE(g, is not base)

r is 1 for a base class, and otherwise learned from the class's cosines to the base classes.
"""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import cross_entropy

from everspike.nn import Backbone
from everspike.training.base_stage import Examples
from everspike.training.method import Kept
from everspike.training.objective import Objective, cosines
from everspike.training.tuning import Tuning, class_means, descend, most_typical, resumed

STEPS = 100
RECALLED = 50
NEW_DISTILLED = 5
TEMPERATURE = 16
RATE, PERCEPTRON_RATE = 0.001, 0.01


class LearnedScale(Objective):
    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__(backbone, classes)
        self.sharpness = nn.Parameter(torch.tensor(10.0))

    def loss(self, spikes: list[Tensor], labels: Tensor) -> Tensor:
        logits = cosines(self.features(spikes).mean(0), self.classifier.weight)
        return cross_entropy(self.sharpness * logits, labels)


def perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))


def distillation(logits: Tensor, first: Tensor, previous: Tensor, trust: Tensor) -> Tensor:
    """KD, with each sample's r as `trust`."""
    both = logits, previous.lerp(first, trust[:, None])
    own, target = ((each / TEMPERATURE).log_softmax(1) for each in both)
    return TEMPERATURE**2 * functional.kl_div(own, target, reduction="batchmean", log_target=True)


def blend(gate: nn.Module, first: Tensor, tuned: Tensor) -> tuple[Tensor, Tensor]:
    """z*, and the logits of g."""
    votes = gate(torch.cat([first.softmax(1), tuned.softmax(1)], 1))
    return first.lerp(tuned, votes.softmax(1)[:, 1:]), votes


class BiDist(Tuning):
    title = "BiDist"
    objective = LearnedScale
    paces = 1, 0.1, 0.01
    passes = 2

    def reset(self) -> None:
        super().reset()
        self.sharpness = cast(LearnedScale, self.base.objective).sharpness.item()
        self.fixed = len(self.backbone.layers) - max(len(self.backbone.layers) // 3, 1)
        self.tuned = nn.ModuleList([*self.backbone.layers[self.fixed :], self.backbone.linear])
        self.rows = functional.normalize(torch.from_numpy(self.means).float())
        self.gate: nn.Module | None = None
        examples, labels = self.base.studied
        chosen = most_typical(torch.from_numpy(examples.features), torch.from_numpy(labels))
        self.stored = examples.frames[chosen.numpy()]

    def learn(self, classes: Mapping[str, Examples]) -> None:
        old, base = len(self.rows), len(self.base.classes)
        new, new_labels = self.stacked(classes, old)
        frames = np.concatenate([self.stored, new])
        labels = torch.cat([torch.arange(old), new_labels])
        super().learn(classes)
        first = self._first(self.base.features(frames))
        with torch.no_grad():
            begun = self.backbone.spikes(self.activity(frames))[: self.fixed]
            features = resumed(self.backbone, begun)
        added = functional.normalize(class_means(features[old:], new_labels))
        rows = torch.cat([self.rows, added])
        previous, likeness = self.sharpness * cosines(features, rows), cosines(rows, rows[:base])

        truster, gate = perceptron(base, 1), perceptron(2 * len(rows), 2)
        groups: list[dict[str, Any]] = [
            {"params": [*self.tuned.parameters(), rows.requires_grad_()]},
            {"params": [*truster.parameters(), *gate.parameters()], "lr": PERCEPTRON_RATE},
        ]
        optimizer = torch.optim.SGD(groups, self.pace * RATE, momentum=0.9, nesterov=True)
        for _ in range(STEPS):
            recalled = torch.randperm(old)[:RECALLED]
            batch = torch.cat([recalled, old + torch.randperm(len(new))])
            truth, split, end = labels[batch], len(recalled), len(recalled) + NEW_DISTILLED
            features = resumed(self.backbone, [each[:, batch] for each in begun])
            logits = self.sharpness * cosines(features, rows)
            learned = truster(likeness[base:])[:, 0].sigmoid()
            trust = torch.cat([torch.ones(base), learned])[truth]
            taught = (each[:end] for each in (logits, first[batch], previous[batch], trust))
            blended, votes = blend(gate, first[batch], logits.detach())
            loss = (
                cross_entropy(logits[split:], truth[split:])
                + 5 * cross_entropy(logits[:split], truth[:split])
                + 100 * distillation(*taught)
                + (1 - trust[truth >= base]).mean()
                + 5 * cross_entropy(blended, truth)
                + 50 * cross_entropy(votes, (truth >= base).long())
            )
            descend(optimizer, loss)
        self.rows, self.gate = rows.detach(), gate
        chosen = most_typical(self.on_engine(self.backbone, new), new_labels)
        self.stored = np.concatenate([self.stored, new[chosen.numpy()]])

    @torch.no_grad()
    def scores(self, asked: Examples) -> np.ndarray:
        first = self._first(asked.features)
        if self.gate is None:
            return first.numpy()
        tuned = self.sharpness * cosines(self.on_engine(self.backbone, asked.frames), self.rows)
        return blend(self.gate, first, tuned)[0].numpy()

    def kept(self) -> Kept:
        gate = self.gate.parameters() if self.gate else ()
        return [self.means, self.rows, self.stored, *self.tuned.parameters(), *gate]

    def _first(self, features: np.ndarray) -> Tensor:
        return self.sharpness * cosines(torch.from_numpy(features), torch.from_numpy(self.means))


METHOD = BiDist
