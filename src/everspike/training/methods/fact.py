"""FACT (Zhou et al. 2022): keep room for future classes with virtual rows and mixed samples."""

import math
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.fewshot import normalise
from everspike.nn import Backbone
from everspike.training.base_stage import Examples
from everspike.training.method import Kept, OwnHead, softmax
from everspike.training.objective import LOGIT_SCALE, Objective, cosines

WEIGHT = 0.001
VIRTUAL_SHARE = 2 / 3
"""Virtual rows for each base class: one for each class to come in the standard protocols."""
CLASSES_A_ROW = 3
VIRTUAL_VOTE = 0.1
MASKED = -1e9


def without(logits: Tensor, entries: Tensor) -> Tensor:
    return logits.scatter(1, entries[:, None], MASKED)


def reservation(logits: Tensor, labels: Tensor, open_to: Tensor) -> Tensor:
    """Without its own class, a sample should be nearest to a virtual row that is open to it."""
    base = len(open_to)
    virtual = logits[:, base:].masked_fill(~open_to[labels], MASKED).argmax(1) + base
    return functional.cross_entropy(without(logits, labels), virtual)


def forecast(logits: Tensor, base: int) -> Tensor:
    """For each mixed sample: it should be a virtual class, and failing that a base class."""
    virtual, real = logits[:, base:].argmax(1) + base, logits[:, :base].argmax(1)
    first = functional.cross_entropy(logits, virtual, reduction="none")
    return first + functional.cross_entropy(without(logits, virtual), real, reduction="none")


class Forecasting(Objective):
    open_to: Tensor

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__(backbone, classes)
        count = math.ceil(classes * VIRTUAL_SHARE)
        virtual = torch.empty(count, backbone.linear.out_features)
        self.virtual = nn.Parameter(nn.init.orthogonal_(virtual))
        self.register_buffer("open_to", torch.rand(classes, count).argsort(0) < CLASSES_A_ROW)

    def logits(self, spikes: list[Tensor]) -> Tensor:
        rows = torch.cat([self.classifier.weight, self.virtual])
        return self.scale * cosines(self.features(spikes).mean(0), rows)

    def loss(self, spikes: list[Tensor], labels: Tensor) -> Tensor:
        base, logits = len(self.open_to), self.logits(spikes)
        share = math.sin(math.pi / 2 * float(torch.rand(()))) ** 2  # Beta(1/2, 1/2)
        halfway = [part.roll(1, 1).lerp(part, share) for part in spikes[: len(spikes) // 2]]
        # Mixed samples must not move the statistics that batch norm keeps for real ones.
        kept = [buffer.clone() for buffer in self.backbone.buffers()]
        mixed = self.logits(self.backbone.spikes(spikes[0], halfway))
        for buffer, values in zip(self.backbone.buffers(), kept, strict=True):
            buffer.data.copy_(values)
        different = labels != labels.roll(1)
        mixing = (forecast(mixed, base) * different).sum() / different.sum().clamp(min=1)
        extra = reservation(logits, labels, self.open_to) + mixing
        return functional.cross_entropy(logits[:, :base], labels) + WEIGHT * extra


class Fact(OwnHead):
    title = "FACT"
    objective = Forecasting
    portable = False

    def kept(self) -> Kept:
        return [self.means, cast(Forecasting, self.base.objective).virtual]

    def scores(self, asked: Examples) -> np.ndarray:
        virtual = normalise(cast(Forecasting, self.base.objective).virtual.detach().numpy())
        indirect = normalise(asked.features) @ virtual.T @ (virtual @ normalise(self.means).T)
        direct = LOGIT_SCALE * super().scores(asked)
        return VIRTUAL_VOTE * softmax(indirect) + (1 - VIRTUAL_VOTE) * softmax(direct)


METHOD = Fact
