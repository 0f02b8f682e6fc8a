"""Fine-tune a bursting network to give the original's features with the spikes that it is allowed.

It needs no labels, and so leaves the photos fit for judging the classes afterwards.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from everspike.pretrained.bursts import Bursting
from everspike.pretrained.floats import BATCH, FloatNetwork
from everspike.training import loop

RATES = {"weight": 1e-4, "bias": 1e-2, "threshold": 2e-2, "gain": 3e-3}
"""Adam's steps: in a neuron's typical weight, in spikes, and the last two in logarithms."""

log = logging.getLogger("everspike")


class _Student:
    """Learns relative changes, since folding batch norm left channels of every scale."""

    def __init__(self, start: Bursting) -> None:
        self.start, weights = start, start.network.weights
        given = zip(start.network.original.layers[1:], start.units, strict=False)
        units = [unit if layer.conv.groups == 1 else unit[:, None] for layer, unit in given]
        self.sizes = [
            (weight * unit).square().mean((1, 2, 3), keepdim=True).sqrt() / unit
            for weight, unit in zip(weights, [torch.ones(1), *units], strict=True)
        ]
        self.changes = {
            name: [
                torch.zeros_like(like, requires_grad=True)
                for like in (weights if name == "weight" else start.units)
            ]
            for name in RATES
        }

    def network(self) -> Bursting:
        start, weights, biases, thresholds, units = self.start, [], [], [], []
        for index, size in enumerate(self.sizes):
            weight, bias, threshold, gain = (self.changes[name][index] for name in RATES)
            weights.append(start.network.weights[index].addcmul(weight, size))
            biases.append(start.network.biases[index] + (bias * start.thresholds[index]).flatten())
            thresholds.append(start.thresholds[index] * threshold.exp())
            units.append(start.units[index] * (threshold + gain).exp())
        network = replace(start.network, weights=weights, biases=biases)
        return replace(start, network=network, thresholds=thresholds, units=units)


@dataclass(frozen=True, eq=False)
class Teacher:
    original: FloatNetwork
    head: Tensor
    """Errors count as they do after this map."""
    spikes: float
    """What a neuron may fire on average."""

    def tune(
        self, start: Bursting, batch: Callable[[int], Tensor], checks: Tensor, plan: loop.Schedule
    ) -> tuple[Bursting, float]:
        """The tuned network and its epochs, or `start` if that is better on `checks`."""
        student, position, recent = _Student(start), loop.Position(), 1.0
        groups = [{"params": changes} for changes in student.changes.values()]
        optimizer = torch.optim.Adam(groups, fused=True)

        def learn(step: int, progress: float) -> float:
            nonlocal recent
            error, share = self._miss(student.network(), batch(step))
            # The price of a spike rises while recent batches fire too much, and falls otherwise.
            recent += 0.2 * (share.item() - recent)
            (error.log() + max(1 + 15 * (recent - 1), 0) * share).backward()
            for group, rate in zip(optimizer.param_groups, RATES.values(), strict=True):
                group["lr"] = rate * min((step + 1) / 5, 1) * (1 - progress)
            optimizer.step()
            optimizer.zero_grad()
            return error.item()

        loop.fit(learn, position, plan, lambda: None, "Fine-tuning")
        with torch.no_grad():
            tuned = student.network()
            before, after = (
                sum(self._miss(network, part)[0].item() for part in checks.split(BATCH))
                for network in (start, tuned)
            )
        if not after < before:
            log.info("Fine-tuning did not help on the photos kept to check it, so it is left out.")
            return start, 0.0
        log.info(f"Fine-tuning removed {1 - after / before:.0%} of the conversion's error.")
        return tuned, position.step / plan.steps_an_epoch

    def _miss(self, network: Bursting, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The features' squared error, and the spikes as a share of those allowed. The mean is
        geometric, so that photos with large features do not outweigh the rest."""
        features, spikes = network(pictures)
        error = (features - self.original(pictures)) @ self.head
        return (error.square().sum(1) + 1e-20).log().mean().exp(), spikes / self.spikes
