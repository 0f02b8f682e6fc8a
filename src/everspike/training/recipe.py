"""Every setting of a training run. One left as None is chosen from the method and the data."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Any, Self

from everspike.errors import InputError
from everspike.fewshot.safa import SafaSettings
from everspike.graph.limits import MAX_STEPS
from everspike.inputs import Format
from everspike.inputs.encoders import PEAKS
from everspike.nn import Neuron
from everspike.nn.backbones import PLANS
from everspike.nn.gradients import GRADIENTS
from everspike.training.data import Classes
from everspike.training.kinds import KINDS, Wishes

BURSTS = {"lif": 1, "burst": 4}
DEFAULT_MINUTES = 10.0


@dataclass(frozen=True)
class Recipe:
    method: str = "whitened"
    backbone: str = "small"
    neuron: str | None = None
    steps: int | None = None
    gradient: str | None = None
    encoder: str = "direct"
    rate_penalty: float = 0.0
    minutes: float | None = None
    epochs: int | None = None
    batch_size: int = 64
    """Over all processes together."""
    seed: int = 0
    size: int | None = None
    mirror: bool | None = None
    sensor: tuple[int, int] | None = None
    binning: str = "count"
    safa: SafaSettings = field(default_factory=SafaSettings)
    optimizer: str | None = None
    logit_scale: float | None = None

    def __post_init__(self) -> None:
        choices: dict[str, Collection[str]] = {
            "method": ("whitened", "safa"),
            "backbone": PLANS,
            "neuron": BURSTS,
            "gradient": GRADIENTS,
            "encoder": PEAKS,
            "optimizer": ("muon", "adam"),
            "binning": ("count", "time"),
        }
        for name, allowed in choices.items():
            if (value := getattr(self, name)) is not None and value not in allowed:
                raise InputError(f"unknown {name} '{value}': choose from {', '.join(allowed)}")
        ranges = {
            "steps": (1, MAX_STEPS),
            "rate_penalty": (0, 1000),
            "minutes": (0.01, 10**6),
            "epochs": (1, 10**6),
            "batch_size": (2, 10**5),
            "seed": (0, 2**32 - 1),
            "size": (8, 512),
            "logit_scale": (1, 100),
        }
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            if value is not None and not (isfinite(value) and low <= value <= high):
                raise InputError(f"{name.replace('_', ' ')} must be from {low} to {high:,}")
        if self.minutes is not None and self.epochs is not None:
            raise InputError("give minutes or epochs, not both")

    def following(self, earlier: Mapping[str, Any]) -> Self:
        """The recipe for going on from a model, with that model's settings where none is given."""
        names = ["backbone", "encoder", "seed", *["neuron", "steps"] * (self.neuron is None)]
        kept = [name for name in names if getattr(self, name) == getattr(Recipe, name)]
        return replace(self, **{name: earlier[name] for name in kept if name in earlier})

    def settled(self, kind: str) -> Self:
        """The recipe with the neuron, the steps and the gradient filled in."""
        if kind not in KINDS:
            raise InputError(f"unknown kind '{kind}': choose from {', '.join(KINDS)}")
        paper, coded = self.method == "safa", self.encoder != "direct"
        neuron = self.neuron or ("lif" if paper or coded else "burst")
        one_step = neuron == "burst" and not coded and not KINDS[kind].has_frames
        return replace(
            self,
            neuron=neuron,
            steps=self.steps or (1 if one_step else 8 if self.encoder == "phase" else 4),
            gradient=self.gradient or ("zeroth-order" if paper else "zeroth-order-mean"),
        )

    def front_end(self, kind: str, classes: Classes) -> Format:
        """The one that a settled recipe asks for, fitted to the classes' samples."""
        if self.sensor is not None and not KINDS[kind].has_sensor:
            raise InputError("--sensor is for event recordings")
        wishes = Wishes(self.size, self.sensor, self.dynamics()[1], self.binning)
        return KINDS[kind].fit([each for members in classes.values() for each in members], wishes)

    def dynamics(self) -> tuple[Neuron, int]:
        """A settled recipe's neuron and number of steps."""
        assert self.neuron and self.gradient and self.steps
        return Neuron(burst=BURSTS[self.neuron], gradient=self.gradient), self.steps
