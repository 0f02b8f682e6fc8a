"""Spiking blocks, wired as a chain or with shortcuts, that end in a linear layer."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from torch import Tensor, nn

from everspike.errors import ModelError
from everspike.nn.block import SpikingBlock
from everspike.nn.firing import Firing, average
from everspike.nn.neuron import Neuron
from everspike.nn.transformer import Attention, Neurons, OverlappingPool, Projection


class Plan(NamedTuple):
    stages: tuple[tuple[int, ...], ...]
    """The channels of each convolution, or of each pair of them that a shortcut passes. Every
    stage after the first has half the side: by a 2x2 average, or with shortcuts by a stride."""
    grid: int
    """The last stage is averaged down to about this many cells a side."""
    features: int
    shortcuts: bool = False
    """Spike-element-wise (Fang et al. 2021): a pair's spikes are added to those that it read."""
    encoders: int = 0
    """Spikingformer's. The stages are then its stem, and their pools overlap."""
    reads_two: bool = False
    """Whether a whitened readout for photos also takes a chain's last stage but one."""


Layers = Callable[[int, Firing], Iterable[nn.Module]]
"""A user's own chain of `SpikingBlock`s, given the input's channels and how its neurons fire."""

OWN_GRID, OWN_FEATURES = 2, 256
PLANS = {
    "tiny": Plan(((16,), (32,), (32, 64), (64, 128)), grid=2, features=64),
    "small": Plan(((32,), (64,), (128, 128), (256,)), grid=2, features=256),
    "medium": Plan(((32,), (64, 64), (128, 128), (256, 512)), 2, 512, reads_two=True),
    "large": Plan(((64,), (128, 128), (256, 256), (512,)), 2, 512, reads_two=True),
    "huge": Plan(((96,), (192, 192), (384, 384), (768,)), 2, 512, reads_two=True),
    "vgg5": Plan(((64,), (128, 128)), grid=4, features=1024),
    "vgg9": Plan(((64, 64), (128, 128), (256, 256, 256)), grid=4, features=1024),
    "sew-resnet19": Plan(((128,) * 3, (256,) * 3, (512,) * 2), 1, 256, shortcuts=True),
    "sew-resnet20": Plan(((16,) * 3, (32,) * 3, (64,) * 3), 1, 64, shortcuts=True),
    "spikingformer": Plan(((16, 32, 64), (128,), (128,)), 1, 128, encoders=2),
}
CURRENT_UNIT = 0.25
"""A readout rounds currents to signed bytes of this size."""
Sources = tuple[int, ...]
"""The layers whose outputs are summed. -1 is the input."""


class Backbone(nn.Module):
    """Maps (frame, sample, height, width, channel), from 0 to 1, to features for each step."""

    def __init__(
        self, design: str | Plan | Layers, shape: tuple[int, int, int], neuron: Neuron, steps: int
    ) -> None:
        super().__init__()
        plan, how = PLANS[design] if isinstance(design, str) else design, Firing(neuron, steps)
        self.layers = nn.ModuleList()
        self.wiring: list[Sources] = []
        """What each layer reads, and then the linear layer."""
        self.steps = steps
        self.earlier: int | None = None
        """If its plan reads two stages, the layer that ends the earlier one."""
        self.sides = self.pool = 1, 1
        """Those of what the linear layer reads, and of the window over which it averages that."""
        if isinstance(plan, Plan):
            build = self._add_pairs if plan.shortcuts else self._add_chain
            build = self._add_encoders if plan.encoders else build
            (height, width), features = build(plan, shape, how), plan.features
        else:
            (height, width), features = self._add_own(plan, shape, how), OWN_FEATURES
        self.linear = nn.Linear(height * width * len(self.blocks[-1].weight), features)

    @property
    def blocks(self) -> list[SpikingBlock]:
        return blocks_in(self.layers)

    @property
    def reads_currents(self) -> bool:
        """Whether the linear layer does, and not spikes."""
        return isinstance(self.layers[-1], Projection)

    def spikes(self, activity: Tensor, begun: Sequence[Tensor] = ()) -> list[Tensor]:
        """Each layer's pooled output. `begun` stands in for that of the first layers."""
        outputs = list(begun)
        for layer in list(self.layers)[len(begun) :]:
            outputs.append(
                layer(summed(outputs, self.wiring[len(outputs)]) if outputs else activity)
            )
        return outputs

    def last(self, spikes: Sequence[Tensor]) -> Tensor:
        """What the linear layer reads from the layers' outputs, as (step, sample, input)."""
        total = summed(spikes, self.wiring[-1])
        if self.reads_currents:
            total = total.clamp(-128 * CURRENT_UNIT, 127 * CURRENT_UNIT)
        if total.shape[2:4] != self.sides:  # A crop has no fixed places: each cell gets its mean.
            return total.mean((2, 3)).tile(self.linear.in_features // total.shape[4])
        return (total if self.pool == (1, 1) else average(total, self.pool)).flatten(2)

    def forward(self, activity: Tensor) -> Tensor:
        return self.linear(self.last(self.spikes(activity)))

    def _add(self, layer: nn.Module, sources: Sources) -> Sources:
        self.layers.append(layer)
        self.wiring.append(sources)
        return (len(self.layers) - 1,)

    def _add_chain(self, plan: Plan, shape: tuple[int, int, int], how: Firing) -> tuple[int, int]:
        height, width, channels = shape
        sources: Sources = (-1,)
        for number, stage in enumerate(plan.stages, 1):
            pool = (min(2, height), min(2, width)) if number < len(plan.stages) else (1, 1)
            for position, outputs in enumerate(stage, 1):
                own = Firing(how.neuron, how.steps, pool) if position == len(stage) else how
                sources = self._add(SpikingBlock(channels, outputs, own), sources)
                channels = outputs
            height, width = height // pool[0], width // pool[1]
            if plan.reads_two and number == len(plan.stages) - 1:
                (self.earlier,) = sources
        return self._end(sources, height, width, plan.grid)

    def _add_pairs(self, plan: Plan, shape: tuple[int, int, int], how: Firing) -> tuple[int, int]:
        (height, width), channels = shape[:2], plan.stages[0][0]
        sources = self._add(SpikingBlock(shape[2], channels, how), (-1,))
        for outputs in (outputs for stage in plan.stages for outputs in stage):
            stride = 1 if outputs == channels else 2
            inner = self._add(SpikingBlock(channels, outputs, how, stride=stride), sources)
            added = self._add(SpikingBlock(outputs, outputs, how), inner)
            if stride > 1:
                sources = self._add(SpikingBlock(channels, outputs, how, 1, stride), sources)
            sources, channels = sources + added, outputs
            height, width = -(-height // stride), -(-width // stride)
        return self._end(sources, height, width, plan.grid)

    def _add_encoders(
        self, plan: Plan, shape: tuple[int, int, int], how: Firing
    ) -> tuple[int, int]:
        height, width, channels = shape
        stream: Sources = (-1,)
        for stage in plan.stages[:-1]:
            for outputs in stage:
                stream, channels = self._add(SpikingBlock(channels, outputs, how), stream), outputs
            stream = self._add(OverlappingPool(), stream)
            height, width = -(-height // 2), -(-width // 2)
        (size,) = plan.stages[-1]
        stream = self._add(Projection(channels, size, how, 3), stream)
        for _ in range(plan.encoders):
            middles = (Attention(size, how), size), (SpikingBlock(size, 4 * size, how, 1), 4 * size)
            for middle, outputs in middles:
                inner = self._add(middle, self._add(Neurons(how), stream))
                stream += self._add(Projection(outputs, size, how), inner)
        return self._end(stream, height, width, plan.grid)

    def _add_own(self, layers: Layers, shape: tuple[int, int, int], how: Firing) -> tuple[int, int]:
        *sides, channels = shape
        sources: Sources = (-1,)
        for number, block in enumerate(layers(channels, how), 1):
            if not isinstance(block, SpikingBlock):
                kind = type(block).__name__
                raise ModelError(f"the engine cannot run layer {number}: {kind} is no SpikingBlock")
            outputs, inputs, kernel, _ = block.weight.shape
            sides = [
                ((side + 2 * block.padding - kernel) // block.stride + 1) // pool
                for side, pool in zip(sides, block.how.pool, strict=True)
            ]
            if inputs != channels or min(sides) < 1 or block.how.steps != how.steps:
                raise ModelError(f"layer {number} does not fit its input's channels, size or steps")
            sources, channels = self._add(block, sources), outputs
        if not self.layers:
            raise ModelError("a backbone needs a layer")
        return self._end(sources, sides[0], sides[1], OWN_GRID)

    def _end(self, sources: Sources, height: int, width: int, grid: int) -> tuple[int, int]:
        self.wiring.append(sources)
        self.sides, self.pool = (height, width), (max(1, height // grid), max(1, width // grid))
        return height // self.pool[0], width // self.pool[1]


def chain_work(plan: Plan, shape: tuple[int, int, int]) -> int:
    """The multiply-adds of one step through a plan without shortcuts or encoders."""
    (height, width, channels), total = shape, 0
    for stage in plan.stages:
        for outputs in stage:
            total, channels = total + 9 * height * width * channels * outputs, outputs
        height, width = max(height // 2, 1), max(width // 2, 1)
    return total


def blocks_in(module: nn.Module) -> list[SpikingBlock]:
    return [each for each in module.modules() if isinstance(each, SpikingBlock)]


def summed(outputs: Sequence[Tensor], sources: Sources) -> Tensor:
    return sum((outputs[source] for source in sources[1:]), outputs[sources[0]])
