"""Lay weights and each channel's constants out for one path's kernels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from everspike.engine import _core
from everspike.errors import ModelError
from everspike.graph import Conv

FLIPPED, RUNS, QUADS = 256, 512, 1024
"""Parts of a path's layout: its dense kernels take 128 from each input, or add up runs, or it has
a quad kernel."""
TILE_BLOCKS = 4
MOST_UNGROUPED = 1 << 28


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def padded(array: np.ndarray, axis: int, unit: int) -> np.ndarray:
    """With zeros, to a multiple of `unit` along the axis."""
    if array.shape[axis] % unit == 0:
        return array
    shape = list(array.shape)
    shape[axis] = round_up(shape[axis], unit)
    grown = np.zeros(shape, array.dtype)
    grown[tuple(map(slice, array.shape))] = array
    return grown


def ungrouped(conv: Conv) -> np.ndarray:
    """The weight of the same convolution in one group, with zeros between the groups."""
    if conv.groups == 1:
        return conv.weight
    if conv.weight.size * conv.groups > MOST_UNGROUPED:
        raise ModelError("a grouped convolution is too large for the engine, unless depthwise")
    rows, columns, _, outputs = conv.weight.shape
    groups = np.arange(outputs) // (outputs // conv.groups) == np.arange(conv.groups)[:, None]
    return (conv.weight[:, :, None] * groups[:, None]).reshape(rows, columns, -1, outputs)


def has_runs(weight: np.ndarray, run: int) -> bool:
    """Whether a kernel's row is whole runs of so many groups."""
    return weight.shape[1] * weight.shape[2] % (4 * run) == 0


def run_reach(weight: np.ndarray, run: int) -> np.ndarray:
    """For each output, the largest magnitude that inputs of 0 or 1 can give a 16-bit lane, which
    takes two of every four inputs over a run. `weight` holds integers that such a sum fits."""
    lanes = weight.reshape(-1, run, 2, 2, weight.shape[3])
    total, size = (each.sum((1, 3), weight.dtype) for each in (lanes, abs(lanes)))
    return (abs(total) + size).max((0, 1)) // 2


def radix(weight: np.ndarray, peak: int) -> int:
    """What lets c/quads.h take four steps in three products, whatever the inputs up to `peak`, or 0
    if nothing does. Its float32 errs by less than 2⁻²¹ of the largest sum."""
    most, rows = 255 // max(peak, 1) - 1, weight.reshape(-1, weight.shape[3])
    size = abs(rows).view(np.uint8).sum(0, np.int64) + abs(rows.sum(0, np.int64))
    reach = peak * int(size.max()) // 2
    return most if most > 1 and reach * (most**-3 + 2**-21) < 0.5 else 0


class Constant(NamedTuple):
    """An array for a plan. It is arranged as it is written there, so that no copy is made."""

    array: np.ndarray
    run: int = 0
    """If not 0, each four runs of this many bytes are interleaved."""
    flips: int = 0
    """The bits to flip in each word after that."""

    def write(self, room: np.ndarray) -> None:
        room.view(self.array.dtype).reshape(self.array.shape)[...] = self.array
        if self.run:
            _core.interleave(room, self.run, self.flips)


@dataclass(frozen=True)
class Layout:
    """What packing needs to know of a path. c/plan.h defines pairs and blocks."""

    code: int
    dot_cost: float = 0

    @property
    def vector(self) -> int:
        """In bytes."""
        return self.code % FLIPPED

    @property
    def pair(self) -> int:
        """In channels."""
        return self.vector // 2

    @property
    def is_scalar(self) -> bool:
        return self.vector == 4

    def tiling(self, channels: int) -> tuple[int, int]:
        """The event kernel's tiles, and the blocks in each."""
        blocks = -(-channels // self.vector)
        tiles = -(-blocks // TILE_BLOCKS)
        return tiles, TILE_BLOCKS if self.is_scalar else -(-blocks // tiles)

    def events(self, weight: np.ndarray, valued: bool) -> Constant:
        """(tile, input, channel within the tile), from a weight with four axes.

        A scalar path's inputs run as in the graph, and each weight is plus 128. Otherwise they run
        as (column, row, channel), byte 4i + j of a block is lane i of its vector j, and the even
        bytes, which have no sign in their words, are plus 128. A path with runs takes `valued`
        events two at a time, and its weights for those stay as they are.
        """
        tiles, blocks = self.tiling(weight.shape[-1])
        weight = padded(weight, 3, tiles * blocks * self.vector).view(np.uint8)
        if self.is_scalar:
            return Constant(weight.reshape(-1, tiles, blocks * self.vector).swapaxes(0, 1) ^ 128)
        tiled = weight.reshape(*weight.shape[:3], tiles, -1).transpose(3, 1, 0, 2, 4)
        return Constant(tiled, self.vector // 4, 0 if valued and self.code & RUNS else 0x00800080)

    def quads(self, weight: np.ndarray) -> Constant:
        """(block, input, channel within the block), with inputs as in the graph. Word 4i + j of a
        block has four channels from 16j + 4i on, so that zipping rows puts them in order."""
        words = np.ascontiguousarray(padded(weight, 3, self.vector)).view(np.uint32)
        blocks = words.reshape(-1, words.shape[3] * 4 // self.vector, 4, self.vector // 16)
        return Constant(blocks.transpose(1, 0, 3, 2))

    def dense(self, weight: np.ndarray) -> Constant:
        """(pair, row, group, channel, input within the group), with four inputs to a group.

        A scalar path has int16, as (8 channels, two inputs, channel, input), and its inputs run as
        (column, row, channel).
        """
        if self.is_scalar:
            inputs = padded(padded(weight.swapaxes(0, 1).reshape(-1, weight.shape[3]), 0, 2), 1, 16)
            parts = inputs.astype("<i2").reshape(len(inputs) // 2, 2, -1, 8)
            return Constant(parts.transpose(2, 0, 3, 1))
        rows = padded(padded(weight.reshape(len(weight), -1, weight.shape[3]), 1, 4), 2, self.pair)
        pairs = np.ascontiguousarray(rows).view(f"V{self.pair}")
        return Constant(pairs.transpose(2, 0, 1), self.pair)

    def run(self, weight: np.ndarray, peak: int) -> int:
        """How many groups' products can be added in 16 bits, whatever the inputs up to `peak`."""
        for run in 8, 4, 1:
            # Beyond four times what the largest weights allow, looking would be a waste of time.
            if not (self.code & RUNS and has_runs(weight, run) and run * peak <= 512):
                continue
            if run * peak <= 128 or peak * int(run_reach(weight.astype("i2"), run).max()) < 2**15:
                return run
        return int(peak <= 128)

    def depthwise(self, weight: np.ndarray) -> Constant:
        """(pair, phase, stack, column, channel, row within the stack): see c/depthwise.h."""
        if self.is_scalar:
            return Constant(weight)
        weight = padded(weight[:, :, 0], 2, self.pair)
        rows, columns, channels = weight.shape
        phases = np.zeros((4, round_up(rows + 3, 4), columns, channels), np.int8)
        for phase in range(4):
            phases[phase, phase : phase + rows] = weight
        stacks = phases.view(f"V{self.pair}").reshape(4, -1, 4, columns, channels // self.pair)
        return Constant(stacks.transpose(4, 0, 1, 3, 2), self.pair)

    def start(self, weight: np.ndarray, zero: int) -> np.ndarray:
        """The int32 that each sum starts from, which makes up for inputs stored plus `zero`."""
        lost = 128 * bool(self.code & FLIPPED) - zero
        sums = weight.sum((0, 1, 2), np.int32) if lost else np.zeros(weight.shape[3], np.int32)
        return padded(lost * sums, 0, max(self.pair, 16))

    def neurons(self, channels: int, *parts: np.ndarray | None) -> np.ndarray:
        """(pair, part, channel), as float32. A part that is None holds zeros."""
        table = np.zeros((len(parts), round_up(channels, self.pair)), np.float32)
        table[2] = 1  # Spare channels divide by their thresholds too.
        for row, part in zip(table, parts, strict=True):
            if part is not None:
                row[:channels] = part
        return table.reshape(len(parts), -1, self.pair).swapaxes(0, 1)
