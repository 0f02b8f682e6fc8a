"""What the benchmark is asked to run."""

from dataclasses import dataclass, fields

import torch

from everspike.continual import METHODS, Method
from everspike.continual.hooks import SCENARIOS
from everspike.continual.methods import check, parse
from everspike.errors import InputError
from everspike.nn.backbones import PLANS

NETWORKS = ("perceptron", *PLANS)


@dataclass(frozen=True)
class Curriculum:
    dataset: str
    methods: tuple[str, ...] = tuple(METHODS)
    scenarios: tuple[str, ...] = SCENARIOS
    seeds: int = 3
    tasks: int | None = None
    network: str | None = None
    epochs: int = 2
    """Passes over each task."""
    batch_size: int = 128
    rate: float = 1e-3
    memory: int = 500
    validate: bool = False
    """Test on validation data, for choosing curriculum."""
    device: str = "cpu"

    def __post_init__(self) -> None:
        for kind, given, allowed in (
            ("scenario", self.scenarios, SCENARIOS),
            ("network", [self.body], NETWORKS),
            ("device", [self.device], ("cpu", "cuda")),
        ):
            for value in given:
                if value not in allowed:
                    raise InputError(f"unknown {kind} '{value}': choose from {', '.join(allowed)}")
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("PyTorch finds no CUDA device")
        if self.seeds < 1 or not 0 < self.rate < 10:
            raise InputError("the benchmark needs a seed, and a rate between 0 and 10")

    @property
    def body(self) -> str:
        return self.network or (
            "perceptron" if self.dataset in ("mnist", "fashion-mnist") else "small"
        )

    def methods_of(self, name: str) -> list[Method]:
        storing = (n for n, kind in METHODS.items() if "memory" in {f.name for f in fields(kind)})
        return parse(name, {each: {"memory": self.memory} for each in storing})

    def plan(self) -> list[tuple[str, str]]:
        """Each scenario with each method that suits it. One that suits none is refused."""
        suits = {}
        for name in self.methods:
            methods = self.methods_of(name)
            suits[name] = [s for s in self.scenarios if all(s in m.scenarios for m in methods)]
            if suits[name] or self.methods != Curriculum.methods:
                check(methods, (suits[name] or self.scenarios)[0])
        return [
            (s, name) for s in dict.fromkeys(self.scenarios) for name in suits if s in suits[name]
        ]
