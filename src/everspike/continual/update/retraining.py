"""From a model file to a trainable twin of it, and on through a continual-learning method.

The twin starts with the model's own scores: its linear layer is the model's readout, and its head
holds the prototypes. So whatever a method preserves is what the device does today.
"""

from collections.abc import Sequence
from dataclasses import fields
from math import prod
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.continual.context import Context
from everspike.continual.hooks import Method
from everspike.continual.learner import Learner
from everspike.continual.methods import name_of, parse
from everspike.continual.net import augmenter
from everspike.continual.task import Task
from everspike.continual.update.stock import Stock
from everspike.errors import InputError, ModelError
from everspike.inputs import Encoder
from everspike.model import Model
from everspike.model.state import State
from everspike.network import Network
from everspike.nn import Backbone, fused
from everspike.progress import log
from everspike.training import Recipe, lowering
from everspike.training.feed import as_activity
from everspike.training.kinds import KINDS

WITH_ALL, OTHERWISE = "der++", "replay+lwf"
"""The defaults: with samples of every old class, and otherwise."""
EPOCHS = 2
OFFERED: dict[str, dict[str, float]] = {
    "finetune": {},
    "ewc": {"strength": 100, "samples": 200},
    "mas": {"strength": 0.01, "samples": 200},
    "lwf": {},
    "features": {"strength": 0.4},
    "replay": {},
    "der++": {},
}
"""The methods, with the settings that suit a backbone's features."""
WITHHELD = {
    "progressive": "it needs each sample's task, which a device does not know",
    "alade": "the engine does not run extractors side by side",
    "expanse": "a widened network is no backbone that could be updated again",
    "joint": "it needs all the old data; with that, use train --from",
    **dict.fromkeys(
        ("online-ewc", "si", "icarl", "generative", "la-maml"),
        "it needs state from earlier training, which a model file does not hold",
    ),
}
BATCH_SIZE = 32
RATE = 0.02
"""Adam's step, as a share of the size of each tensor's values."""
LENGTH = 4.0
"""Of a feature and of a prototype. So a logit is 16 times a cosine, as in training."""
STATISTICS_SAMPLES = 256


def choose(text: str) -> list[Method]:
    methods = parse(text, OFFERED)
    for name in map(name_of, methods):
        if name not in OFFERED:
            raise InputError(
                f"update cannot use {name}: {WITHHELD[name]}. Choose from {', '.join(OFFERED)}"
            )
    return methods


def default(stock: Stock) -> str:
    return WITH_ALL if stock.old and not stock.unseen() else OTHERWISE


def recipe_of(state: State, path: str | PathLike[str]) -> Recipe:
    """The settings that say which backbone a model's network came from."""
    saved = state.training.get("recipe")
    if not isinstance(saved, dict) or "backbone" not in saved:
        cause = "was converted from a pretrained network" if "origin" in state.training else None
        raise ModelError(
            f"{path}: {cause or 'does not say how it was trained'}, so there is no backbone to "
            "retrain; add classes with learn, or train again on all the data"
        )
    names = {"backbone", "neuron", "steps", "gradient", "encoder", "seed", "mirror"}
    try:
        given = {each.name: saved[each.name] for each in fields(Recipe) if each.name in names}
        return Recipe(state.method, **given).settled(state.format.kind)
    except (InputError, KeyError, TypeError) as error:
        raise ModelError(f"{path}: its training record cannot be followed: {error}") from None


class _Body(nn.Module):
    def __init__(self, backbone: Backbone, encoder: Encoder) -> None:
        super().__init__()
        self.backbone, self.encoder = backbone, encoder

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.backbone(as_activity(inputs * 255, self.encoder)).mean(0)
        return LENGTH * functional.normalize(features)


class _Imprint(Method):
    """Start each new class at its mean feature, to spare the network a random head's gradients."""

    def __init__(self, known: int) -> None:
        self.known = known

    @torch.no_grad()
    def begin(self, context: Context, task: Task) -> None:
        if outputs := [output for output in context.tasks[-1] if output >= self.known]:
            rows = [torch.nonzero(task.labels == output)[:50, 0] for output in outputs]
            _aim(context, torch.stack([context.features(task.inputs[r]).mean(0) for r in rows]))


@torch.no_grad()
def _aim(context: Context, means: Tensor) -> None:
    layer = context.net.head.layers[-1]
    layer.weight.copy_(LENGTH * functional.normalize(means))
    layer.bias.zero_()


@torch.no_grad()
def twin(network: Network, recipe: Recipe, activity: Tensor) -> Backbone:
    """A backbone with the network's features. Batch norm takes its statistics from `activity`."""
    backbone = Backbone(recipe.backbone, network.input.shape[1:], *recipe.dynamics())
    lowering.restore(backbone, network, activity)
    for block in backbone.blocks:
        # Folding left the filters with very different sizes, which would learn at different paces.
        sizes = block.weight.flatten(1).norm(dim=1).clamp(min=1e-6)
        scale, shift = block.affine()
        block.weight.div_(sizes[:, None, None, None])
        block.mean /= sizes
        block.variance /= sizes**2
        block.gain.mul_(scale * sizes / block.affine()[0])
        block.offset.add_(shift - block.affine()[1])
    readout = network.readout
    weight = readout.weight * readout.scale * prod(readout.pool) * network.steps
    backbone.linear = nn.Linear(*weight.shape)
    backbone.linear.load_state_dict(
        {"weight": torch.from_numpy(weight.T), "bias": torch.tensor(readout.bias)}
    )
    return backbone


def _relative_adam(groups: list[dict[str, Any]], lr: float) -> torch.optim.Optimizer:
    weights = [weight for group in groups for weight in group["params"]]
    sizes = [float(weight.detach().square().mean().sqrt()) for weight in weights]
    each = [{"params": [w], "lr": lr * size} for w, size in zip(weights, sizes, strict=True)]
    return torch.optim.Adam(each, fused=True)


def retrain(
    model: Model, recipe: Recipe, stock: Stock, methods: Sequence[Method], epochs: int, seed: int
) -> Backbone:
    state, storing = model.state, [m for m in methods if hasattr(m, "reservoir")]
    if state.classes and not stock.old and len(storing) == len(methods):
        raise InputError(
            f"{name_of(methods[0])} needs old samples, and the model keeps none: give some of each "
            "class with --old, or leave out --method"
        )
    log.info(
        f"Updating on {len(stock.new):,} new samples and {len(stock.old):,} old ones, "
        f"with {len(stock.new_held) + len(stock.old_held):,} held out."
    )
    fused.keep_freed_memory()
    # Like the batches to come, so that batch norm changes nothing at the first step.
    parts = [stock.new, *[stock.old] * bool(storing and stock.old)]
    random = np.random.default_rng(seed)
    mixed = Task.join(
        [p[random.integers(len(p), size=STATISTICS_SAMPLES // len(parts))] for p in parts]
    )
    with stock.samples(mixed) as samples:
        mirror = bool(state.training.get("mirrored"))
        changed = augmenter(
            KINDS[state.format.kind].augmentation(state.format, samples, mirror, False)
        )
    activity = as_activity(255 * changed(mixed.inputs / 255, random), state.encoder)
    torch.manual_seed(seed)
    backbone = twin(model.engine.network, recipe, activity)
    learner = Learner(
        _Body(backbone, state.encoder),
        [*methods, _Imprint(len(state.classes))],
        epochs=epochs,
        batch_size=BATCH_SIZE,
        rate=RATE,
        seed=seed,
        optimizer=_relative_adam,
        augment=changed,
    )
    if state.classes:
        learner.open([*range(len(state.classes))], state.format.shape)
        _aim(learner.context, torch.from_numpy(model.class_weights))
    for method in methods if state.classes else storing:
        # Importance needs no labels, so without old samples the new ones stand in.
        method.inherit(learner.context, stock.old if stock.old or method in storing else stock.new)
    learner.learn(stock.new)
    return backbone.eval()
