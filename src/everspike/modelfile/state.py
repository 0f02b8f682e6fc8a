"""Everything that a model file holds, checked for consistency on construction."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np

from everspike.adaptation.regulation import Adaptation
from everspike.bank import Bank
from everspike.errors import ModelError
from everspike.graph import Cost, Input, Network
from everspike.inputs import Encoder, Format


def network_input(form: Format, encoder: Encoder) -> Input:
    """What a network receives when samples of this format pass through this encoder."""
    plain = Input(*form.shape)
    if encoder.code == "direct":
        return plain
    if plain.frames > 1:
        raise ModelError(f"the {encoder.code} encoder takes images or sound: events are spikes")
    return replace(plain, frames=encoder.steps, peak=encoder.peak, spiking=True)


def _fits(values: np.ndarray, shape: tuple[int, ...]) -> bool:
    return values.shape == shape and values.dtype == np.float32 and abs(values).max() < 1e20


@dataclass(frozen=True, eq=False)
class State:
    """It never changes, so a failed call has nothing to undo."""

    format: Format
    encoder: Encoder
    network: Network
    """As training left it."""
    base_rates: np.ndarray
    """float32: each channel's spikes on the base data, as a share of the most it can fire."""
    base_costs: tuple[Cost, ...]
    """The mean cost of a base sample in each layer and the readout."""
    bank: Bank
    training: dict[str, Any] = field(default_factory=dict)
    """The settings and results of training, for people to read."""
    adaptation: Adaptation | None = None
    """From `adapt`. It holds for one sensor alone."""

    def __post_init__(self) -> None:
        network, adaptation = self.network, self.adaptation
        channels, features = network.thresholds.shape, (network.feature_count,)
        faults = {
            "the preprocessing does not fit the network": (
                network_input(self.format, self.encoder) != network.input
            ),
            "the firing rates do not fit the network": not _fits(self.base_rates, channels),
            "the adaptation does not fit the network": adaptation is not None
            and not (
                0 < adaptation.gain < 1e3
                and _fits(adaptation.factors, channels)
                and adaptation.shift.shape == features
                and adaptation.shift.dtype == np.int64
                and type(adaptation.samples) is int
            ),
            "the operation counts do not fit the network": (
                len(self.base_costs) != len(network.layers) + 1
                or not all(isfinite(n) and n >= 0 for cost in self.base_costs for n in cost[:4])
            ),
            "the head does not fit the network": self.bank.head.size != network.feature_count,
            "the training record is not a mapping": not isinstance(self.training, dict),
        }
        for fault, found in faults.items():
            if found:
                raise ModelError(fault)

    @property
    def regulated(self) -> Network:
        """The network as learning has left it, before any adaptation."""
        return self.bank.method.network(self.network)

    @property
    def running(self) -> Network:
        """The network as the engine runs it."""
        return self.adaptation.apply(self.regulated) if self.adaptation else self.regulated

    def with_bank(self, bank: Bank) -> "State":
        return self if bank is self.bank else replace(self, bank=bank)

    @cached_property
    def identity(self) -> str:
        """A hash of all that decides a sample's features. Records hold wherever it is the same."""
        graph, arrays = self.network.to_file()
        # Earlier formats lacked these fields, and devices hold the identities that they gave.
        unused = ("centre", 0), ("varied", False)
        form = dict(each for each in asdict(self.format).items() if each not in unused)
        parts = self.format.kind, form, asdict(self.encoder), self.bank.method.name
        found = hashlib.sha256(json.dumps([*parts, graph], sort_keys=True).encode())
        for name in sorted(arrays):
            found.update(f"{name} {arrays[name].shape}".encode())
            found.update(arrays[name].tobytes())
        return found.hexdigest()
