"""SAVC (Song et al. 2023): half-turned samples are classes of their own, and are contrasted with
a queue of keys from a slowly following copy of the network.

    l(q) = mean over positives p of log(1 + exp(-s_p) sum over negatives k of exp(s_k))
    L = CE + 0.2 l(sample) + 0.8 l(small crop),  with s_k = q . k / 0.07
"""

from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.nn import Backbone
from everspike.training.augment import turn_each
from everspike.training.base_stage import Examples
from everspike.training.method import Kept, OwnHead
from everspike.training.methods.s3c import agreement
from everspike.training.objective import Objective, cosines

TURNS = 0, 2
KEY_SIZE = 32
QUEUE = 8192
MOMENTUM = 0.995
TEMPERATURE = 0.07
WHOLE_WEIGHT, CROP_WEIGHT = 0.2, 0.8
CROP_AREAS = 0.2, 0.7


def contrast(similarity: Tensor, positive: Tensor) -> Tensor:
    """For (query, key). Positives do not compete with each other."""
    rivals = similarity.masked_fill(positive, -1e9).logsumexp(1, keepdim=True)
    return ((functional.softplus(rivals - similarity) * positive).sum(1) / positive.sum(1)).mean()


def cropped(activity: Tensor) -> Tensor:
    """A random part of each sample, enlarged to its size."""
    frames, count, _, _, channels = activity.shape
    side = torch.empty(count, 1, 1).uniform_(*CROP_AREAS).sqrt()
    maps = torch.cat([side * torch.eye(2), (1 - side) * (2 * torch.rand(count, 2, 1) - 1)], 2)
    images = activity.permute(1, 0, 4, 2, 3).flatten(1, 2)
    grid = functional.affine_grid(maps.to(images), list(images.shape), align_corners=False)
    parts = functional.grid_sample(images, grid.to(images), "bilinear", "border", False)
    return parts.unflatten(1, (frames, channels)).permute(1, 0, 3, 4, 2)


class VirtualContrast(Objective):
    views = 4
    """A query and a key for each turn."""
    queue: Tensor
    queued: Tensor

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__(backbone, classes)
        size = self.classifier.in_features
        self.turned = nn.Linear(size, classes, bias=False)
        self.projector = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, KEY_SIZE))
        self.follower = deepcopy(nn.ModuleList([backbone, self.projector])).requires_grad_(False)
        self.register_buffer("queue", functional.normalize(torch.randn(QUEUE, KEY_SIZE)))
        self.register_buffer("queued", torch.full((QUEUE,), -1))

    def forward(self, activity: Tensor, labels: Tensor) -> Tensor:
        count = len(labels) // 2
        halves = torch.arange(count, device=labels.device) % 2
        asking, keying = (turn_each(activity[:, n::2][:, :count], 2 * halves) for n in (0, 1))
        labels = labels[::2][:count] + halves * self.classifier.out_features
        keys = torch.cat([self._keys(keying), self.queue])
        own = torch.eye(count, dtype=torch.bool, device=labels.device)
        positive = torch.cat([own, labels[:, None] == self.queued], 1)
        # Of this batch's keys, a query meets only its own.
        absent = functional.pad(~own, (0, QUEUE))
        self.queue, self.queued = keys[:QUEUE], torch.cat([labels, self.queued])[:QUEUE]

        spikes = self.backbone.spikes(torch.cat([asking, cropped(asking)], 1))
        features = self.features(spikes).mean(0)
        whole, crop = (
            contrast((cosines(queries, keys) / TEMPERATURE).masked_fill(absent, -1e9), positive)
            for queries in self.projector(features).split(count)
        )
        rows = torch.cat([self.classifier.weight, self.turned.weight])
        entropy = functional.cross_entropy(self.scale * cosines(features[:count], rows), labels)
        return self.penalised(entropy + WHOLE_WEIGHT * whole + CROP_WEIGHT * crop, spikes)

    @torch.no_grad()
    def _keys(self, activity: Tensor) -> Tensor:
        leading = *self.backbone.parameters(), *self.projector.parameters()
        for following, leader in zip(self.follower.parameters(), leading, strict=True):
            following.lerp_(leader, 1 - MOMENTUM)
        backbone, projector = self.follower
        return functional.normalize(projector(backbone(activity).mean(0)).float())


class Savc(OwnHead):
    title = "SAVC"
    objective = VirtualContrast
    passes = len(TURNS)

    def reset(self) -> None:
        super().reset()
        examples, labels = self.base.studied
        features = examples.turned(TURNS)
        self.rows: list[np.ndarray] = [
            features[labels == label].mean(0) for label in np.unique(labels)
        ]

    def learn(self, classes: Mapping[str, Examples]) -> None:
        self.rows += [examples.turned(TURNS).mean(0) for examples in classes.values()]

    def scores(self, asked: Examples) -> np.ndarray:
        return agreement(asked.turned(TURNS), np.stack(self.rows))

    def kept(self) -> Kept:
        return self.rows


METHOD = Savc
