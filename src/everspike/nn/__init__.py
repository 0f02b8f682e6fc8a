"""Spiking neurons, layers and backbones for PyTorch."""

from everspike.nn.backbones import Backbone, Plan
from everspike.nn.block import SpikingBlock
from everspike.nn.firing import Firing
from everspike.nn.neuron import Neuron, Rectifier

__all__ = ["Backbone", "Firing", "Neuron", "Plan", "Rectifier", "SpikingBlock"]
