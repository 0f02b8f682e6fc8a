"""Pack a network into a plan: the constant bytes that the C core runs. c/plan.h describes them."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal

import numpy as np

from everspike.engine.fusing import Fusion, Kind, Operation
from everspike.engine.memory import Lifetime, aligned, place
from everspike.engine.weights import QUADS, Constant, Layout, radix, round_up, ungrouped
from everspike.errors import ModelError
from everspike.graph import INPUT, Conv, Fire, Network, Signal, SpikeProduct
from everspike.graph.pool import Pool

Kernel = Literal["auto", "events", "dense"]

MAGIC = int.from_bytes(b"ESP1", "little")
SPAN = 4
"""The most steps that pass through the network together."""
SCALAR = Layout(4)
"""For microcontrollers."""
MOST_BYTES = 1 << 31
MOST_EVENTS = 1 << 24
"""An event has 24 bits for its position."""
LEAST_DENSITY = 0.1
"""Weights for events are left out if they would pay only with fewer inputs active than this."""

NO_BYTES, ROUND, UNIT, LIF, BURST = range(5)
_HEADER = struct.Struct("<18I")
_OPERATION = struct.Struct("<41I2f")
_NUMBERS = (
    *("rows", "columns", "down", "across", "padding", "peak", "finish", "burst", "added_zero"),
    *("membranes", "tiles", "tile_blocks", "heads", "run", "dense", "events", "start", "fill"),
    *("neurons", "leak", "scale"),
)
"""The last fields of an operation."""


@dataclass(frozen=True, eq=False)
class Plan:
    data: np.ndarray = field(repr=False)
    """Aligned bytes. They hold no pointers, and are the same on every machine."""
    outputs: tuple[int | None, ...]
    """The signal whose bytes each operation writes."""

    def places(self, **starts: Mapping[Any, int]) -> np.ndarray:
        """Where each operation's records go, as c/host.h has it, from where some signals' "counts",
        "trace" and "maps" start."""
        records = [starts.get(name, {}) for name in ("counts", "trace", "maps")]
        return np.array([[each.get(n, -1) for each in records] for n in self.outputs], np.int64)


def _zero(signal: Signal) -> int:
    return 128 if signal.low < 0 else 0


class _Packer:
    def __init__(self, network: Network, layout: Layout, kernel: Kernel, span: int) -> None:
        fusion = Fusion(network, span)
        self.network, self.layout, self.kernel, self.span = network, layout, kernel, span
        self.operations, self.signals = fusion.operations, fusion.signals
        self.constants: dict[int, Constant] = {}
        self.size = self._whole(_HEADER.size + _OPERATION.size * len(self.operations))
        self.memory = layout.vector  # An offset of 0 stands for none.

        readout = network.readout
        shapes = readout.pooled_shapes([self.signals[n] for n in readout.sources])
        self.terms = np.cumsum([0, *map(prod, shapes)]).tolist()
        self.pooled = self.products = self._reserve(4 * self.terms[-1])
        if readout.weight is not None:
            self.products = self._reserve(
                4 * layout.vector * prod(layout.tiling(len(readout.scale)))
            )
        self.membranes = {
            op: self._reserve(self._float_bytes(self.signals[op.output]))
            for op in self.operations
            if isinstance(op.finish, Fire) and op.output is not None and span < network.steps
        }
        self.cleared = self.memory
        offsets, size = place(self._lifetimes())
        self.offsets = {signal: self.cleared + offset for signal, offset in offsets.items()}
        self._reserve(size)

    def _whole(self, size: int) -> int:
        return round_up(size, self.layout.vector)

    def _reserve(self, size: int) -> int:
        offset, self.memory = self.memory, self.memory + self._whole(size)
        if self.memory >= MOST_BYTES:
            raise ModelError("the network needs more than 2 GB of working memory")
        return offset

    def _store(self, part: np.ndarray | Constant) -> int:
        constant = part if isinstance(part, Constant) else Constant(part)
        offset, self.size = self.size, self.size + self._whole(constant.array.nbytes)
        if self.size >= MOST_BYTES:
            raise ModelError("the network's weights take more than 2 GB")
        self.constants[offset] = constant
        return offset

    def _float_bytes(self, signal: Signal) -> int:
        return 4 * prod(signal.shape[:2]) * round_up(signal.shape[2], self.layout.pair)

    def _frame_bytes(self, signal: Signal) -> int:
        return signal.size if signal.is_integer else self._float_bytes(signal)

    def _is_still(self, op: Operation) -> bool:
        own = op.output if op.currents is None else op.currents
        return own is not None and self.signals[own].frames == 1

    def _lifetimes(self) -> dict[int, Lifetime]:
        """A still signal that later spans read again must outlive every operation."""
        first, last, end = dict[int, int](), dict[int, int](), len(self.operations)
        for index, op in enumerate(self.operations):
            first |= {signal: index for signal in (op.currents, op.output) if signal is not None}
            if op.output is not None:
                last[op.output] = index
            for signal in op.reads:
                last[signal] = max(index, last.get(signal, 0))
                again = self.span < self.network.steps and not self._is_still(op)
                if again and self.signals[signal].frames == 1:
                    first[signal], last[signal] = 0, end
        frames = {n: min(self.signals[n].frames, self.span) for n in last}
        sizes = {n: self._whole(frames[n] * self._frame_bytes(self.signals[n])) for n in last}
        return {n: Lifetime(first[n], last[n], sizes[n]) for n in last}

    def _tensor(self, index: int | None) -> tuple[int, int]:
        if index is None or index not in self.offsets:
            return 0, 0
        signal = self.signals[index]
        return self.offsets[index], self._frame_bytes(signal) * (signal.frames > 1)

    def _kernels(self, conv: Conv, source: Signal) -> tuple[bool, bool]:
        """Whether to pack the weights for events, and whether for the dense kernel."""
        if self.layout.is_scalar:
            picture = conv.source == INPUT and source.frames == 1 and source.shape[2] <= 3
            picture &= source.high == 255
            return not picture, picture
        band = len(conv.weight) * (source.shape[1] + 2 * conv.padding) * source.shape[2]
        if self.kernel == "dense" or source.low < 0 or band >= MOST_EVENTS:
            return False, True
        pays = self.layout.dot_cost / (1.2 + source.high / 64) > LEAST_DENSITY
        return self.kernel == "events" or pays, self.kernel != "events"

    def _takes_quads(self, conv: Conv, source: Signal) -> bool:
        """The dense kernel is faster only if nearly every input is active in some step."""
        layout, (_, width, channels) = self.layout, source.shape
        if self.kernel != "auto" or not layout.code & QUADS or min(source.frames, self.span) < SPAN:
            return False
        whole = channels % layout.pair == 0 and conv.weight.shape[3] >= layout.vector
        zeros = source.low >= 0 and not any(conv.fill)
        return whole and zeros and (width + conv.padding) * channels < MOST_EVENTS

    def _convolution(self, conv: Conv, kind: Kind) -> dict[str, float]:
        layout, source = self.layout, self.signals[conv.source]
        rows, columns, _, outputs = conv.weight.shape
        fields: dict[str, float] = {"rows": rows, "columns": columns, "padding": conv.padding}
        fields |= {"down": conv.stride, "across": conv.stride, "peak": source.high + _zero(source)}
        if kind == Kind.DEPTHWISE:
            fields["dense"] = self._store(layout.depthwise(conv.weight))
        elif self._takes_quads(conv, source):
            fields["run"] = radix(conv.weight, int(fields["peak"]))
            return fields | {"events": self._store(layout.quads(ungrouped(conv)))}
        else:
            weight, (events, dense) = ungrouped(conv), self._kernels(conv, source)
            fields["tiles"], fields["tile_blocks"] = layout.tiling(outputs)
            fields["events"] = events and self._store(layout.events(weight, fields["peak"] > 1))
            fields["dense"] = dense and self._store(layout.dense(weight))
            fields["run"] = dense and layout.run(weight, int(fields["peak"]))
        if _zero(source) or not layout.is_scalar:
            fields["start"] = self._store(layout.start(conv.weight, _zero(source)))
        fill = np.full(source.shape[2], np.add(conv.fill or 0, _zero(source)), np.uint8)
        if layout.is_scalar:
            fields["fill"] = bool(conv.padding and fill.any()) and self._store(fill)
        elif conv.padding or kind == Kind.DEPTHWISE:
            fields["fill"] = self._store(np.tile(fill, source.shape[1] + 2 * conv.padding))
        return fields

    def _finish(self, op: Operation, currents: Signal) -> dict[str, float]:
        finish, conv = op.finish, op.node if isinstance(op.node, Conv) else None
        fields: dict[str, float] = {"finish": NO_BYTES}
        levels = None
        if isinstance(finish, Fire):
            levels, how = finish.threshold, LIF if finish.burst == 1 else BURST
            if self.network.steps == 1 and currents.largest < 2**30 and (levels == 1).all():
                how = UNIT
            fields = {"finish": how, "burst": finish.burst, "leak": finish.leak}
            fields["membranes"] = self.membranes.get(op, 0)
        elif finish is not None:
            levels, fields = finish.gain, {"finish": ROUND}
        added = None
        if op.added_scale is not None:
            added = op.added_scale.scale
            fields["added_zero"] = _zero(self.signals[op.added_scale.source])
        scaling = (None, None) if conv is None else (conv.scale, conv.bias)
        table = self.layout.neurons(currents.shape[2], *scaling, levels, added)
        return fields | {"neurons": self._store(table)}

    def _operation(self, op: Operation) -> bytes:
        node, fields, currents = op.node, dict[str, float](), self._tensor(op.currents)
        own = op.output if op.currents is None else op.currents
        source = self.signals[op.sources[0]].shape if op.sources else (0, 0, 0)
        if own is None:
            rows, columns = self.network.readout.pools[op.term]
            fields = {"rows": rows, "columns": columns}
            result = source[0] // rows, source[1] // columns, source[2]
            currents = self.pooled + 4 * self.terms[op.term], 0
        else:
            result = self.signals[own].shape
        if isinstance(node, Conv):
            fields = self._convolution(node, op.kind)
        elif isinstance(node, Pool):
            fields = dict(zip(_NUMBERS, (*node.window, *node.stride, node.padding), strict=False))
        elif isinstance(node, SpikeProduct):
            fields = {"heads": node.heads, "scale": node.scale}
        if op.currents is not None:
            fields |= self._finish(op, self.signals[op.currents])
        added = (op.added, None) if op.added_scale is None else (None, op.added)
        tensors = [*map(self._tensor, (*op.sources, None, None, None)[:3] + added)]
        tensors += [currents, self._tensor(op.output)]
        places = (number for tensor in tensors for number in tensor)
        numbers = (fields.get(name, 0) for name in _NUMBERS)
        return _OPERATION.pack(op.kind, self._is_still(op), *places, *source, *result, *numbers)

    def _readout(self) -> tuple[int, ...]:
        """The header's last fields."""
        readout, weights, tiling, drift = self.network.readout, 0, (0, 0), 0
        if readout.weight is not None:
            weights = self._store(self.layout.events(readout.weight[None, None], valued=True))
            tiling = self.layout.tiling(len(readout.scale))
        pools = zip(readout.sources, readout.pools, strict=True)
        excess = [_zero(self.signals[source]) * prod(pool) for source, pool in pools]
        if any(excess):
            pooled = np.repeat(excess, np.diff(self.terms))
            products = pooled if readout.weight is None else pooled @ readout.weight
            drift = self._store((-products).astype(np.int32))
        return self.terms[-1], self.pooled, self.products, weights, *tiling, drift

    def plan(self) -> Plan:
        network, source = self.network, self.network.input
        operations, readout = b"".join(map(self._operation, self.operations)), self._readout()
        # The kernels may read a whole vector past the end of anything.
        data = aligned(self.size + self.layout.vector)
        timing = network.steps, self.span, source.frames, prod(source.shape[1:])
        sizes = network.feature_count, self.memory, self.cleared
        own = MAGIC, len(data), self.layout.code, len(self.operations)
        start = _HEADER.pack(*own, *timing, *sizes, *readout) + operations
        data[: len(start)] = np.frombuffer(start, np.uint8)
        for offset, constant in self.constants.items():
            constant.write(data[offset : offset + constant.array.nbytes])
        data.flags.writeable = False
        return Plan(data, tuple(op.output for op in self.operations))


def pack(network: Network, layout: Layout, kernel: Kernel = "auto", span: int = SPAN) -> Plan:
    """A longer `span`, up to `SPAN`, holds more frames of each signal at once. Membranes take
    memory only if it is less than the network's steps."""
    return _Packer(network, layout, kernel, min(span, SPAN, network.steps)).plan()
