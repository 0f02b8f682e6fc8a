"""SimpleShot (Wang et al. 2019) on the last layer's spikes: n(f(x) - the base mean)."""

from functools import cached_property

import numpy as np

from everspike.fewshot import normalise
from everspike.training.base_stage import Examples
from everspike.training.method import Kept
from everspike.training.methods.spikes import SpikeMeans


class Centred(SpikeMeans):
    title = "Centred spike means"

    @cached_property
    def centre(self) -> np.ndarray:
        return self.base.studied[0].spikes.mean(0)

    def kept(self) -> Kept:
        return [self.means, self.centre]

    def mapped(self, examples: Examples) -> np.ndarray:
        return normalise(examples.spikes - self.centre)


METHOD = Centred
