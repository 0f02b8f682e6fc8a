"""A frozen spiking network: typed operations on plain arrays, checked on construction.

Activity is laid out as (step, height, width, channel). Every operation begins by summing its
input over `pool` windows, which drops the rows and columns that do not fill a window. The division
that would make this an average is part of the operation's `scale`.
"""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Self

import numpy as np

from everspike.errors import ModelError

Shape = tuple[int, int, int]

MAX_STEPS = 64
MAX_LAYERS = 256
MAX_SIDE = 4096
MAX_CHANNELS = 16384
MAX_KERNEL = 15
MAX_ACTIVITY = 1 << 28
"""Values that one sample's input and spikes may take up, over all steps and layers."""


def _check(holds: bool, fault: str) -> None:
    if not holds:
        raise ModelError(fault)


def _check_whole(name: str, value: object, low: int, high: int) -> None:
    _check(
        type(value) is int and low <= value <= high,
        f"{name} must be a whole number from {low} to {high}",
    )


def _check_synapses(rank: int, weight: np.ndarray, **channelwise: np.ndarray) -> None:
    _check(
        weight.dtype == np.int8 and weight.ndim == rank and weight.size > 0,
        f"weight must be int8 with {rank} axes",
    )
    _check_whole("the number of channels", weight.shape[-1], 1, MAX_CHANNELS)
    for name, values in channelwise.items():
        _check(
            values.dtype == np.float32 and values.shape == weight.shape[-1:],
            f"{name} must hold one float32 for each output channel",
        )
        _check(bool((np.abs(values) < 1e20).all()), f"{name} must be finite")


def _pooled(shape: Shape, pool: tuple[int, int]) -> Shape:
    _check(len(pool) == 2, "pool must be a height and a width")
    for side, window in zip(shape, pool, strict=False):
        _check_whole("pool", window, 1, side)
    return shape[0] // pool[0], shape[1] // pool[1], shape[2]


@dataclass(frozen=True)
class Input:
    """One sample: uint8 values up to `peak`, in one frame that every step sees or a frame a step.

    `spiking` says that each non-zero value is one spike, which matters to operation counts alone.
    """

    frames: int
    height: int
    width: int
    channels: int
    peak: int = 255
    spiking: bool = False

    def __post_init__(self) -> None:
        _check_whole("frames", self.frames, 1, MAX_STEPS)
        _check_whole("height", self.height, 1, MAX_SIDE)
        _check_whole("width", self.width, 1, MAX_SIDE)
        _check_whole("channels", self.channels, 1, MAX_CHANNELS)
        _check_whole("peak", self.peak, 1, 255)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.frames, self.height, self.width, self.channels


@dataclass(frozen=True, eq=False)
class SpikingConv:
    """Pool, convolve with zero padding, and fire. In float32, rounding after each operation:

        x[t] = float32(integer convolution) * scale + bias
        u[t] = leak * (0 if s[t-1] else u[t-1]) + x[t]
        s[t] = how many k in 1..burst have u[t] > k * threshold

    With `burst` = 1 this is the leaky integrate-and-fire neuron.
    """

    weight: np.ndarray
    """int8, (kernel height, kernel width, input channel, output channel)."""
    scale: np.ndarray
    bias: np.ndarray
    threshold: np.ndarray
    leak: float = 0.5
    burst: int = 1
    pool: tuple[int, int] = (1, 1)
    stride: int = 1
    padding: int = 0

    def __post_init__(self) -> None:
        _check_synapses(4, self.weight, scale=self.scale, bias=self.bias, threshold=self.threshold)
        _check(bool((self.threshold > 0).all()), "thresholds must be positive")
        _check(0 <= self.leak <= 1, "leak must be from 0 to 1")
        _check_whole("the kernel's side", max(self.weight.shape[:2]), 1, MAX_KERNEL)
        _check_whole("burst", self.burst, 1, 255)
        _check_whole("stride", self.stride, 1, MAX_KERNEL)
        _check_whole("padding", self.padding, 0, min(self.weight.shape[:2]) - 1)

    def output_shape(self, source: Shape) -> Shape:
        height, width, channels = _pooled(source, self.pool)
        rows, columns, inputs, outputs = self.weight.shape
        _check(inputs == channels, f"a layer for {inputs} channels receives {channels}")
        height, width = height + 2 * self.padding - rows, width + 2 * self.padding - columns
        _check(min(height, width) >= 0, "a kernel is larger than its input")
        return height // self.stride + 1, width // self.stride + 1, outputs


@dataclass(frozen=True, eq=False)
class Readout:
    """Pool the last spikes, sum them over time, flatten, and multiply by `weight`.

    The engine returns that integer product. The feature is `product * scale + bias`.
    """

    weight: np.ndarray
    """int8, (height * width * channel, feature)."""
    scale: np.ndarray
    bias: np.ndarray
    pool: tuple[int, int] = (1, 1)

    def __post_init__(self) -> None:
        _check_synapses(2, self.weight, scale=self.scale, bias=self.bias)

    def features(self, products: np.ndarray) -> np.ndarray:
        return products.astype(np.float64) * self.scale + self.bias


@dataclass(frozen=True, eq=False)
class Network:
    """A chain of spiking layers and a readout. No int32 accumulator in it can overflow."""

    input: Input
    steps: int
    layers: tuple[SpikingConv, ...]
    readout: Readout
    shapes: tuple[Shape, ...] = field(init=False)
    """Each layer's output."""

    def __post_init__(self) -> None:
        _check_whole("steps", self.steps, 1, MAX_STEPS)
        _check_whole("the number of layers", len(self.layers), 1, MAX_LAYERS)
        _check(self.input.frames in (1, self.steps), "the input needs one frame, or one a step")
        shapes, peak = [self.input.shape[1:]], self.input.peak
        for layer in self.layers:
            shapes.append(layer.output_shape(shapes[-1]))
            peak *= prod(layer.pool)
            _check(peak <= 255, "a pooled input does not fit in a byte")
            _check(prod(layer.weight.shape[:3]) * peak * 128 < 2**31, "a layer could overflow")
            peak = layer.burst
        inputs = prod(_pooled(shapes[-1], self.readout.pool))
        _check(inputs == len(self.readout.weight), "the readout does not fit the last layer")
        peak *= prod(self.readout.pool) * self.steps
        _check(inputs * peak * 128 < 2**31, "the readout could overflow")
        _check(
            self.steps * sum(map(prod, shapes)) <= MAX_ACTIVITY,
            f"the network has more than {MAX_ACTIVITY:,} neuron updates a sample",
        )
        object.__setattr__(self, "shapes", tuple(shapes[1:]))

    @property
    def feature_count(self) -> int:
        return self.readout.weight.shape[1]

    @property
    def thresholds(self) -> np.ndarray:
        """Every channel's threshold, layer after layer."""
        return np.concatenate([layer.threshold for layer in self.layers])

    @property
    def capacity(self) -> np.ndarray:
        """The most spikes that each channel can fire for one sample, in the same order."""
        most = [
            self.steps * height * width * layer.burst
            for layer, (height, width, _) in zip(self.layers, self.shapes, strict=True)
        ]
        return np.repeat(most, [shape[2] for shape in self.shapes])

    def by_layer(self, channelwise: np.ndarray) -> list[np.ndarray]:
        """Split one value for each channel of the network into an array for each layer."""
        return np.split(channelwise, np.cumsum([shape[2] for shape in self.shapes])[:-1])

    def with_thresholds(self, thresholds: np.ndarray) -> Self:
        parts = zip(self.layers, self.by_layer(thresholds.astype(np.float32)), strict=True)
        return replace(self, layers=tuple(replace(old, threshold=new) for old, new in parts))
