"""The optimisers, and how their rates follow a run's progress."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.nn import processes
from everspike.training.objective import Objective

WHITENING_FLOOR = 3e-4
"""Added to each direction's variance, as a share of the largest."""


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by the Newton-Schulz iteration of Jordan et al. (2024)."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    # Iterating on the small Gram matrix leaves only two products with the wide one.
    gram = matrix @ matrix.T
    identity = torch.eye(len(gram), device=gram.device)
    product = identity
    for remaining in (3, 2, 1, 0):
        factor = torch.addmm(3.4445 * identity - 4.775 * gram, gram, gram, alpha=2.0315)
        product = factor if product is identity else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    return product @ matrix


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalised steps, for convolutions that batch norm follows.

    Their scale does not matter, so each is held at a fixed norm, and `lr` is a relative step.
    PyTorch's own Muon takes only matrices, and works in bfloat16, which most CPUs lack.
    """

    def __init__(self, weights: Iterable[nn.Parameter], lr: float) -> None:
        super().__init__(weights, {"lr": lr, "momentum": 0.9})

    @torch.no_grad()
    def whiten(self, weight: nn.Parameter, images: Tensor, fresh: bool = True) -> None:
        """Train this convolution as if its patches of (image, row, column, channel) were white.

        Neighbouring pixels are so alike that edges would otherwise be learned late. The weight
        holds the whitening, so the network gains no layer. `fresh` weights start in that basis too.
        """
        rows, columns = weight.shape[2:]
        padded = functional.pad(images, (0, 0, 0, columns // 2, 0, rows // 2), "replicate")
        patches = padded.unfold(1, rows, 1).unfold(2, columns, 1).permute(0, 1, 2, 4, 5, 3)
        patches = patches.flatten(3).flatten(0, 2)
        mean = processes.mean(patches.mean(0))
        covariance = processes.mean((patches - mean).T @ (patches - mean) / len(patches))
        variances, axes = torch.linalg.eigh(covariance.double())
        spreads = (variances / (variances[-1] + 1e-30) + WHITENING_FLOOR).sqrt()
        state = self.state[weight]
        state["basis"], state["inverse"] = (
            (axes * spreads**n @ axes.T).to(weight) for n in (-1, 1)
        )
        if fresh:
            weight.copy_(_shaped(_rows(weight) @ state["basis"], weight))

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                state = self.state[weight]
                if "velocity" not in state:
                    state["velocity"], state["norm"] = torch.zeros_like(weight), self._norm(weight)
                velocity = state["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                ahead = _rows(weight.grad.lerp(velocity, group["momentum"]))
                basis = state.get("basis")
                update = orthogonalise(ahead if basis is None else ahead @ basis)
                update *= group["lr"] * state["norm"] / (update.norm() + 1e-12)
                weight -= _shaped(update if basis is None else update @ basis, weight)
                weight *= state["norm"] / self._norm(weight)

    def _norm(self, weight: Tensor) -> Tensor:
        inverse = self.state[weight].get("inverse")
        return (weight if inverse is None else _rows(weight) @ inverse).norm()


def _rows(weight: Tensor) -> Tensor:
    return weight.permute(0, 2, 3, 1).flatten(1)


def _shaped(rows: Tensor, like: Tensor) -> Tensor:
    return rows.unflatten(1, (*like.shape[2:], -1)).permute(0, 3, 1, 2)


class Optimizers:
    """Adam under a cosine, or Muon and AdamW under a ramp and a straight decline."""

    def __init__(self, objective: Objective, name: str | None) -> None:
        self.adam = name == "adam"
        self.pace = 1.0
        """Scales every rate."""
        self.all: list[torch.optim.Optimizer]
        if self.adam:
            self.all = [
                torch.optim.Adam(objective.parameters(), 1e-3, weight_decay=5e-4, fused=True)
            ]
        else:
            blocks = objective.backbone.blocks
            norms = [p for block in blocks for p in (block.gain, block.offset)]
            in_blocks = set(objective.backbone.layers.parameters())
            linear = [p for p in objective.parameters() if p not in in_blocks]
            groups: list[dict[str, Any]] = [
                {"params": norms, "lr": 1e-2, "weight_decay": 0},
                {"params": linear},
            ]
            self.all = [
                Muon([block.weight for block in blocks], 0.03),
                torch.optim.AdamW(groups, 2e-3, weight_decay=0.05, fused=True),
            ]
        self.peaks = [[group["lr"] for group in each.param_groups] for each in self.all]

    def whiten(self, weight: nn.Parameter, activity: Tensor, fresh: bool) -> None:
        """See `Muon.whiten`. Adam's recipe stays as published."""
        if isinstance(muon := self.all[0], Muon):
            muon.whiten(weight, activity.flatten(0, 1), fresh)

    def step(self, progress: float) -> None:
        if self.adam:
            share = (1 + math.cos(math.pi * progress)) / 2
        else:
            share = min(0.1 + progress / 0.03, 1 - progress)
        for optimizer, peaks in zip(self.all, self.peaks, strict=True):
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = self.pace * peak * share
            optimizer.step()
            optimizer.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"pace": self.pace, "all": [optimizer.state_dict() for optimizer in self.all]}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.pace = saved["pace"]
        for optimizer, state in zip(self.all, saved["all"], strict=True):
            optimizer.load_state_dict(state)
