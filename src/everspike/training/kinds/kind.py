"""What training asks of a kind of input."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from everspike.errors import InputError
from everspike.inputs import Format, Sample
from everspike.training.augment import Augmentation
from everspike.training.data import Data, Samples
from everspike.training.feed import Fed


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

    def accept(self, sample: Any) -> Sample:
        """A sample of a PyTorch data set, as the front end takes it."""
        return sample

    @abstractmethod
    def fit(self, samples: Sequence[Sample], wishes: Wishes) -> Format:
        """The front end that suits these samples."""

    @abstractmethod
    def augmentation(
        self, form: Any, samples: Samples | None, mirror: bool | None, variants: bool
    ) -> Augmentation:
        """The changes that keep a class. `variants` asks for those that make new classes too."""

    def taught_with(self, form: Any, changes: Augmentation) -> Format:
        """The front end for a network that has learned to ignore these changes."""
        return form

    def advice(self, form: Any, counts: Sequence[int]) -> str | None:
        """One line, if there is a better way than training from scratch on so many a class."""
        return None

    def fed(self, data: Data, background: Sequence[Sample], seed: int, folder: Path) -> Fed:
        """What to train on. `folder` is for temporary files."""
        if len(background):
            raise InputError("--background is for sound")
        return data.training
