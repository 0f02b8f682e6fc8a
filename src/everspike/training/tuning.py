"""Few-shot methods whose increments go on training a backbone."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from everspike.engine import Engine
from everspike.nn import Backbone
from everspike.training import lowering
from everspike.training.base_stage import Examples
from everspike.training.feed import as_activity
from everspike.training.method import OwnHead
from everspike.training.objective import cosines


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def resumed(backbone: Backbone, begun: Sequence[Tensor]) -> Tensor:
    """The features, from the outputs of the first layers."""
    return backbone.linear(backbone.last(backbone.spikes(begun[0], begun))).mean(0)


def class_means(features: Tensor, labels: Tensor) -> Tensor:
    return torch.stack([features[labels == label].mean(0) for label in labels.unique()])


def most_typical(features: Tensor, labels: Tensor) -> Tensor:
    """For each class, the position of the sample nearest to its mean."""
    nearness = cosines(class_means(features, labels), features)
    return nearness.masked_fill(labels.unique()[:, None] != labels, -2).argmax(1)


class Tuning(OwnHead):
    """It tunes its own copy of the backbone in PyTorch, and lowers that again to be tested."""

    portable = False

    def reset(self) -> None:
        super().reset()
        torch.manual_seed(self.settings["seed"])
        self.backbone = deepcopy(self.base.objective.backbone).eval()

    def stacked(self, classes: Mapping[str, Examples], first: int) -> tuple[np.ndarray, Tensor]:
        """An increment's prepared samples, and their labels, which start at `first`."""
        counts = torch.tensor([len(each.samples) for each in classes.values()])
        frames = np.concatenate([each.frames for each in classes.values()])
        return frames, first + torch.repeat_interleave(counts)

    def activity(self, frames: np.ndarray) -> Tensor:
        return as_activity(torch.from_numpy(frames).float(), self.model.state.encoder)

    def on_engine(self, backbone: Backbone, frames: np.ndarray) -> Tensor:
        """The features of prepared samples."""
        network = lowering.lower(backbone, self.model.state.network.input)
        run = Engine(network, threads=self.model.threads).run(self.model.extractor.encoded(frames))
        return torch.from_numpy(network.readout.features(run.products)).float()
