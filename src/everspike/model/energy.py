"""A model's operation counts as a report: each stage, one prediction, and learning one class."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from everspike.graph import Cost, cost
from everspike.modelfile.state import State

SHOTS = 5


def _shared(multiplies: int) -> Cost:
    """Work that is the same with spikes and without."""
    return Cost(0, 0, multiplies, multiplies, multiplies)


def energy_report(state: State, costs: Sequence[Cost]) -> dict[str, Any]:
    network, bank, forward = state.network, state.bank, cost.total(costs)
    features, method = network.feature_count, bank.method
    head = 2 * bank.head.axes.size
    # A prediction normalises its feature and compares it with every prototype and rival.
    scoring = _shared(head + (len(bank.classes) + len(bank.head.rivals) + 2) * features)
    # Learning sums the examples, then scales and normalises their mean.
    sums = SHOTS * features
    shaping = _shared(head + 3 * features + method.shaping(features))
    views = len(state.format.views(np.zeros(state.format.shape, np.uint8)))
    learning = [*[forward] * SHOTS * views * method.passes, Cost(0, sums, 0, sums, sums), shaping]
    names = [*(f"layer {n}" for n in range(1, len(costs))), "readout", "scoring"]
    neuron_steps = [network.steps * prod(shape) for shape in network.shapes]
    layers: list[dict[str, Any]] = [
        {"name": name, **part.row()} for name, part in zip(names, [*costs, scoring], strict=True)
    ]
    for layer, count in zip(layers, neuron_steps, strict=False):
        layer["firing_rate"] = layer["spikes"] / count
    return {
        "estimate": "operation counts at 0.9 pJ an accumulate and 4.6 pJ a multiply-accumulate",
        "layers": layers,
        "prediction": {
            **cost.total([forward, scoring]).row(),
            "firing_rate": forward.spikes / sum(neuron_steps),
        },
        "learning": {**cost.total(learning).row(), "examples": SHOTS},
    }
