"""The default: train the cosines of standardised features, then whiten the last spikes."""

from collections.abc import Mapping
from math import log
from typing import Any

from torch import Tensor
from torch.nn import functional

from everspike.fewshot import whitened
from everspike.nn import processes
from everspike.training.method import FewShotMethod
from everspike.training.objective import Objective


class Standardised(Objective):
    variants = True
    smoothing = 0.0

    def suit_photos(self, classes: int) -> None:
        """Photos are ambiguous, and a sharp loss learns them by heart."""
        self.scale, self.smoothing = max(1.9 * log(classes), 5), 0.1

    def loss(self, spikes: list[Tensor], labels: Tensor) -> Tensor:
        features, weight = self.features(spikes).mean(0), self.classifier.weight
        # Spikes share a large common part, which would otherwise fill every cosine.
        centred = features - processes.mean(features.mean(0))
        spread = processes.mean(centred.square().mean(0)).add(1e-6).sqrt()
        products = functional.linear(functional.normalize(centred / spread), weight).float()
        logits = products * (self.scale / weight.norm(dim=1))
        return functional.cross_entropy(logits, labels, label_smoothing=self.smoothing)


class WhitenedMeans(FewShotMethod):
    title = "Everspike"
    objective = Standardised

    @staticmethod
    def device_half(settings: Mapping[str, Any]) -> whitened.Whitened:
        return whitened.Whitened()


METHOD = WhitenedMeans
