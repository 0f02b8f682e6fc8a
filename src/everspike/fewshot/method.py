"""What a few-shot method may do at an increment, beyond adding examples to class means."""

import importlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from everspike.errors import ModelError
from everspike.graph import Network


def normalise(vectors: np.ndarray) -> np.ndarray:
    """Unit rows. A row of zeros stays as it is."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-100)


@dataclass(frozen=True, eq=False)
class Method:
    """A method and its state, which never changes. Its file names the class as `METHOD`."""

    name: ClassVar[str]
    """That of its file."""
    whitens: ClassVar[bool] = False
    """Its features are whitened, its scores have the gain, and `calibrate` may refit its head."""
    plain: ClassVar[bool] = True
    """A prototype is a class mean, and learning changes nothing else."""
    passes: ClassVar[int] = 1
    """How often learning runs the network on an example."""

    def with_base(self, means: np.ndarray, network: Network) -> Self:
        """The state for a newly trained network, whose base classes have these means."""
        return self

    def network(self, trained: Network) -> Network:
        """The network as the increments so far have left it."""
        return trained

    def increment(self, trained: Network, excess: Callable[[], np.ndarray]) -> Self:
        """The state after an increment. `excess` measures how much more each channel fires on the
        new examples than on the base data."""
        return self

    def prototype(self, mean: np.ndarray) -> np.ndarray:
        """Of a new class, from the unit vector of its mean."""
        return mean

    def shaping(self, features: int) -> int:
        """The multiply-accumulates of `prototype`."""
        return 0

    def check_mergeable(self) -> None:
        """Raise ModelError if this model's features differ from those of its untaught copies."""

    def to_file(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Settings, which `info` shows, and arrays."""
        return {}, {}

    @classmethod
    def from_file(
        cls, settings: dict[str, Any], arrays: dict[str, np.ndarray], network: Network
    ) -> Self:
        return cls()


def find(name: object) -> type[Method]:
    if isinstance(name, str) and name.isidentifier():
        with suppress(ModuleNotFoundError, AttributeError):
            return importlib.import_module(f"everspike.fewshot.{name}").METHOD
    raise ModelError(f"this release has no method named {name!r:.40}")
