"""SAFA-SNN (Zhang et al. 2026): LIF neurons, a zeroth-order gradient, and the TET loss."""

from collections.abc import Mapping
from typing import Any, ClassVar, cast

import numpy as np
from torch import Tensor
from torch.nn import functional

from everspike.fewshot.safa import Safa, SafaSettings
from everspike.training.method import FewShotMethod, Part
from everspike.training.objective import Objective

TET_WEIGHT = 0.05
TET_LEVEL = 5.0


def tet_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """(1 - lambda) mean_t CE(o[t], y) + lambda mean (o - phi)^2, for (step, sample, class)."""
    entropy = functional.cross_entropy(logits.flatten(0, 1), labels.repeat(len(logits)))
    return (1 - TET_WEIGHT) * entropy + TET_WEIGHT * (logits - TET_LEVEL).square().mean()


class Tet(Objective):
    defaults: ClassVar = {"neuron": "lif", "gradient": "zeroth-order", "optimizer": "adam"}

    def loss(self, spikes: list[Tensor], labels: Tensor) -> Tensor:
        return tet_loss(self.scale * self.classifier(self.features(spikes)).float(), labels)


class SafaSnn(FewShotMethod):
    title = "SAFA-SNN"
    objective = Tet
    parts = (
        Part("Regulation", increment={"adaptive_gain": 0.0, "stable_gain": 0.0}),
        Part("Zeroth-order gradient", training={"gradient": "surrogate"}),
        Part("Projection", increment={"alpha": 0.0}),
    )

    @staticmethod
    def device_half(settings: Mapping[str, Any]) -> Safa:
        own = {name: settings.get(name, value) for name, value in settings["safa"].items()}
        return Safa(SafaSettings(**own), settings["seed"])

    def channel_groups(self) -> dict[str, np.ndarray]:
        adaptive = cast(Safa, self.model.state.bank.method).adaptive
        return {"adaptive": adaptive, "stable": ~adaptive}


METHOD = SafaSnn
