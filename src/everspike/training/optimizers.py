"""The optimisers, and how their rates follow a run's progress."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from everspike.training.objective import Objective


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
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                state = self.state[weight]
                if not state:
                    state["velocity"], state["norm"] = torch.zeros_like(weight), weight.norm()
                velocity = state["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                ahead = weight.grad.lerp(velocity, group["momentum"]).permute(0, 2, 3, 1)
                update = orthogonalise(ahead.flatten(1)).reshape(ahead.shape).permute(0, 3, 1, 2)
                weight -= update * (group["lr"] * state["norm"] / (update.norm() + 1e-12))
                weight *= state["norm"] / weight.norm()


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
