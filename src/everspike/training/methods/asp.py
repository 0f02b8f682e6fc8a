"""ASP (Liu et al. 2024): each attention layer of a frozen transformer reads six more tokens.

Three are learned. Three come from the feature of a pass without prompts:

    p = m + softplus(v - 5) * noise;  tokens = 0.8 p_mean + 0.2 p
    L = CE + 0.1 (1 - cos(f, anchor_y)) + 0.001 KL(N(m, softplus(v - 5)^2) || N(0, I))

An increment moves p_mean a hundredth of the way to the new examples' mean m. The engine has no
prompts, so the second pass runs in PyTorch.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from copy import deepcopy
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence
from torch.nn import functional

from everspike.nn.transformer import Attention, Projection
from everspike.training.base_stage import Examples
from everspike.training.method import Kept
from everspike.training.objective import LOGIT_SCALE, cosines
from everspike.training.tuning import Tuning, class_means, descend, most_typical, resumed

TOKENS = 3
INSIDE = 256
EPOCHS = 5
BATCH = 48
RATE = 0.01
USUAL_SHARE = 0.8
DRIFT = 0.01
ANCHOR_WEIGHT, BOTTLENECK_WEIGHT = 0.1, 0.001


class Prompts(nn.Module):
    usual: Tensor
    """p_mean."""

    def __init__(self, features: int, layers: int, width: int) -> None:
        super().__init__()
        self.learned = nn.Parameter(torch.zeros(layers, width))
        self.mean, self.spread = (
            nn.Sequential(nn.Linear(features + width, INSIDE), nn.Linear(INSIDE, TOKENS * width))
            for _ in range(2)
        )
        self.register_buffer("usual", torch.zeros(layers, TOKENS, width))

    def distribution(self, features: Tensor) -> Normal:
        """Of p, as (sample, layer, token, channel)."""
        learned = self.learned.expand(len(features), -1, -1)
        given = torch.cat([features[:, None].expand(-1, learned.shape[1], -1), learned], 2)
        mean, spread = (each(given).unflatten(2, (TOKENS, -1)) for each in (self.mean, self.spread))
        return Normal(mean, functional.softplus(spread - 5), validate_args=False)

    def forward(self, features: Tensor) -> Tensor:
        own = self.distribution(features)
        mixed = (own.rsample() if self.training else own.mean).lerp(self.usual, USUAL_SHARE)
        return torch.cat([self.learned[:, None].expand_as(mixed), mixed], 2)


class Asp(Tuning):
    title = "ASP"
    network = "means"
    only_backbone = "spikingformer"
    passes = 2

    @cached_property
    def _start(self) -> tuple[Prompts, Tensor]:
        """The prompts after training on the base classes, and those classes' means under them."""
        examples, numbers = self.base.studied
        plain, labels = torch.from_numpy(examples.features).float(), torch.from_numpy(numbers)
        width = len(self.backbone.blocks[-1].weight)
        self.prompts = prompts = Prompts(plain.shape[1], len(self.attentions), width)
        rows = functional.normalize(class_means(plain, labels)).requires_grad_()
        optimizer = torch.optim.SGD([*prompts.parameters(), rows], RATE, momentum=0.9)
        for epoch in range(EPOCHS + 1):
            prompts.eval().usual.copy_(prompts.distribution(plain).mean.mean(0).detach())
            features = self.features(examples)
            if epoch == EPOCHS:
                break
            anchors = features[most_typical(features, labels)]
            prompts.train()
            for batch in torch.randperm(len(labels)).split(BATCH):
                truth, own = (
                    labels[batch],
                    self.prompted(self.stem(examples)[:, batch], plain[batch]),
                )
                nearness = functional.cosine_similarity(own, anchors[truth]).mean()
                divergence = kl_divergence(prompts.distribution(plain[batch]), Normal(0, 1))
                loss = functional.cross_entropy(LOGIT_SCALE * cosines(own, rows), truth)
                extra = ANCHOR_WEIGHT * (1 - nearness) + BOTTLENECK_WEIGHT * divergence.mean()
                descend(optimizer, loss + extra)
        return prompts, class_means(features, labels)

    def reset(self) -> None:
        super().reset()
        layers = self.backbone.requires_grad_(False).layers
        self.attentions = [layer for layer in layers if isinstance(layer, Attention)]
        self.fixed = 1 + [*map(type, layers)].index(Projection)
        self.prompts, self.rows = deepcopy(self._start)

    @torch.no_grad()
    def stem(self, examples: Examples) -> Tensor:
        """The tokens that enter the first encoder. No prompt changes them."""
        if examples not in self._stems:
            layers = self.backbone.layers[: self.fixed]
            parts = np.array_split(examples.frames, -(-len(examples.frames) // BATCH))
            tokens = (nn.Sequential(*layers)(self.activity(part)) for part in parts)
            self._stems[examples] = torch.cat([*tokens], 1)
        return self._stems[examples]

    @cached_property
    def _stems(self) -> WeakKeyDictionary[Examples, Tensor]:
        return WeakKeyDictionary()

    def prompted(self, stem: Tensor, plain: Tensor) -> Tensor:
        def given(tokens: Tensor, _: nn.Module, spikes: tuple[Tensor]) -> tuple[Tensor, Tensor]:
            return *spikes, tokens

        with ExitStack() as stack:
            for layer, tokens in zip(self.attentions, self.prompts(plain).unbind(1), strict=True):
                stack.enter_context(layer.register_forward_pre_hook(partial(given, tokens)))
            return resumed(self.backbone, [stem] * self.fixed)

    @torch.no_grad()
    def features(self, examples: Examples) -> Tensor:
        plain = torch.from_numpy(examples.features).float()
        stems = self.stem(examples).split(BATCH, 1)
        return torch.cat([*map(self.prompted, stems, plain.split(BATCH))])

    @torch.no_grad()
    def learn(self, classes: Mapping[str, Examples]) -> None:
        plain = np.concatenate([examples.features for examples in classes.values()])
        own = self.prompts.distribution(torch.from_numpy(plain).float()).mean
        self.prompts.usual.lerp_(own.mean(0), DRIFT)
        added = [self.features(examples).mean(0) for examples in classes.values()]
        self.rows = torch.cat([self.rows, torch.stack(added)])

    def scores(self, asked: Examples) -> np.ndarray:
        return cosines(self.features(asked), self.rows).numpy()

    def kept(self) -> Kept:
        return [self.rows, *self.prompts.state_dict().values()]


METHOD = Asp
