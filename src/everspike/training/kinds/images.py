"""Training on photos and drawings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from everspike.errors import InputError
from everspike.inputs import ImageFormat, Sample
from everspike.training.augment import Augmentation
from everspike.training.data import Samples
from everspike.training.kinds.kind import Kind, Wishes

PHOTOS = Augmentation(shift=(0.1, 0.1), gain=0.15, hole=0.35, contrast=0.3, border="reflection")
DRAWINGS = Augmentation((0.08, 0.08), (0.15, 0.15), degrees=12, shear=0.15, border="border")
FEW_PHOTOS = 50


def faces_either_way(samples: Samples) -> bool:
    """Whether every class's mean picture is about as near its mirror image as chance allows.

    In units of that chance distance, photos of things score about 1, and writing, arrows and
    anything always seen from one side score far more. Telling them apart takes 50 pictures.
    """
    if np.bincount(samples.labels).min() < 50:
        return False
    scores = []
    for label in np.unique(samples.labels):
        pictures = samples.read(np.flatnonzero(samples.labels == label)[:50]).astype(np.float32)
        lopsided = pictures - pictures[:, :, :, ::-1]
        chance = lopsided.var(0, ddof=1).sum() / len(pictures)
        scores.append(np.square(lopsided.mean(0)).sum() / max(chance, 1e-6))
    return bool(np.median(scores) < 1.5 and max(scores) < 8)


class Images(Kind):
    def accept(self, sample: Any) -> Sample:
        """A tensor has its channels first, and is uint8 or runs from 0 to 1."""
        if not isinstance(sample, torch.Tensor):
            return sample
        pixels = sample.detach().cpu()
        if pixels.is_floating_point():
            if not ((pixels >= 0) & (pixels <= 1)).all():
                raise InputError("a float image must run from 0 to 1: leave out any normalisation")
            pixels = (pixels * 255).round().byte()
        channels_first = pixels.ndim == 3 and len(pixels) <= 4
        return (pixels.permute(1, 2, 0).squeeze(2) if channels_first else pixels).numpy()

    def fit(self, samples: Sequence[Sample], wishes: Wishes) -> ImageFormat:
        return ImageFormat.fit(samples, wishes.size)

    def taught_with(self, form: ImageFormat, changes: Augmentation) -> ImageFormat:
        return replace(form, mirror=changes.mirror)

    def advice(self, form: ImageFormat, counts: Sequence[int]) -> str | None:
        if form.plain or form.channels != 3 or np.median(counts) >= FEW_PHOTOS:
            return None
        return "With so few photos, a pretrained network does far better: add --from mobilenet."

    def augmentation(
        self, form: ImageFormat, samples: Samples | None, mirror: bool | None, variants: bool
    ) -> Augmentation:
        """Unasked, only photos of things with no fixed side are mirrored. Only mirrored photos are
        also turned, and half of them stay upright."""
        if form.plain:
            return DRAWINGS.in_the_plane(form.shape, mirror, variants)
        if mirror is None:
            mirror = form.channels == 3 and samples is not None and faces_either_way(samples)
        changes = PHOTOS.in_the_plane(form.shape, mirror, variants and mirror)
        return replace(changes, unturned=3) if changes.variants else changes
