"""A frozen network as plain arrays, and what running it costs."""

from everspike.network.graph import Input, Network, Readout, SpikingConv

__all__ = ["Input", "Network", "Readout", "SpikingConv"]
