"""Train a model's network on new data, under methods that protect what it knows."""

from collections.abc import Sequence
from dataclasses import replace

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
from everspike.errors import InputError
from everspike.graph import Network
from everspike.modelfile.state import State
from everspike.nn import fused
from everspike.nn.graph_module import GraphModule
from everspike.progress import log
from everspike.training import kinds
from everspike.training.feed import as_activity
from everspike.training.rounding import for_first_layer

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
"""The methods, with the settings that suit a trained network."""
WITHHELD = {
    "progressive": "it needs each sample's task, which a device does not know",
    "alade": "the engine does not run extractors side by side",
    "expanse": "it widens the network",
    "joint": "it needs all the old data; with that, use train --from",
    **dict.fromkeys(
        ("online-ewc", "si", "icarl", "generative", "la-maml"),
        "it needs state from earlier training, which a model file does not hold",
    ),
}
BATCH_SIZE = 32
RATE = 0.002
"""Adam's step, as a share of a channel's gain and of the spread of its currents."""
WEIGHT_PACE = 2.5
"""A weight's step, as a share of its filter's typical weight, is this times the rate."""
LENGTH = 4.0
"""Of a feature and of a prototype. So a logit is 16 times a cosine, as in training."""
STATISTICS_SAMPLES = 64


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


class Body(nn.Module):
    """From samples, 0 to 1, to the directions that the bank would score."""

    ratio: Tensor
    offset: Tensor
    axes: Tensor
    damping: Tensor

    def __init__(self, state: State) -> None:
        super().__init__()
        network, readout, head = state.running, state.network.readout, state.bank.head
        shift = 0 if state.adaptation is None else state.adaptation.shift
        bias = (readout.bias + shift * readout.scale).astype(np.float32)
        self.graph = GraphModule(replace(network, readout=replace(readout, bias=bias)), WEIGHT_PACE)
        self.encoder = state.encoder
        # The head reads integers, where the graph gives real features.
        ratio = head.scale / readout.scale
        arrays = ratio, head.bias - ratio * readout.bias, head.axes, head.damping
        for name, values in zip(("ratio", "offset", "axes", "damping"), arrays, strict=True):
            self.register_buffer(name, torch.tensor(values).float(), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.graph(as_activity(inputs * 255, self.encoder) * self.encoder.peak)
        mapped = features * self.ratio + self.offset
        return LENGTH * functional.normalize(
            mapped - (mapped @ self.axes.T * self.damping) @ self.axes
        )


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


def retrain(
    state: State,
    stock: Stock,
    methods: Sequence[Method],
    epochs: int,
    seed: int,
    device: torch.device,
) -> Network:
    storing, known = [m for m in methods if hasattr(m, "reservoir")], len(state.bank.classes)
    if known and not stock.old and len(storing) == len(methods):
        raise InputError(
            f"{name_of(methods[0])} needs old samples, and the model keeps none: give some of each "
            "class with --old, or leave out --method"
        )
    log.info(
        f"Updating on {len(stock.new):,} new samples and {len(stock.old):,} old ones, "
        f"with {len(stock.new_held) + len(stock.old_held):,} held out."
    )
    fused.keep_freed_memory()
    form, mirror = state.format, bool(state.training.get("mirrored"))
    changed = augmenter(kinds.find(form.kind).augmentation(form, None, mirror, False))
    body, typical = Body(state).to(device), Task.join([stock.new.spread(64), stock.old.spread(64)])
    with torch.no_grad():
        body(typical.spread(STATISTICS_SAMPLES).inputs.to(device) / 255)
    learner = Learner(
        body,
        [*methods, _Imprint(known)],
        epochs=epochs,
        batch_size=BATCH_SIZE,
        rate=RATE,
        seed=seed,
        augment=changed,
    )
    if known:
        learner.open([*range(known)], state.format.shape)
        _aim(learner.context, torch.from_numpy(state.bank.prototypes.weights))
    for method in methods if known else storing:
        # Importance needs no labels, so without old samples the new ones stand in.
        method.inherit(learner.context, stock.old if stock.old or method in storing else stock.new)
    learner.learn(stock.new)
    first = for_first_layer(form, state.encoder, lambda n: typical.spread(n).inputs.numpy())
    return body.graph.network(first)
