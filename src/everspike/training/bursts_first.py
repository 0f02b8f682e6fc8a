"""A LIF network on still input trains first as one step of bursts, which takes a quarter as long.

It then goes on with its own neurons, and keeps near the features that it had with bursts.
"""

import copy
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from everspike.nn import Backbone, processes

SHARE = 0.7
"""Of the run, with bursts."""
PACE = 0.3
"""The learning rates afterwards, against those before."""
BURST = 4
PULL = 5.0


def _fire(backbone: Backbone, burst: int, steps: int) -> None:
    for block in backbone.blocks:
        block.how = replace(block.how, neuron=replace(block.how.neuron, burst=burst), steps=steps)


@torch.no_grad()
def _widen(backbone: Backbone, factor: float) -> None:
    for block in backbone.blocks:
        block.gain.mul_(factor)
        block.offset.mul_(factor)
        block.batches.zero_()


def begin(backbone: Backbone) -> None:
    """A burst has several thresholds to reach, so its currents are wider."""
    _fire(backbone, BURST, 1)
    _widen(backbone, BURST**0.5)


class Teacher:
    """Making one ends a backbone's bursts. It keeps a frozen copy of them."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = copy.deepcopy(backbone).eval().requires_grad_(False)
        _fire(backbone, 1, backbone.steps)
        _widen(backbone, BURST**-0.5)

    def __call__(self, activity: Tensor, last: Tensor) -> Tensor:
        """The loss for what the pupil's linear layer reads, as (step, sample, input)."""
        with torch.no_grad():
            wanted = self.backbone.last(self.backbone.spikes(activity))
        means = (each.mean(0).float() for each in (last, wanted))
        own, wanted = (each - processes.mean(each.mean(0)) for each in means)
        return PULL * (1 - functional.cosine_similarity(own, wanted).mean())
