"""Count a network's operations on real samples, and put them in a report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from everspike.engine import Engine
from everspike.network import Network, cost
from everspike.network.cost import Cost

SHOTS = 5


class Meter:
    """Gathers where spikes fall, over any number of samples."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.samples = engine, 0
        network = engine.network
        self.maps = [np.zeros(shape[:2]) for shape in (network.input.shape[1:], *network.shapes)]

    def add(self, encoded: np.ndarray) -> None:
        self.samples += 1
        for total, spikes in zip(
            self.maps, [encoded > 0, *self.engine.trace(encoded)], strict=True
        ):
            total += spikes.sum(0, dtype=np.uint16).sum(-1)

    def costs(self) -> list[Cost]:
        """For the mean sample."""
        return cost.count(self.engine.network, [total / self.samples for total in self.maps])


def _row(part: Cost) -> dict[str, float]:
    return {**part._asdict(), "joules": part.joules, "dense_joules": part.dense_joules}


def energy_report(
    network: Network, costs: Sequence[Cost], classes: int, safa_rank: int
) -> dict[str, Any]:
    """Each stage, one prediction, and learning one class. `safa_rank` is 0 without SAFA-SNN."""
    features, forward = network.feature_count, cost.total(costs)
    # A prediction normalises its feature and compares it with every prototype.
    scoring = Cost(0, 0, (classes + 2) * features, (classes + 2) * features)
    # Learning sums the examples, then scales, normalises and perhaps projects their mean.
    # SAFA-SNN runs each example twice: once for the rates and once for the features.
    shaping = (3 + 2 * safa_rank) * features
    averaging = Cost(0, SHOTS * features, shaping, shaping + SHOTS * features)
    passes = [forward] * SHOTS * (2 if safa_rank else 1)
    names = [*(f"layer {n}" for n in range(1, len(costs))), "readout", "scoring"]
    neuron_steps = [network.steps * int(np.prod(shape)) for shape in network.shapes]
    layers: list[dict[str, Any]] = [
        {"name": name, **_row(part)} for name, part in zip(names, [*costs, scoring], strict=True)
    ]
    for layer, count in zip(layers, neuron_steps, strict=False):
        layer["firing_rate"] = layer["spikes"] / count
    return {
        "estimate": "operation counts at 0.9 pJ an accumulate and 4.6 pJ a multiply-accumulate",
        "layers": layers,
        "prediction": {
            **_row(cost.total([forward, scoring])),
            "firing_rate": forward.spikes / sum(neuron_steps),
        },
        "learning": {**_row(cost.total([*passes, averaging])), "examples": SHOTS},
    }
