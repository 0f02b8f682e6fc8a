"""Fuse a network's nodes into the operations that the C core runs.

An operation that makes currents can also add one other term to them, keep them, and fire or round
them. So a convolution, its shortcut and its neurons are usually one pass over memory.
"""

from collections import Counter
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import singledispatchmethod

from everspike.errors import ModelError
from everspike.graph import (
    INPUT,
    Add,
    Conv,
    Fire,
    MaxPool,
    Network,
    Node,
    Round,
    Scale,
    Signal,
    SpikeProduct,
    SumPool,
)

Kind = IntEnum(
    "Kind",
    "CONVOLVE DEPTHWISE RELAY MAX_CURRENTS SPIKE_PRODUCT LOAD ADD_BYTES SUM_BYTES MAX_BYTES GATHER",
    start=0,
)
"""In the order of c/plan.h."""


@dataclass(eq=False)
class Operation:
    """Signals go by their nodes' indices. Those that only fusing needs come after the last node."""

    kind: Kind
    sources: tuple[int, ...]
    node: Node | None = None
    """What gives it its weights, window or heads."""
    added: int | None = None
    added_scale: Scale | None = None
    """Turns `added` from bytes into currents."""
    currents: int | None = None
    finish: Fire | Round | None = None
    output: int | None = None
    """The bytes that it writes."""
    term: int = 0
    """Which of the readout's sources a gather is for."""

    @property
    def reads(self) -> tuple[int, ...]:
        return self.sources if self.added is None else (*self.sources, self.added)


class Fusion:
    """A network's operations in running order, for spans of `span` steps."""

    def __init__(self, network: Network, span: int) -> None:
        self.network, self.span, self.signals = network, span, dict(network.signals)
        self.operations: list[Operation] = []
        self._readers = Counter(source for node in network.nodes for source in node.reads)
        self._makers: dict[int, Operation] = {}
        self._scales: dict[int, Scale] = {}
        self._emit(Operation(Kind.LOAD, (), output=INPUT))
        for index, node in enumerate(network.nodes):
            self._fuse(node, index)
        for term, source in enumerate(network.readout.sources):
            for part in self._bytes(source):
                self._emit(Operation(Kind.GATHER, (part,), term=term))

    def _emit(self, operation: Operation) -> Operation:
        self.operations.append(operation)
        return self._amend(operation)

    def _amend(self, operation: Operation, **fields: object) -> Operation:
        vars(operation).update(fields)
        for signal in (operation.currents, operation.output):
            if signal is not None:
                self._makers[signal] = operation
        return operation

    def _new_signal(self, signal: Signal) -> int:
        self.signals[index := len(self.signals) - 1] = signal
        self._readers[index] = 1
        return index

    def _bytes(self, index: int) -> tuple[int, ...]:
        """The signals whose sum this one is. A sum that does not fit a byte is never stored."""
        return (index,) if self.signals[index].is_bytes else self.network.nodes[index].reads

    def _maker(self, index: int) -> Operation:
        """The operation that makes these currents. A scale waits for this, in case it is added."""
        if index not in self._makers:
            self._emit(Operation(Kind.RELAY, (), currents=index, **self._term(index)))
        return self._makers[index]

    def _term(self, index: int) -> dict:
        """The fields of an operation that adds these currents."""
        scale = self._scales.get(index)
        return {"added": index if scale is None else scale.source, "added_scale": scale}

    def _add_currents(self, first: int, second: int, total: int) -> None:
        for own, other in ((first, second), (second, first)):
            if own in self._scales or self._readers[own] > 1:
                continue
            maker, term = self._maker(own), self._term(other)
            ready = self._makers[term["added"]] in self.operations[: self.operations.index(maker)]
            fits = self.signals[own].frames == self.signals[total].frames
            if ready and fits and maker.added is None:
                self._amend(maker, currents=total, **term)
                return
        if first in self._scales:
            first, second = second, first
        self._maker(first)
        self._emit(Operation(Kind.RELAY, (first,), currents=total, **self._term(second)))

    @singledispatchmethod
    def _fuse(self, node: Node, index: int) -> None:
        raise ModelError(f"node {index}: the engine cannot run a {node.TAG}")

    @_fuse.register
    def _(self, node: Conv, index: int) -> None:
        depthwise = node.weight.shape[2] == 1 and node.groups == node.weight.shape[3] > 1
        kind = Kind.DEPTHWISE if depthwise else Kind.CONVOLVE
        self._emit(Operation(kind, node.reads, node, currents=index))

    @_fuse.register
    def _(self, node: SpikeProduct, index: int) -> None:
        self._emit(Operation(Kind.SPIKE_PRODUCT, node.reads, node, currents=index))

    @_fuse.register
    def _(self, node: Scale, index: int) -> None:
        self._scales[index] = node

    @_fuse.register
    def _(self, node: SumPool, index: int) -> None:
        self._emit(Operation(Kind.SUM_BYTES, node.reads, node, output=index))

    @_fuse.register
    def _(self, node: MaxPool, index: int) -> None:
        if self.signals[index].is_integer:
            self._emit(Operation(Kind.MAX_BYTES, node.reads, node, output=index))
            return
        self._maker(node.source)
        self._emit(Operation(Kind.MAX_CURRENTS, node.reads, node, currents=index))

    @_fuse.register
    def _(self, node: Add, index: int) -> None:
        signal, total = self.signals[index], node.sources[0]
        if signal.is_integer and not signal.is_bytes:
            return
        for position, term in enumerate(node.sources[1:], 2):
            frames = max(self.signals[total].frames, self.signals[term].frames)
            last = position == len(node.sources)
            earlier, total = (
                total,
                index if last else self._new_signal(signal._replace(frames=frames)),
            )
            if signal.is_integer:
                self._emit(Operation(Kind.ADD_BYTES, (earlier, term), output=total))
            else:
                self._add_currents(earlier, term, total)

    @_fuse.register(Fire)
    @_fuse.register(Round)
    def _(self, node: Fire | Round, index: int) -> None:
        maker, source = self._maker(node.source), self.signals[node.source]
        # Currents that every span sees are made once, and kept.
        held = source.frames < self.signals[index].frames and self.span < self.network.steps
        pooled = maker.kind == Kind.MAX_CURRENTS and maker.added is None
        alone = self.network.steps == self._readers[node.source] == 1
        if pooled and alone and isinstance(node, Fire):
            self._fire_before_pooling(node, index, maker)
        elif maker.finish is None and not held:
            self._amend(maker, finish=node, output=index)
        else:
            currents = self._new_signal(source._replace(frames=self.signals[index].frames))
            relay = Operation(Kind.RELAY, node.reads, currents=currents, finish=node, output=index)
            self._emit(relay)

    def _fire_before_pooling(self, node: Fire, index: int, pool: Operation) -> None:
        """In one step, the largest current fires the most. Bytes are quicker to pool."""
        (source,) = pool.sources
        self.operations.remove(pool)
        spikes = self._new_signal(self.signals[index]._replace(shape=self.signals[source].shape))
        self._fuse(replace(node, source=source), spikes)
        self._emit(Operation(Kind.MAX_BYTES, (spikes,), pool.node, output=index))
