"""CLOSER (Oh et al. 2024): spread a class's features, and draw different classes together."""

import torch
from torch import Tensor
from torch.nn import functional

from everspike.training.method import FewShotMethod
from everspike.training.objective import Objective, cosines

SHARPNESS = 32
CONTRAST_WEIGHT = 0.1
CLOSENESS_WEIGHT = 1.0


def contrast(similarity: Tensor) -> Tensor:
    """Each sample has to pick out its other view, which stands beside it. No label is used."""
    rows = torch.arange(len(similarity) // 2 * 2, device=similarity.device)
    others = similarity.diagonal_scatter(similarity.new_full([len(similarity)], -torch.inf))
    return functional.cross_entropy(SHARPNESS * others[: len(rows)], rows ^ 1)


def closeness(similarity: Tensor, labels: Tensor) -> Tensor:
    """The mean cosine between samples of different classes."""
    different = labels[:, None] != labels
    return (similarity * different).sum() / different.sum().clamp(min=1)


class Contrastive(Objective):
    views = 2

    def loss(self, spikes: list[Tensor], labels: Tensor) -> Tensor:
        features = self.features(spikes).mean(0)
        logits = SHARPNESS * cosines(features, self.classifier.weight)
        with torch.autocast(features.device.type, enabled=False):
            similarity = cosines(features, features)
        return (
            functional.cross_entropy(logits, labels)
            + CONTRAST_WEIGHT * contrast(similarity)
            - CLOSENESS_WEIGHT * closeness(similarity, labels)
        )


class Closer(FewShotMethod):
    title = "CLOSER"
    objective = Contrastive


METHOD = Closer
