"""ALADE-SNN (Ni et al. 2025): an extractor for each increment, under one linear head.

1. On the new examples and herded exemplars: CE, distillation at temperature 2, and an auxiliary CE
   that makes the new features tell the new classes from "old". Old features may not reach new
   classes.
2. The head alone, afresh, with every class drawn equally often. In the second half an offset on
   the new classes' logits, in the loss only, follows their lead over the old classes' logits.
"""

from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from everspike.nn import Backbone
from everspike.training.base_stage import Examples
from everspike.training.method import Kept
from everspike.training.rehearsal import Alignment, distil, herd
from everspike.training.tuning import Tuning, descend

MEMORY = 2000
STEPS = 100
RECALLED = 40
RATE = 0.01
HEAD_EPOCHS = 30
HEAD_BATCH = 128
HEAD_RATE = 0.003
FEWEST_HEAD_STEPS = 8
"""In an epoch."""


def balanced_head(features: Tensor, labels: Tensor, old: int, rate: float = HEAD_RATE) -> Tensor:
    counts, alignment = labels.bincount(), Alignment()
    head = torch.zeros(len(counts), features.shape[1], requires_grad=True)
    optimizer, new = torch.optim.Adam([head], rate), torch.arange(len(counts)) >= old
    draws = max(len(labels), FEWEST_HEAD_STEPS * HEAD_BATCH)
    for epoch in range(1, HEAD_EPOCHS + 1):
        for rows in torch.multinomial(1 / counts[labels], draws, True).split(HEAD_BATCH):
            logits = features[rows] @ head.T + alignment.offset * new
            descend(optimizer, cross_entropy(logits, labels[rows]))
        if 2 * epoch >= HEAD_EPOCHS:
            own = (features * head.detach()[labels]).sum(1)
            alignment.follow(float(own[labels >= old].mean() - own[labels < old].mean()))
    return head.detach()


class Alade(Tuning):
    title = "ALADE-SNN"
    network = "warp"
    paces = 1, 0.1

    def reset(self) -> None:
        super().reset()
        self.added: list[Backbone] = []
        self.head, self.passes = self.base.objective.classifier.weight.detach(), 1
        self._asked: dict[Examples, list[Tensor]] = {}
        examples, labels = self.base.studied
        features = torch.from_numpy(examples.features).float()
        self._remember(examples.frames, features, torch.from_numpy(labels))

    def learn(self, classes: Mapping[str, Examples]) -> None:
        old = len(self.head)
        new, labels = self.stacked(classes, old)
        known = [torch.from_numpy(self.base.features(new)).float()]
        known += [self.on_engine(each, new) for each in self.added]
        frames, labels = np.concatenate([new, self.frames]), torch.cat([labels, self.labels])
        features = torch.cat([torch.cat(known, 1), self.features])
        self.backbone = deepcopy(self.backbone)
        self.extend(frames, features, labels, len(new))
        self.added.append(self.backbone.eval())
        self.passes += 1
        features = torch.cat([features, self.on_engine(self.backbone, frames)], 1)
        self._remember(frames, features, labels)
        self.head = balanced_head(self.features, self.labels, old, self.pace * HEAD_RATE)

    def extend(self, frames: np.ndarray, known: Tensor, labels: Tensor, new: int) -> Tensor:
        """Train the newest extractor, and return the head that it was trained with. The first
        `new` samples are the increment's, and `known` holds the older extractors' features."""
        (old, width), size = self.head.shape, self.backbone.linear.out_features
        ways = int(labels.max()) + 1 - old
        head, auxiliary = pad(self.head, (0, size, 0, ways)), nn.Linear(size, 1 + ways)
        trained = (
            *self.backbone.train().parameters(),
            head.requires_grad_(),
            *auxiliary.parameters(),
        )
        optimizer = torch.optim.SGD(trained, self.pace * RATE, momentum=0.9, weight_decay=5e-4)
        for _ in range(STEPS):
            rows = torch.cat(
                [torch.arange(new), new + torch.randperm(len(labels) - new)[:RECALLED]]
            )
            own = self.backbone(self.activity(frames[rows.numpy()])).mean(0)
            logits = torch.cat([known[rows], own], 1) @ head.T
            loss = (
                cross_entropy(logits, labels[rows])
                + distil(logits[:, :old], known[rows] @ self.head.T, temperature=2)
                + cross_entropy(auxiliary(own), (labels[rows] - old + 1).clamp(min=0))
            )
            descend(optimizer, loss)
            head.data[old:, :width] = 0
        return head.detach()

    def scores(self, asked: Examples) -> np.ndarray:
        parts = self._asked.setdefault(asked, [torch.from_numpy(asked.features).float()])
        parts += [self.on_engine(each, asked.frames) for each in self.added[len(parts) - 1 :]]
        return (torch.cat(parts, 1) @ self.head.T).numpy()

    def kept(self) -> Kept:
        return [self.head, self.frames, *nn.ModuleList(self.added).parameters()]

    def _remember(self, frames: np.ndarray, features: Tensor, labels: Tensor) -> None:
        members = [torch.where(labels == label)[0] for label in labels.unique()]
        share = max(MEMORY // len(members), 1)
        rows = torch.cat([each[herd(features[each], share)] for each in members])
        self.frames, self.features, self.labels = frames[rows.numpy()], features[rows], labels[rows]


METHOD = Alade
