"""Class means of the last layer's spikes, in place of the readout's features."""

from collections.abc import Mapping

import numpy as np

from everspike.fewshot import normalise
from everspike.training.base_stage import Examples
from everspike.training.method import OwnHead


class SpikeMeans(OwnHead):
    title = "Spike means"
    network = "means"

    def mapped(self, examples: Examples) -> np.ndarray:
        return examples.spikes

    def reset(self) -> None:
        (examples, labels), self.model = self.base.studied, self.base.model
        features = self.mapped(examples)
        self.means = np.stack([features[labels == label].mean(0) for label in np.unique(labels)])

    def learn(self, classes: Mapping[str, Examples]) -> None:
        added = [self.mapped(examples).mean(0) for examples in classes.values()]
        self.means = np.concatenate([self.means, added])

    def scores(self, asked: Examples) -> np.ndarray:
        return normalise(self.mapped(asked)) @ normalise(self.means).T


METHOD = SpikeMeans
