"""What a few-shot method is: the objective that trains its network, and how it learns classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from everspike import fewshot
from everspike.fewshot.means import Means
from everspike.model import Model
from everspike.training.base_stage import BaseStage, Examples
from everspike.training.objective import Objective

Kept = Sequence[np.ndarray | Tensor]


class Part(NamedTuple):
    """Something that an ablation switches off, by these changes to the recipe."""

    title: str
    training: Mapping[str, Any] = {}
    """These need another network."""
    increment: Mapping[str, Any] = {}


class FewShotMethod:
    """A method that a device can run. `train` uses the class, and a benchmark also makes an
    instance, which takes increments through `Model` as a user would."""

    title: ClassVar[str] = ""
    objective: ClassVar[type[Objective]] = Objective
    network: ClassVar[str | None] = None
    """Another method, whose network it uses and need not train again."""
    parts: ClassVar[tuple[Part, ...]] = ()
    ships: ClassVar[bool] = True
    portable: ClassVar[bool] = True
    """Whether its increments work on a network that another method trained."""
    only_backbone: ClassVar[str | None] = None
    paces: ClassVar[tuple[float, ...]] = (1,)
    """Multiples of its increments' learning rates. Validation makes the best one `pace`."""
    passes = 1
    """Through a network, for one prediction."""

    @staticmethod
    def device_half(settings: Mapping[str, Any]) -> fewshot.Method:
        """What a model file holds of it, for a recipe's settings."""
        return Means()

    def __init__(self, base: BaseStage, settings: Mapping[str, Any]) -> None:
        self.base, self.settings = base, settings
        self.pace: float = settings.get("pace", self.paces[0])
        self.reset()

    def reset(self) -> None:
        """Go back to the base classes."""
        state, method = self.base.model.state, self.device_half(self.settings)
        bank, self.names = state.bank, list(self.base.classes)
        calibration = bank.calibration
        if method.name != bank.method.name:
            calibration = replace(calibration, noise=0.0, known_score=None)
        method = method.with_base(self.base.means, state.network)
        bank = replace(bank, method=method, calibration=calibration)
        self.model = Model(replace(state, bank=bank), self.base.model.threads)

    def learn(self, classes: Mapping[str, Examples]) -> None:
        """One increment."""
        self.model.learn_classes({name: each.samples for name, each in classes.items()})
        self.names += classes

    def scores(self, asked: Examples) -> np.ndarray:
        """(sample, class seen so far), with the classes in the order of their arrival."""
        columns = {name: column for column, name in enumerate(self.model.classes)}
        scores = self.model.state.bank.scores(asked.products(self.model))
        return scores[:, [columns[name] for name in self.names]]

    def kept(self) -> Kept:
        """All that it stores beside one network, to predict and to go on learning."""
        return [self.model.state.bank.mean(name) for name in self.names]

    @property
    def known_score(self) -> float | None:
        return self.model.state.bank.calibration.known_score

    def channel_groups(self) -> dict[str, np.ndarray]:
        """Masks of the channels whose thresholds and rates a report should follow."""
        return {}


class OwnHead(FewShotMethod):
    """A method that scores in Python, and so runs in benchmarks alone. It starts as the cosine to
    each class's mean feature, and may read the examples themselves."""

    ships = False

    def reset(self) -> None:
        self.model, self.means = self.base.model, self.base.means

    def learn(self, classes: Mapping[str, Examples]) -> None:
        added = np.stack([examples.features.mean(0) for examples in classes.values()])
        self.means = np.concatenate([self.means, self.prototypes(added)])

    def prototypes(self, means: np.ndarray) -> np.ndarray:
        """Of an increment's classes."""
        return means

    def scores(self, asked: Examples) -> np.ndarray:
        return fewshot.normalise(asked.features) @ fewshot.normalise(self.means).T

    def kept(self) -> Kept:
        return [self.means]

    @property
    def known_score(self) -> None:
        return None


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)
