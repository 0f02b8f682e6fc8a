"""S3C (Kalla and Biswas 2022): a stochastic classifier with a row for each class and turn.

w = m + softplus(s - 4) * noise;  an increment: L = CE(turned examples) + 5 CE(stored means)
"""

from collections.abc import Mapping
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.fewshot import normalise
from everspike.nn import Backbone
from everspike.training.augment import turn_each
from everspike.training.base_stage import Examples
from everspike.training.method import Kept, OwnHead
from everspike.training.objective import LOGIT_SCALE, Objective, cosines
from everspike.training.tuning import descend

TURNS = 0, 1, 2, 3
STEPS = 100
RATE = 0.01
STORED_WEIGHT = 5


def drawn(rows: Tensor, spreads: Tensor) -> Tensor:
    """From (class, turn, feature), with the row of class y and turn r at 4 y + r."""
    return (rows + functional.softplus(spreads - 4) * torch.randn_like(rows)).flatten(0, 1)


def agreement(features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each turn's cosine to each class's row for that turn, as a mean over the turns."""
    flat = (normalise(each).reshape(len(each), -1) for each in (features, rows))
    return next(flat) @ next(flat).T / rows.shape[1]


class Stochastic(Objective):
    views = len(TURNS)

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__(backbone, classes)
        nn.init.normal_(self.classifier.weight, std=0.01)
        self.turned = nn.Parameter(0.01 * torch.randn(classes, 3, self.classifier.in_features))
        self.spreads = nn.Parameter(torch.zeros(classes, 4, self.classifier.in_features))

    @property
    def rows(self) -> Tensor:
        return torch.cat([self.classifier.weight[:, None], self.turned], 1)

    def forward(self, activity: Tensor, labels: Tensor) -> Tensor:
        quarters = torch.arange(len(labels), device=labels.device) % 4
        return super().forward(turn_each(activity, quarters), 4 * labels + quarters)

    def loss(self, spikes: list[Tensor], labels: Tensor) -> Tensor:
        logits = cosines(self.features(spikes).mean(0), drawn(self.rows, self.spreads))
        return functional.cross_entropy(self.scale * logits, labels)


class S3c(OwnHead):
    title = "S3C"
    objective = Stochastic
    portable = False
    paces = 1, 10, 100, 1000
    passes = len(TURNS)

    def reset(self) -> None:
        super().reset()
        torch.manual_seed(self.settings["seed"])
        trained = cast(Stochastic, self.base.objective)
        self.rows, self.spreads = trained.rows.detach(), trained.spreads.detach()

    def learn(self, classes: Mapping[str, Examples]) -> None:
        stored, old = torch.from_numpy(self.means).float(), len(self.means)
        new = [torch.from_numpy(each.turned(TURNS)).float() for each in classes.values()]
        added = torch.stack([each.mean(0) for each in new])
        rows = torch.cat([self.rows, added]).requires_grad_()
        spreads = torch.cat([self.spreads, 0 * added]).requires_grad_()
        owners = old + torch.repeat_interleave(torch.tensor([*map(len, new)]))
        labels = (4 * owners[:, None] + torch.tensor(TURNS)).flatten()
        features = torch.cat(new).flatten(0, 1)
        optimizer = torch.optim.SGD([rows, spreads], self.pace * RATE, momentum=0.9, dampening=0.9)
        for _ in range(STEPS):
            weights = drawn(rows, spreads)
            fresh, kept = (
                functional.cross_entropy(LOGIT_SCALE * cosines(given, weights), truth)
                for given, truth in ((features, labels), (stored, 4 * torch.arange(old)))
            )
            descend(optimizer, fresh + STORED_WEIGHT * kept)
        self.rows, self.spreads = rows.detach(), spreads.detach()
        super().learn(classes)

    def scores(self, asked: Examples) -> np.ndarray:
        return agreement(asked.turned(TURNS), self.rows.numpy())

    def kept(self) -> Kept:
        return [self.means, self.rows, self.spreads]


METHOD = S3c
