"""A 3x3 convolution that trains in bytes, where a CPU multiplies several times as many at once.

Spikes are small whole numbers already. Weights are rounded to int8 as they will be for the engine,
and the gradient passes straight through that rounding. Gradients are rounded at random, which
leaves their mean as it is and adds far less noise than drawing a batch does.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from everspike.nn import _bytes, processes

LEVELS = 4
"""A spike that has passed through a 2x2 average is a whole number of quarters."""
_BLOCK = 32
_MAX_CHANNELS = 4096
_MIDDLE = 128
MOST_PRODUCT = _bytes.most_product()
"""Of two bytes: 0 without kernels, and with AVX2 half of what VNNI takes."""


def convolve(activity: Tensor, weight: Tensor) -> Tensor | None:
    """For (frame, sample, height, width, channel), padded by 1. None where the kernels cannot:
    without AVX2, for channels that are no multiple of 32, or for anything but spikes."""
    if not (
        MOST_PRODUCT
        and all(each.is_cpu and each.dtype == torch.float32 for each in (activity, weight))
        and weight.shape[1:] == (activity.shape[-1], 3, 3)
        and all(count <= _MAX_CHANNELS and count % _BLOCK == 0 for count in weight.shape[:2])
    ):
        return None
    images = activity.detach().flatten(0, 1).contiguous()
    spikes = _bordered(images)
    peak = _bytes.from_spikes(images.shape, images.numpy(), LEVELS, spikes.numpy(), _threads())
    if not 0 <= 128 * peak <= MOST_PRODUCT:
        return None
    return _Convolution.apply(activity, weight, spikes, peak)


def _threads() -> int:
    return torch.get_num_threads()


def _bordered(images: Tensor) -> Tensor:
    count, height, width, channels = images.shape
    return images.new_empty(count, height + 2, width + 2, channels, dtype=torch.uint8)


def _inner(bordered: Tensor) -> tuple[int, ...]:
    return tuple(bordered[:, 1:-1, 1:-1].shape)


def _rounded(rows: Tensor, most: int = 127) -> tuple[Tensor, Tensor]:
    """Whole numbers within `most`, and the size of one unit in each row."""
    unit = rows.abs().amax(1).clamp(min=1e-30) / most
    return (rows / unit[:, None]).round_(), unit


def _multiply(source: Tensor, peak: int, rows: Tensor, zero: int, scale: Tensor) -> Tensor:
    """Convolve bordered bytes, in which `zero` stands for 0, with (output, tap and input)."""
    shape, start = _inner(source), (rows.sum(1) * -zero).int()
    # Four neighbouring bytes move as one word.
    words = rows.to(torch.int8).view(torch.int32)
    packed = words.unflatten(0, (-1, _BLOCK)).transpose(1, 2).contiguous()
    out = scale.new_empty(*shape[:3], len(rows))
    arrays = packed.numpy(), start.numpy(), scale.numpy(), out.numpy()
    _bytes.convolve(shape, source.numpy(), peak, len(rows), *arrays, _threads())
    return out


def _round_at_random(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Bordered bytes and each channel's unit. Processes round as one would on the whole batch."""
    frames, samples = gradient.shape[:2]
    images = gradient.flatten(0, 1).contiguous()
    largest, rounded = images.new_empty(images.shape[-1]), _bordered(images)
    _bytes.largest(images.shape, images.numpy(), largest.numpy(), _threads())
    unit = processes.largest(largest).clamp(min=1e-30) / 127
    own = torch.arange(samples) + processes.rank() * samples
    places = own * frames + torch.arange(frames)[:, None]
    noise = int(torch.randint(2**32, ())), places.numpy()
    factor = unit.reciprocal().numpy()
    _bytes.from_gradient(images.shape, images.numpy(), factor, *noise, rounded.numpy(), _threads())
    return rounded, unit


class _Convolution(torch.autograd.Function):
    """Reads `spikes`; `activity` only gives the shape and receives the gradient."""

    @staticmethod
    def forward(ctx: Any, activity: Tensor, weight: Tensor, spikes: Tensor, peak: int) -> Tensor:
        rows, unit = _rounded(weight.detach().permute(0, 2, 3, 1).flatten(1).contiguous())
        ctx.save_for_backward(spikes, weight)
        ctx.peak = peak
        return _multiply(spikes, peak, rows, 0, unit / LEVELS).unflatten(0, activity.shape[:2])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        spikes, weight = ctx.saved_tensors
        (rounded, unit), (outputs, inputs) = _round_at_random(gradient), weight.shape[:2]
        to_activity = to_weight = None
        if ctx.needs_input_grad[0]:
            taps = weight.permute(0, 2, 3, 1).flatten(1) * unit[:, None]
            turned = taps.T.contiguous().view(9, inputs, outputs).flip(0).transpose(0, 1)
            rows, scale = _rounded(turned.flatten(1), min(MOST_PRODUCT // 255, 127))
            to_activity = _multiply(rounded, 255, rows, _MIDDLE, scale)
            to_activity = to_activity.unflatten(0, gradient.shape[:2])
        if ctx.needs_input_grad[1]:
            sums = unit.new_empty(9 * inputs, outputs)
            given = spikes.numpy(), ctx.peak, outputs, rounded.numpy(), sums.numpy()
            _bytes.correlate(_inner(spikes), *given, _threads())
            rows = sums.mul_(unit / LEVELS).T.contiguous()
            to_weight = rows.view(outputs, 3, 3, inputs).permute(0, 3, 1, 2)
        return to_activity, to_weight, None, None
