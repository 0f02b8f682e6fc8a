"""Training on photos and drawings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from everspike.inputs import ImageFormat, Sample
from everspike.training.augment import Augmentation
from everspike.training.data import Samples
from everspike.training.kinds.kind import Kind, Wishes

PHOTOS = Augmentation(shift=(0.1, 0.1), gain=0.15, hole=0.35, contrast=0.3, border="reflection")
DRAWINGS = Augmentation((0.08, 0.08), (0.15, 0.15), degrees=12, shear=0.15, border="border")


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
    def fit(self, samples: Sequence[Sample], wishes: Wishes) -> ImageFormat:
        return ImageFormat.fit(samples, wishes.size)

    def augmentation(
        self, form: ImageFormat, samples: Samples, mirror: bool | None, variants: bool
    ) -> Augmentation:
        """Unasked, only photos of things with no fixed side are mirrored."""
        if form.plain:
            return DRAWINGS.in_the_plane(form.shape, mirror, variants)
        if mirror is None:
            mirror = form.channels == 3 and faces_either_way(samples)
        return replace(PHOTOS, mirror=mirror)
