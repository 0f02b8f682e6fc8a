"""Batch norm, neurons and pooling in plain PyTorch: the definition, and the GPU's kernels.

Currents are (frame, sample, height, width, channel); spikes have a step for each frame, or all
the steps for a single frame.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from everspike.nn import processes
from everspike.nn.devices import first_line
from everspike.nn.neuron import Neuron
from everspike.progress import log

EPSILON = 1e-5


@dataclass(frozen=True)
class Firing:
    """What a layer does with its currents, apart from its parameters."""

    neuron: Neuron
    steps: int
    pool: tuple[int, int] = (1, 1)


def affine(gain: Tensor, offset: Tensor, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """Batch norm as one scale and one shift for each channel."""
    scale = gain * torch.rsqrt(variance + EPSILON)
    return scale, offset - mean * scale


def moments(currents: Tensor) -> Tensor:
    """Each channel's mean and mean square."""
    rows = currents.float().flatten(0, 3)
    return torch.stack([rows.mean(0), rows.square().mean(0)])


def average(spikes: Tensor, pool: tuple[int, int]) -> Tensor:
    """The mean of each whole window."""
    rows, columns = pool
    height, width = spikes.shape[2] // rows, spikes.shape[3] // columns
    windows = spikes[:, :, : height * rows, : width * columns].unflatten(3, (width, columns))
    return windows.unflatten(2, (height, rows)).mean((3, 5))


def fire(currents: Tensor, scale: Tensor, shift: Tensor, threshold: Tensor, how: Firing) -> Tensor:
    """The neurons' spikes, averaged over pooling windows. Voltages are always float32."""
    spikes = how.neuron.run(currents.float() * scale + shift, threshold, how.steps)
    return average(spikes, how.pool).to(currents.dtype)


@cache
def compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`function` as fused kernels, with a set for each layer's shape and any size of batch."""
    kernels = torch._dynamo.config.patch(recompile_limit=64)(torch.compile(function, dynamic=False))

    def call(currents: Tensor, *others: object) -> Tensor:
        torch._dynamo.maybe_mark_dynamic(currents, 1)
        return kernels(currents, *others)

    return call


@cache
def compiles(device: torch.device) -> bool:
    """Whether `compiled` works there. On a GPU it takes Triton, a C compiler and a recent card."""
    ones = torch.ones(1, 2, 2, 2, 8, device=device, requires_grad=True)
    try:
        with torch.enable_grad():
            compiled(moments)(ones).sum().backward()
    except Exception as error:  # each missing part has an error class of its own
        log.warning(f"torch.compile does not work here ({first_line(error)}): training without it.")
        return False
    return True


def normalise_and_fire(
    currents: Tensor, gain: Tensor, offset: Tensor, threshold: Tensor, how: Firing, fuse: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Spikes under the batch's own statistics, with that mean and variance."""
    mean, square = processes.mean((compiled(moments) if fuse else moments)(currents))
    variance = (square - mean.square()).clamp(min=0)
    scale, shift = affine(gain, offset, mean, variance)
    spikes = (compiled(fire) if fuse else fire)(currents, scale, shift, threshold, how)
    return spikes, mean.detach(), variance.detach()
