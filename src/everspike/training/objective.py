"""A backbone with the classifier and the loss that train it."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.nn import Backbone
from everspike.nn.backbones import blocks_in
from everspike.training.bursts_first import Teacher

LOGIT_SCALE = 16.0


def cosines(features: Tensor, rows: Tensor) -> Tensor:
    return functional.linear(functional.normalize(features), functional.normalize(rows)).float()


class Objective(nn.Module):
    """CE(16 cos(f, w_c)), the field's shared baseline. A method overrides `loss`.

    The rate penalty is `rate_penalty` times the synaptic work of the convolutions, as a share of
    what it would be if every neuron fired once at every step.
    """

    defaults: ClassVar[Mapping[str, str]] = {}
    """Its own choice of a recipe's neuron, gradient or optimizer."""
    views: ClassVar[int] = 1
    """How many augmented copies of a sample, side by side, a batch needs."""
    variants: ClassVar[bool] = False
    """Whether turned or reversed samples should be classes of their own, if there are few."""
    spiking: ClassVar[bool] = True
    """If not, rectifiers take the neurons' place."""

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__()
        self.backbone, self.scale, self.rate_penalty = backbone, LOGIT_SCALE, 0.0
        self.classifier = nn.Linear(backbone.linear.out_features, classes, bias=False)
        self.teacher: Teacher | None = None

    def suit_photos(self, classes: int) -> None:
        """A published loss stays as it is."""

    def forward(self, activity: Tensor, labels: Tensor) -> Tensor:
        spikes = self.backbone.spikes(activity)
        loss = self.penalised(self.loss(spikes, labels), spikes)
        return loss + self.teacher(activity, self.backbone.last(spikes)) if self.teacher else loss

    def penalised(self, loss: Tensor, spikes: list[Tensor]) -> Tensor:
        return loss + self.rate_penalty * self.activity(spikes) if self.rate_penalty else loss

    def features(self, spikes: list[Tensor]) -> Tensor:
        """(step, sample, feature)."""
        return self.backbone.linear(self.backbone.last(spikes)).float()

    def loss(self, spikes: list[Tensor], labels: Tensor) -> Tensor:
        logits = self.scale * cosines(self.features(spikes).mean(0), self.classifier.weight)
        return functional.cross_entropy(logits, labels)

    def activity(self, spikes: list[Tensor]) -> Tensor:
        work = [0.0] * (len(spikes) - 1)
        readers = zip(self.backbone.layers, self.backbone.wiring, strict=False)
        for reader, sources in list(readers)[1:]:
            reach = sum(each.weight[:, 0].numel() / each.stride**2 for each in blocks_in(reader))
            for source in sources:
                work[source] += spikes[source][0, 0].numel() * reach
        rates = torch.stack([out.mean(dtype=torch.float32) for out in spikes[:-1]])
        return rates @ rates.new_tensor(work) / sum(work)

    @torch.no_grad()
    def aim_at_means(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Start the classifier at the class means, to spare a trained backbone its noise."""
        self.backbone.eval()
        parts = [(self.backbone(activity).mean(0), labels) for activity, labels in batches]
        features, labels = (torch.cat(part) for part in zip(*parts, strict=True))
        self.backbone.linear.bias.sub_(features.mean(0))
        weight = self.classifier.weight
        sums = torch.zeros_like(weight).index_add_(0, labels, features - features.mean(0))
        aimed = functional.normalize(sums) * weight.norm(dim=1, keepdim=True)
        weight.copy_(torch.where(sums.any(1, keepdim=True), aimed, weight))
