"""The original network in PyTorch, for fitting a conversion to the user's photos."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from everspike.pretrained.lowering import TAPER, is_tapered, stage_weights
from everspike.pretrained.original import Folded, Original

BATCH = 8

Activation = Callable[[int, Tensor], Tensor]
"""From a firing layer's index and its currents to its output."""


def tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values).float()


def array(values: Tensor) -> np.ndarray:
    return values.detach().double().numpy()


def _rectify(index: int, currents: Tensor) -> Tensor:
    return currents.relu()


def _convolve(values: Tensor, weight: Tensor, bias: Tensor, conv: Folded) -> Tensor:
    return functional.conv2d(values, weight, bias, conv.stride, conv.padding, groups=conv.groups)


@dataclass(frozen=True, eq=False)
class FloatNetwork:
    original: Original
    stages: Mapping[int, float]
    """What each stage's mean outputs are multiplied by."""
    weights: Sequence[Tensor]
    """For each layer. They stand in for the original's, and so do `biases`."""
    biases: Sequence[Tensor]

    @classmethod
    def of(cls, original: Original) -> Self:
        convs, layout = [layer.conv for layer in original.layers], torch.channels_last
        weights = [tensor(conv.weight).contiguous(memory_format=layout) for conv in convs]
        return cls(
            original, stage_weights(original), weights, [tensor(conv.bias) for conv in convs]
        )

    def changed(self) -> Original:
        """The original, with these weights and biases."""
        parts = zip(self.original.layers, self.weights, self.biases, strict=True)
        layers = [
            replace(layer, conv=replace(layer.conv, weight=array(weight), bias=array(bias)))
            for layer, weight, bias in parts
        ]
        return replace(self.original, layers=layers)

    def __call__(self, pictures: Tensor, activation: Activation = _rectify) -> Tensor:
        """The features of (sample, 1, height, width, channel)."""
        original, features = self.original, []
        values = (pictures[:, 0] - tensor(original.mean)) / tensor(original.deviation)
        values = values.permute(0, 3, 1, 2)
        wanted, kept = {layer.shortcut for layer in original.layers}, dict[int, Tensor]()
        for index, layer in enumerate(original.layers):
            values = _convolve(values, self.weights[index], self.biases[index], layer.conv)
            if layer.max_pool:
                values = functional.max_pool2d(values, 3, 2, 1)
            if layer.shortcut is not None:
                added = kept.pop(layer.shortcut)
                if (conv := layer.projection) is not None:
                    added = _convolve(added, tensor(conv.weight), tensor(conv.bias), conv)
                values = values + added
            values = activation(index, values) if layer.fires else values
            if index in wanted:
                kept[index] = values
            if index in self.stages:
                tapered = is_tapered(values.shape[2:])
                cells = functional.avg_pool2d(values, TAPER, 1) if tapered else values
                features.append(cells.mean((2, 3)) * self.stages[index])
        return torch.cat(features, 1)

    @torch.no_grad()
    def features(self, frames: np.ndarray) -> np.ndarray:
        return array(torch.cat([self(part) for part in torch.from_numpy(frames).split(BATCH)]))
