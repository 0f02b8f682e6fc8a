"""The spike, and three stand-ins for its derivative at a distance d = u - threshold."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

DELTA = 0.5
DRAWS = 5


def zeroth_order(distance: Tensor) -> Tensor:
    """The mean over draws z ~ N(0, 1) of |z| / (2 delta) where |d| < delta |z|."""
    total = torch.zeros_like(distance)
    for _ in range(DRAWS):
        draw = torch.randn_like(distance).abs()
        total = total + draw * (distance.abs() < DELTA * draw)
    return total / (2 * DELTA * DRAWS)


def zeroth_order_mean(distance: Tensor) -> Tensor:
    """The expectation of `zeroth_order`: the density of N(0, delta^2) at d."""
    return torch.exp(-0.5 * (distance / DELTA) ** 2) / (DELTA * math.sqrt(2 * math.pi))


def surrogate(distance: Tensor) -> Tensor:
    """The triangle max(0, 1 - |d|)."""
    return (1 - distance.abs()).clamp(min=0)


# The C kernel numbers them in this order.
GRADIENTS: dict[str, Callable[[Tensor], Tensor]] = {
    "zeroth-order": zeroth_order,
    "zeroth-order-mean": zeroth_order_mean,
    "surrogate": surrogate,
}


class _Spike(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, distance: Tensor, gradient: str) -> Tensor:
        ctx.save_for_backward(distance)
        ctx.gradient = gradient
        return (distance > 0).to(distance.dtype)

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor, None]:
        return incoming * GRADIENTS[ctx.gradient](ctx.saved_tensors[0]), None


def spike(distance: Tensor, gradient: str) -> Tensor:
    """1 where `distance` is positive. Random draws are made in the backward pass only."""
    return _Spike.apply(distance, gradient)


class _Staircase(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, currents: Tensor, burst: int) -> Tensor:
        ctx.save_for_backward(currents)
        ctx.burst = burst
        return currents.ceil().sub_(1).clamp_(0, burst)

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor, None]:
        (currents,) = ctx.saved_tensors
        return currents.minimum(ctx.burst + 1 - currents).clamp_(0, 1).mul_(incoming), None


def staircase(currents: Tensor, burst: int) -> Tensor:
    """One step from rest of `Neuron(burst=burst, gradient="surrogate")` at a threshold of 1, in
    closed form: its spikes are a staircase, and its triangles add up to a trapezium."""
    return _Staircase.apply(currents, burst)
