"""Every setting of a training run. One left as None is chosen from the method and the data."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from math import isfinite
from typing import Any, Self

from everspike.errors import InputError, ModelError
from everspike.fewshot.safa import SafaSettings
from everspike.graph.limits import MAX_STEPS
from everspike.inputs import Format, ImageFormat
from everspike.inputs.encoders import PEAKS
from everspike.nn import Backbone, Neuron, Rectifier
from everspike.nn.backbones import PLANS, Layers, Plan, chain_work
from everspike.nn.gradients import GRADIENTS
from everspike.training import kinds, methods, plugins
from everspike.training.data import Classes
from everspike.training.method import FewShotMethod
from everspike.training.objective import Objective

BURSTS = {"lif": 1, "burst": 4}
DEFAULT_MINUTES = 10.0
USUAL_BACKBONE = "small"
LARGER_BACKBONES = {"medium": (5_000, 15), "large": (20_000, 15), "huge": (20_000, 35)}
"""With the fewest samples and epochs for each."""
TURNING_EPOCHS = 70
"""The fewest in which turned photos are worth their half of the time."""
LEAST_CROPPED_SIDE = 32
BATCH, LARGER_BATCH = 64, 128
"""Muon's step on a larger backbone takes as long as dozens of samples do."""
THREAD_SPEED = 2e10
"""The forward multiply-adds that one thread trains in a second, with AVX2."""
_OWN = "method", "backbone", "neuron"
"""The settings that may be a user's own object, or name one as `module:Name`."""


def _choices() -> dict[str, Collection[str]]:
    return {
        "method": methods.names(),
        "backbone": PLANS,
        "neuron": BURSTS,
        "gradient": GRADIENTS,
        "encoder": PEAKS,
        "optimizer": ("muon", "adam"),
        "binning": ("count", "time"),
    }


@dataclass(frozen=True)
class Recipe:
    method: str | type[FewShotMethod] = methods.DEFAULT
    backbone: str | Plan | Layers | None = None
    neuron: str | Neuron | None = None
    steps: int | None = None
    gradient: str | None = None
    encoder: str = "direct"
    rate_penalty: float = 0.0
    minutes: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    """Over all processes together."""
    seed: int = 0
    size: int | None = None
    mirror: bool | None = None
    variants: bool | None = None
    """Whether turned or reversed samples may be classes of their own, if the method has them."""
    sensor: tuple[int, int] | None = None
    binning: str = "count"
    safa: SafaSettings = field(default_factory=SafaSettings)
    optimizer: str | None = None
    logit_scale: float | None = None

    def __post_init__(self) -> None:
        for name, allowed in _choices().items():
            value = getattr(self, name)
            own = name in _OWN and (plugins.is_reference(value) or not isinstance(value, str))
            if not (own or value is None or value in allowed):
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

    def record(self) -> dict[str, Any]:
        """As plain data, in which a user's own objects are only described."""
        found = {each.name: getattr(self, each.name) for each in fields(self)}
        for name in _OWN:
            if hasattr(value := found[name], "__qualname__"):
                found[name] = f"{value.__module__}:{value.__qualname__}"
            elif not isinstance(value, str | None):
                found[name] = repr(value)
        return found | {"safa": asdict(self.safa)}

    def taking(self, record: Mapping[str, Any], names: Iterable[str]) -> Self:
        """With these settings from a file's `record`, unless it was given its own."""
        usual = Recipe()
        taken = {n: record[n] for n in names if n in record and vars(self)[n] == vars(usual)[n]}
        for name in taken.keys() & _OWN:
            # A file must never choose code to import.
            if taken[name] not in (None, *_choices()[name]):
                raise ModelError(f"that run had the {name} {taken[name]!r:.80}: name it again")
        if "safa" in taken:
            taken["safa"] = SafaSettings(**taken["safa"])
        return replace(self, **taken)

    def following(self, earlier: Mapping[str, Any]) -> Self:
        """The recipe for going on from a model, with that model's settings where none is given."""
        names = ["backbone", "encoder", "seed", *["neuron", "steps"] * (self.neuron is None)]
        return self.taking(earlier, names)

    @property
    def objective(self) -> type[Objective]:
        method = methods.find(self.method)
        return methods.find(method.network or method).objective

    def settled(self, kind: str) -> Self:
        """The recipe with the neuron, the steps, the gradient and the optimiser filled in."""
        own, coded = self.objective.defaults, self.encoder != "direct"
        recipe = replace(
            self,
            neuron=self.neuron or own.get("neuron", "lif" if coded else "burst"),
            gradient=self.gradient or own.get("gradient", Neuron.gradient),
            optimizer=self.optimizer or own.get("optimizer", "muon"),
        )
        neuron = recipe._neuron()
        one_step = neuron.burst > 1 and not coded and not kinds.find(kind).has_frames
        steps = self.steps or (1 if one_step else 8 if self.encoder == "phase" else 4)
        return replace(recipe, steps=steps, gradient=neuron.gradient)

    def sized(self, form: Format, samples: int, threads: int, fresh: bool = True) -> Self:
        """A settled recipe with its backbone, batch and variants. Photos get the largest backbone
        that there are samples and minutes enough for, and variants only in a long run from
        scratch. Other data, and a run by epochs, get the usual backbone."""

        def epochs(backbone: object) -> float:
            plan = PLANS.get(str(backbone))
            if self.epochs or plan is None or plan.shortcuts or plan.encoders:
                return self.epochs or 0
            steps = 1 if self.starts_with_bursts(form) else self.dynamics()[1]
            budget = 60 * (self.minutes or DEFAULT_MINUTES) * threads * THREAD_SPEED
            return budget / (samples * steps * chain_work(plan, form.shape[1:]))

        chosen, photos = self.backbone or USUAL_BACKBONE, form.takes_photos
        if photos and not self.backbone and not self.epochs:
            for name, (fewest, enough) in LARGER_BACKBONES.items():
                chosen = name if samples >= fewest and epochs(name) >= enough else chosen
        batch_size = LARGER_BATCH if chosen in [*LARGER_BACKBONES] else BATCH
        long = fresh and self.optimizer == "muon" and epochs(chosen) >= TURNING_EPOCHS
        return replace(
            self,
            backbone=chosen,
            batch_size=self.batch_size or batch_size,
            variants=(long or not photos) if self.variants is None else self.variants,
        )

    def starts_with_bursts(self, form: Format) -> bool:
        """Whether a settled recipe does, from scratch."""
        plan = PLANS.get(str(self.backbone or USUAL_BACKBONE))
        usual = (self.neuron, self.encoder, self.optimizer) == ("lif", "direct", "muon")
        still = not kinds.find(form.kind).has_frames and self.dynamics()[1] > 1
        return usual and still and self.objective.spiking and not (plan is None or plan.encoders)

    def starts_with_crops(self, form: Format) -> bool:
        """Whether a sized recipe does, from scratch. Where photos may be mirrored, a class does not
        depend on what lies at one edge."""
        usual = (self.encoder, self.optimizer) == ("direct", "muon") and self.backbone in [*PLANS]
        things = isinstance(form, ImageFormat) and form.mirror and form.takes_photos
        return usual and things and min(form.shape[1:3]) >= LEAST_CROPPED_SIDE

    def dynamics(self) -> tuple[Neuron, int]:
        """A settled recipe's neuron and number of steps."""
        assert self.steps
        return self._neuron() if self.objective.spiking else Rectifier(), self.steps

    def front_end(self, kind: str, classes: Classes) -> Format:
        """The one that a settled recipe asks for, fitted to the classes' samples."""
        if self.sensor is not None and not kinds.find(kind).has_sensor:
            raise InputError("--sensor is for event recordings")
        wishes = kinds.Wishes(self.size, self.sensor, self.dynamics()[1], self.binning)
        return kinds.find(kind).fit([each for part in classes.values() for each in part], wishes)

    def untrained(self, form: Format, classes: int, variants: int = 1) -> Objective:
        """A settled recipe's backbone, with its classifier and loss."""
        design: Any = self.backbone or USUAL_BACKBONE
        if plugins.is_reference(design):
            design = plugins.resolve(design)
            if not (isinstance(design, Plan) or callable(design)):
                raise InputError(f"'{self.backbone}' is no Plan, and no function that makes layers")
        backbone = Backbone(design, form.shape[1:], *self.dynamics())
        objective = self.objective(backbone, classes * variants)
        if form.takes_photos:
            objective.suit_photos(classes)
        objective.scale = self.logit_scale or objective.scale
        return objective

    def _neuron(self) -> Neuron:
        found: Any = self.neuron
        if isinstance(found, str) and found in BURSTS:
            return Neuron(burst=BURSTS[found], gradient=str(self.gradient))
        found = plugins.resolve(found) if isinstance(found, str) else found
        found = found() if isinstance(found, type) and issubclass(found, Neuron) else found
        if not isinstance(found, Neuron):
            raise InputError(f"'{self.neuron}' is no everspike.nn.Neuron")
        return found
