"""Chains of spiking blocks that end in a linear layer."""

from typing import NamedTuple, cast

from torch import Tensor, nn

from everspike.nn.block import SpikingBlock
from everspike.nn.firing import Firing
from everspike.nn.neuron import Neuron


class Plan(NamedTuple):
    stages: tuple[tuple[int, ...], ...]
    """The channels of each convolution. A 2x2 average follows every stage but the last."""
    grid: int
    """The last stage is averaged down to about this many cells a side."""
    features: int


PLANS = {
    "small": Plan(((32,), (64,), (128, 128), (256,)), grid=2, features=256),
    "vgg5": Plan(((64,), (128, 128)), grid=4, features=1024),
    "vgg9": Plan(((64, 64), (128, 128), (256, 256, 256)), grid=4, features=1024),
}


class Backbone(nn.Module):
    """Maps (frame, sample, height, width, channel), from 0 to 1, to features for each step."""

    def __init__(self, name: str, shape: tuple[int, int, int], neuron: Neuron, steps: int) -> None:
        super().__init__()
        plan = PLANS[name]
        height, width, channels = shape
        self.chain = nn.Sequential()
        for number, stage in enumerate(plan.stages, 1):
            if number < len(plan.stages):
                pool = min(2, height), min(2, width)
            else:
                pool = max(1, height // plan.grid), max(1, width // plan.grid)
            for position, outputs in enumerate(stage, 1):
                how = Firing(neuron, steps, pool if position == len(stage) else (1, 1))
                self.chain.append(SpikingBlock(channels, outputs, how))
                channels = outputs
            height, width = height // pool[0], width // pool[1]
        self.linear = nn.Linear(height * width * channels, plan.features)

    @property
    def blocks(self) -> list[SpikingBlock]:
        return cast(list[SpikingBlock], list(self.chain))

    def spikes(self, activity: Tensor) -> list[Tensor]:
        """Each block's pooled output."""
        outputs = [activity]
        for block in self.blocks:
            outputs.append(block(outputs[-1]))
        return outputs[1:]

    def forward(self, activity: Tensor) -> Tensor:
        return self.linear(self.chain(activity).flatten(2))
