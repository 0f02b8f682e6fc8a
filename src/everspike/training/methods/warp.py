"""WaRP (Kim et al. 2023): tune only the directions in weight space that old classes hardly use.

    V = eigenvectors of sum a a^T over a convolution's input patches a;  W = C V^T

The tenth of all entries of C with the largest sum over batches of |dL/dC| is frozen, after base
training and again after each increment.
"""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from everspike.nn import Backbone, SpikingBlock
from everspike.nn.backbones import blocks_in
from everspike.training.base_stage import Examples
from everspike.training.method import Kept
from everspike.training.objective import LOGIT_SCALE, Objective, cosines
from everspike.training.tuning import Tuning, class_means, resumed

FROZEN_SHARE = 0.1
BASIS_SAMPLES = 2560
BATCH = 60
STEPS = 30
RATE = 0.01


class DotProducts(Objective):
    def loss(self, spikes: list[Tensor], labels: Tensor) -> Tensor:
        logits = self.classifier(self.features(spikes).mean(0))
        return functional.cross_entropy(logits.float(), labels)


class Basis(nn.Module):
    """A weight in terms of its coefficients C."""

    vectors: Tensor

    def __init__(self, moment: Tensor, shape: torch.Size) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("vectors", torch.linalg.eigh(moment.double()).eigenvectors.float())

    def forward(self, coefficients: Tensor) -> Tensor:
        return (coefficients @ self.vectors.T).view(self.shape)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight.flatten(1) @ self.vectors


@torch.no_grad()
def rotate(backbone: Backbone, blocks: list[SpikingBlock], batches: Iterable[Tensor]) -> None:
    """Rewrite these blocks' weights in the basis of their inputs, at every step."""
    moments: dict[nn.Module, Any] = dict.fromkeys(blocks, 0)

    def observe(block: Any, given: tuple[Tensor]) -> None:
        images = given[0].flatten(0, 1).permute(0, 3, 1, 2)
        patches = functional.unfold(images, block.weight.shape[2], 1, block.padding, block.stride)
        rows = patches.mT.flatten(0, 1)
        moments[block] += rows.T @ rows

    with ExitStack() as stack:
        for block in blocks:
            stack.enter_context(block.register_forward_pre_hook(observe))
        for activity in batches:
            backbone(activity)
    for block in blocks:
        basis = Basis(moments[block], block.weight.shape)
        parametrize.register_parametrization(block, "weight", basis)


def coefficients(backbone: Backbone) -> list[Tensor]:
    return [each for name, each in backbone.named_parameters() if name.endswith("original")]


def important(losses: Iterable[Tensor], tuned: list[Tensor]) -> list[Tensor]:
    """Masks of the entries with the largest gradients, under one threshold for all layers."""
    scores = [torch.zeros_like(each) for each in tuned]
    for loss in losses:
        for score, gradient in zip(scores, torch.autograd.grad(loss, tuned), strict=True):
            score += gradient.abs()
    every = torch.cat([score.flatten() for score in scores])
    threshold = every.kthvalue(round((1 - FROZEN_SHARE) * len(every))).values
    return [score > threshold for score in scores]


class Warp(Tuning):
    title = "WaRP"
    objective = DotProducts
    paces = 1, 0.1, 0.01

    @cached_property
    def _start(self) -> tuple[Backbone, list[Tensor]]:
        examples, labels = self.base.studied
        order = np.random.default_rng(self.settings["seed"]).permutation(len(labels))
        batches = np.array_split(order, -(-len(order) // BATCH))
        seen = (self.activity(examples.frames[rows]) for rows in batches[: BASIS_SAMPLES // BATCH])
        self.backbone.requires_grad_(False)
        rotate(self.backbone, blocks_in(self.backbone.layers[self.fixed :]), seen)
        tuned = [each.requires_grad_() for each in coefficients(self.backbone)]
        losses = (
            self._loss(self._begun(examples.frames[rows]), torch.from_numpy(labels[rows]))
            for rows in batches
        )
        return self.backbone, important(losses, tuned)

    def reset(self) -> None:
        super().reset()
        self.fixed = len(self.backbone.layers) // 2
        self.rows = torch.from_numpy(self.means).float()
        self.backbone, self.frozen = deepcopy(self._start)

    def learn(self, classes: Mapping[str, Examples]) -> None:
        frames, labels = self.stacked(classes, len(self.rows))
        added = class_means(self.on_engine(self.backbone, frames), labels)
        self.rows = torch.cat([self.rows, added])
        begun, tuned = self._begun(frames), coefficients(self.backbone)
        optimizer = torch.optim.SGD(tuned, self.pace * RATE, momentum=0.9)
        for _ in range(STEPS):
            gradients = torch.autograd.grad(self._loss(begun, labels), tuned)
            for each, gradient, frozen in zip(tuned, gradients, self.frozen, strict=True):
                each.grad = gradient.masked_fill(frozen, 0)
            optimizer.step()
        losses = (
            self._loss([each[:, [row]] for each in begun], labels[[row]])
            for row in range(len(labels))
        )
        self.frozen = [*map(torch.logical_or, self.frozen, important(losses, tuned))]

    def scores(self, asked: Examples) -> np.ndarray:
        return cosines(self.on_engine(self.backbone, asked.frames), self.rows).numpy()

    def kept(self) -> Kept:
        bases = [each.vectors for each in self.backbone.modules() if isinstance(each, Basis)]
        return [self.rows, *bases, *self.frozen]

    @torch.no_grad()
    def _begun(self, frames: np.ndarray) -> list[Tensor]:
        return self.backbone.spikes(self.activity(frames))[: self.fixed]

    def _loss(self, begun: list[Tensor], labels: Tensor) -> Tensor:
        logits = LOGIT_SCALE * cosines(resumed(self.backbone, begun), self.rows)
        return functional.cross_entropy(logits, labels)


METHOD = Warp
