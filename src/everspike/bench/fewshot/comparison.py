"""Who takes part in a few-shot comparison, and the training recipe that each gets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

from everspike.bench.datasets.protocols import Protocol
from everspike.errors import InputError
from everspike.fewshot.safa import SafaSettings
from everspike.training import FewShotMethod, Recipe, methods

PAIRINGS = "whitened+means", "whitened+safa", "whitened+teen"
"""Among "all": other increments on the default's network."""
ALPHAS = {"cifar100": 0.1, "cifar10-dvs": 0.1}
"""Where the authors of SAFA-SNN and TEEN do not use 0.5."""

PAPER = {"backbone": "vgg9", "neuron": "lif", "optimizer": "adam", "epochs": 300, "batch_size": 128}
PAPER_BY_SET: dict[str, dict[str, Any]] = {
    "mini-imagenet": {"logit_scale": 32.0},
    "cifar10-dvs": {"epochs": 100, "batch_size": 32},
    "dvs128-gesture": {"epochs": 100, "batch_size": 8},
    "n-caltech101": {"epochs": 200},
}


@dataclass(frozen=True)
class Entrant:
    """A method's increments on a network. "a+b" names b's increments on a's network."""

    name: str
    title: str
    method: type[FewShotMethod]
    network: str
    training: Mapping[str, Any] = field(default_factory=dict)
    increment: Mapping[str, Any] = field(default_factory=dict)
    """An ablation's or a validation's changes to the recipe."""

    @classmethod
    def named(cls, name: str) -> Self:
        first, _, last = name.rpartition("+")
        method, trainer = methods.find(last), methods.find(first or last)
        title = method.title or method.__name__
        if first and not method.portable:
            raise InputError(f"{title} needs its own network: ask for '{last}'")
        if first:
            title = f"{title}, on {trainer.title or trainer.__name__}'s network"
        return cls(name, title, method, trainer.network or first or last)

    def at(self, pace: float) -> Self:
        return replace(self, increment={**self.increment, "pace": pace})

    def ablated(self) -> dict[tuple[bool, ...], Self]:
        """With each of the method's parts on and off."""
        variants, parts = {}, self.method.parts
        for on in product((True, False), repeat=len(parts)):
            off = [part for part, used in zip(parts, on, strict=True) if not used]
            variants[on] = replace(
                self,
                training={key: value for part in off for key, value in part.training.items()},
                increment={key: value for part in off for key, value in part.increment.items()},
            )
        return variants


def entrants(names: Sequence[str], backbone: str | None) -> list[Entrant]:
    """The default method comes first, if it takes part. "all" is all that suit the backbone."""
    every = [n for n in methods.names() if methods.find(n).only_backbone in (None, backbone)]
    every += PAIRINGS
    asked = dict.fromkeys(each for name in names for each in (every if name == "all" else [name]))
    found = [Entrant.named(name) for name in sorted(asked, key=lambda n: n != methods.DEFAULT)]
    for each in found:
        if (needed := each.method.only_backbone) not in (None, backbone):
            raise InputError(f"{each.title} needs --backbone {needed}")
    return found


@dataclass(frozen=True)
class Terms:
    """What all the networks of a comparison have in common."""

    dataset: str
    preset: str | None = None
    asked: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `Recipe`."""

    def __post_init__(self) -> None:
        if self.preset not in (None, "paper"):
            raise InputError(f"unknown preset '{self.preset}': the only one is paper")
        Recipe(**self.asked)

    def recipe(self, protocol: Protocol, network: str = methods.DEFAULT) -> Recipe:
        """Networks differ only in their loss and its spike gradient."""
        fields: dict[str, Any] = {"optimizer": "muon", "neuron": "burst", **protocol.recipe}
        if self.preset:
            fields |= PAPER | PAPER_BY_SET.get(self.dataset, {})
        if "minutes" in self.asked:
            fields.pop("epochs", None)
        safa = SafaSettings(alpha=ALPHAS.get(self.dataset, SafaSettings.alpha))
        return Recipe(network, **{**fields, **self.asked}, safa=safa).settled(protocol.kind)
