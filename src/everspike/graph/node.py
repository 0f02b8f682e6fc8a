"""What every node has in common, and the signals that pass between nodes.

A signal is laid out as (frame, height, width, channel). It has a frame for each step, or one frame
that every step sees. It holds either integers, such as pixels and spikes, or float32 currents.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from everspike.graph.cost import FREE, Cost, Traffic
from everspike.graph.limits import MAX_CHANNELS, MAX_SIDE, MAX_STEPS, check, check_whole

Shape = tuple[int, int, int]
Arrays = dict[str, np.ndarray]

INPUT = -1
"""Stands for the network's input among a node's sources."""


class Signal(NamedTuple):
    kind: Literal["spikes", "values", "currents"]
    """Spikes and values are integers. They differ only in how their operations are counted."""
    frames: int
    shape: Shape
    low: float
    high: float
    """No element can lie outside `low` and `high`."""

    @property
    def size(self) -> int:
        """The elements in one frame."""
        return prod(self.shape)

    @property
    def largest(self) -> float:
        return max(-self.low, self.high)

    @property
    def is_integer(self) -> bool:
        return self.kind != "currents"

    @property
    def is_bytes(self) -> bool:
        """Integers that fit a signed byte, or an unsigned one."""
        signed = self.low >= -128 and self.high <= 127
        return self.is_integer and (signed or (self.low >= 0 and self.high <= 255))

    def check_bytes(self, reader: str) -> None:
        check(self.is_integer, f"{reader} cannot read currents: fire or round them first")
        check(self.is_bytes, f"the input of {reader} does not fit in a byte")


def currents(frames: int, shape: Shape, largest: float) -> Signal:
    check(largest < 1e36, "currents could overflow")
    return Signal("currents", frames, shape, -largest, largest)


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
        check_whole("frames", self.frames, 1, MAX_STEPS)
        check_whole("height", self.height, 1, MAX_SIDE)
        check_whole("width", self.width, 1, MAX_SIDE)
        check_whole("channels", self.channels, 1, MAX_CHANNELS)
        check_whole("peak", self.peak, 1, 255)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.frames, self.height, self.width, self.channels

    @property
    def signal(self) -> Signal:
        kind: Any = "spikes" if self.spiking else "values"
        return Signal(kind, self.frames, self.shape[1:], 0, self.peak)


class Usage(NamedTuple):
    """What a node's operations are counted from."""

    inputs: Sequence[Signal]
    traffic: Sequence[Traffic]
    """That of each input which holds integers."""
    output: Signal
    passes: int
    """How often the twin runs."""


def tuples(value: Any) -> Any:
    """JSON has only lists, and a network holds only tuples."""
    return tuple(map(tuples, value)) if isinstance(value, list) else value


class Stored:
    """A part of a network that names its own fields in the model file."""

    FIELDS: ClassVar[tuple[str, ...]]
    """Those that JSON holds."""
    ARRAYS: ClassVar[tuple[str, ...]] = ()
    """An array that is None is left out."""

    def to_file(self, prefix: str, arrays: Arrays) -> dict[str, Any]:
        """Add the arrays to `arrays`, and return the other fields."""
        own = {f"{prefix}/{name}": getattr(self, name) for name in self.ARRAYS}
        arrays |= {name: array for name, array in own.items() if array is not None}
        return {name: getattr(self, name) for name in self.FIELDS}

    @classmethod
    def from_file(cls, fields: Mapping[str, Any], prefix: str, arrays: Arrays) -> Self:
        own = {name: arrays.get(f"{prefix}/{name}") for name in cls.ARRAYS}
        return cls(**{name: tuples(fields[name]) for name in cls.FIELDS}, **own)


NODE_TYPES: dict[str, type["Node"]] = {}
"""By tag. Defining a node type enters it."""


class Node(Stored, ABC):
    """One operation on the signals of earlier nodes, which `sources` names by their indices."""

    TAG: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "TAG" in cls.__dict__:
            NODE_TYPES[cls.TAG] = cls

    @property
    def reads(self) -> tuple[int, ...]:
        """The node's sources. Most types have just one, called `source`."""
        return (self.source,)  # type: ignore[attr-defined]

    @property
    def weights(self) -> np.ndarray | None:
        return None

    @abstractmethod
    def signal(self, inputs: Sequence[Signal], steps: int) -> Signal:
        """What the node passes on. Raises ModelError if the inputs do not suit it."""

    @abstractmethod
    def run(self, inputs: Sequence[np.ndarray], steps: int) -> np.ndarray:
        """The node's output for one sample. This defines the answer that the engine must give."""

    def cost(self, usage: Usage) -> Cost:
        return FREE

    def amplified(self, gain: float, peak: int) -> Self:
        """The node as if its input, which comes from a sensor, were `gain` times as strong."""
        return self
