"""Training on event recordings."""

from collections.abc import Sequence

from everspike.inputs import EventFormat, Sample
from everspike.training.augment import Augmentation
from everspike.training.data import Samples
from everspike.training.kinds.kind import Kind, Wishes

EVENTS = Augmentation((0.08, 0.08), (0.15, 0.15), degrees=12, shear=0.15, gain=0.2)


class Events(Kind):
    has_sensor = has_frames = True

    def fit(self, samples: Sequence[Sample], wishes: Wishes) -> EventFormat:
        return EventFormat.fit(samples, wishes.size, wishes.sensor, wishes.steps, wishes.binning)

    def augmentation(
        self, form: EventFormat, samples: Samples | None, mirror: bool | None, variants: bool
    ) -> Augmentation:
        return EVENTS.in_the_plane(form.shape, mirror, variants)
