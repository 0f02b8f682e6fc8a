"""A frozen network as tagged nodes on plain arrays: what it computes, and what that costs."""

from everspike.graph.add import Add
from everspike.graph.builder import Builder
from everspike.graph.conv import Conv
from everspike.graph.cost import Cost
from everspike.graph.fire import Fire
from everspike.graph.network import Network
from everspike.graph.node import INPUT, Input, Node, Signal
from everspike.graph.pool import MaxPool, SumPool
from everspike.graph.readout import Readout
from everspike.graph.rounding import Round
from everspike.graph.scale import Scale
from everspike.graph.spike_product import SpikeProduct

__all__ = [
    "INPUT",
    "Add",
    "Builder",
    "Conv",
    "Cost",
    "Fire",
    "Input",
    "MaxPool",
    "Network",
    "Node",
    "Readout",
    "Round",
    "Scale",
    "Signal",
    "SpikeProduct",
    "SumPool",
]
