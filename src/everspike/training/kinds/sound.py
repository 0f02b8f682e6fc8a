"""Training on sound."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from everspike.inputs import Sample, SoundFormat
from everspike.model.sources import grouped
from everspike.training.augment import Augmentation
from everspike.training.data import Data, Samples
from everspike.training.kinds.kind import Kind, Wishes
from everspike.training.restaging import Restaged

SPECTRA = Augmentation((0.04, 0.04), (0.2, 0.04), gain=0.15, erase=0.15, noise=110)


class Sound(Kind):
    def accept(self, sample: Any) -> Sample:
        """In a (samples, rate) pair, a tensor has its channels first."""
        if isinstance(sample, tuple) and len(sample) == 2 and isinstance(sample[0], torch.Tensor):
            return sample[0].detach().cpu().numpy().T, int(sample[1])
        return sample

    def fit(self, samples: Sequence[Sample], wishes: Wishes) -> SoundFormat:
        return SoundFormat.fit(samples, wishes.size)

    def augmentation(
        self, form: SoundFormat, samples: Samples | None, mirror: bool | None, variants: bool
    ) -> Augmentation:
        return replace(SPECTRA, variants="reversal" if variants else None)

    def fed(self, data: Data, background: Sequence[Sample], seed: int, folder: Path) -> Restaged:
        assert isinstance(data.format, SoundFormat)
        groups = grouped(background, data.format.kind).values()
        heard = [self.accept(sample) for group in groups for sample in group]
        return Restaged(data.format, data.items, heard, seed, folder)
