"""What base training leaves for a few-shot method to work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from everspike.engine import Engine
from everspike.inputs import Sample
from everspike.model import Model
from everspike.training.augment import turn
from everspike.training.data import Classes
from everspike.training.feed import as_activity
from everspike.training.objective import Objective

STUDIED_SAMPLES = 8000


@dataclass(eq=False)
class BaseStage:
    """A spiking network runs as it would on a device, in int8. Any other runs in PyTorch."""

    model: Model
    """With the base classes alone."""
    objective: Objective
    """As training left it, with the float backbone and any weights of the method's own."""
    classes: Classes

    @cached_property
    def means(self) -> np.ndarray:
        """The mean feature of each base class's training samples, unaugmented."""
        if self.objective.spiking:
            return np.stack([self.model.state.bank.mean(name) for name in self.classes])
        return np.stack([Examples(self, each).features.mean(0) for each in self.classes.values()])

    @cached_property
    def studied(self) -> tuple["Examples", np.ndarray]:
        """Evenly spaced training samples of every base class, and their labels."""
        most = max(STUDIED_SAMPLES // len(self.classes), 2)
        return self.labelled([each[:: -(-len(each) // most)] for each in self.classes.values()])

    def labelled(self, classes: Sequence[Sequence[Sample]]) -> tuple["Examples", np.ndarray]:
        labels = np.repeat(np.arange(len(classes)), [len(samples) for samples in classes])
        return Examples(self, [sample for samples in classes for sample in samples]), labels

    @torch.no_grad()
    def features(self, frames: np.ndarray) -> np.ndarray:
        """Of prepared samples."""
        if self.objective.spiking:
            return self.model.state.bank.head(self.model.extractor.features(frames))
        parts, backbone = torch.from_numpy(frames).split(256), self.objective.backbone.eval()
        encoded = (as_activity(part.float(), self.model.state.encoder) for part in parts)
        return torch.cat([backbone(part).mean(0) for part in encoded]).double().numpy()


@dataclass(eq=False)
class Examples:
    """Samples, and what is computed from them when it is first asked for."""

    base: BaseStage
    samples: Sequence[Sample]
    taught: bool = False
    """If so, each has the mean features of its views, as in `learn`."""
    _responses: dict[bytes, np.ndarray] = field(default_factory=dict)
    _turned: dict[int, np.ndarray] = field(default_factory=dict)

    @cached_property
    def frames(self) -> np.ndarray:
        return np.stack([self.base.model.state.format.prepare(each) for each in self.samples])

    @cached_property
    def features(self) -> np.ndarray:
        if self.base.objective.spiking and not self.taught:
            return self.base.model.state.bank.head(self.products(self.base.model))
        return self._viewed(self.base.features)

    def turned(self, quarters: Sequence[int]) -> np.ndarray:
        """The features after each number of quarter turns, as (sample, turn, feature)."""
        for count in set(quarters) - self._turned.keys():
            self._turned[count] = (
                self._viewed(self.base.features, count) if count else self.features
            )
        return np.stack([self._turned[count] for count in quarters], 1)

    @cached_property
    def spikes(self) -> np.ndarray:
        """The counts that the readout reads."""
        state = self.base.model.state
        readout = state.network.readout
        ones = np.ones(len(readout.scale if readout.weight is None else readout.weight), np.float32)
        plain = replace(state.network, readout=replace(readout, scale=ones, bias=ones, weight=None))
        engine, encoded = (
            Engine(plain, threads=self.base.model.threads),
            self.base.model.extractor.encoded,
        )
        return self._viewed(lambda frames: engine.run(encoded(frames)).products.astype(np.float32))

    def _viewed(self, measure: Callable[[np.ndarray], np.ndarray], quarters: int = 0) -> np.ndarray:
        views = self.frames[None]
        if self.taught:
            views = np.stack([*map(self.base.model.state.format.views, self.frames)], 1)
        turned = (turn(view, quarters).contiguous().numpy() for view in torch.from_numpy(views))
        return np.mean([*map(measure, turned)], 0)

    def products(self, model: Model) -> np.ndarray:
        """The integer features in a model whose thresholds an increment may have moved."""
        key, trained = (m.state.running.thresholds.tobytes() for m in (model, self.base.model))
        if key not in self._responses:
            self._responses = {k: v for k, v in self._responses.items() if k == trained}
            self._responses[key] = model.extractor.features(self.frames)
        return self._responses[key]
