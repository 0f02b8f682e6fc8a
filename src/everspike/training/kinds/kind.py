"""What training asks of a kind of input."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from everspike.inputs import Format, Sample
from everspike.training.augment import Augmentation
from everspike.training.data import Samples


class Wishes(NamedTuple):
    """A recipe's settings for the front end."""

    size: int | None
    sensor: tuple[int, int] | None
    steps: int
    binning: str


class Kind(ABC):
    has_sensor: ClassVar[bool] = False
    has_frames: ClassVar[bool] = False
    """A sample has a frame for each step, so one step is too few."""

    @abstractmethod
    def fit(self, samples: Sequence[Sample], wishes: Wishes) -> Format:
        """The front end that suits these samples."""

    @abstractmethod
    def augmentation(
        self, form: Any, samples: Samples, mirror: bool | None, variants: bool
    ) -> Augmentation:
        """The changes that keep a class. `variants` asks for those that make new classes too."""
