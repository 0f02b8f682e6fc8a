"""A 3x3 convolution that trains faster on a CPU by skipping the zeros among its input spikes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from everspike.nn import _sparse

_LANES = 16  # The kernels take channels in whole vectors.
_MAX_CHANNELS = 8192

# Past these limits torch's dense kernels are about as fast, or faster.
_MIN_CHANNELS = 32
_MIN_PIXELS = 256  # for each thread, to repay rearranging the weights
_WIDTHS = range(4, 129)  # Narrower images are mostly padding; wider rows overflow the L1 cache.


def spike_conv2d(spikes: Tensor, weight: Tensor) -> Tensor:
    """`F.conv2d(spikes, weight, padding=1)`, event-driven whenever that is faster.

    The event-driven path needs float32 on a CPU with AVX-512, 3x3 weights, channel counts that
    are multiples of 16 and an input that is sparse enough. Its result is channels-last, equals
    torch's within rounding and is repeatable for a given number of threads. It keeps only the
    non-zero spikes for the backward pass, and has no second derivative.
    """
    if _kernels_apply(spikes, weight) and _shape_pays(spikes, weight):
        masks, values = _compress(spikes)
        if values.numel() <= _max_density(len(weight)) * spikes.numel():
            # The copy lets go of the dense-sized buffer that `values` is a view of.
            return _SparseConv.apply(spikes, weight, masks, values.clone())
    return F.conv2d(spikes, weight, padding=1)


def _kernels_apply(spikes: Tensor, weight: Tensor) -> bool:
    return (
        not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and not torch.is_autocast_enabled("cpu")
        and _sparse.supported()
        and all(t.is_cpu and t.dtype == torch.float32 and t.ndim == 4 for t in (spikes, weight))
        and spikes.numel() > 0
        and weight.shape[1:] == (spikes.shape[1], 3, 3)
        and all(0 < count <= _MAX_CHANNELS and count % _LANES == 0 for count in weight.shape[:2])
    )


def _shape_pays(spikes: Tensor, weight: Tensor) -> bool:
    images, _, height, width = spikes.shape
    threads = torch.get_num_threads()
    return (
        images >= threads  # The forward pass gives each thread whole images.
        and images * height * width >= _MIN_PIXELS * threads
        and width in _WIDTHS
        and min(weight.shape[:2]) >= _MIN_CHANNELS
    )


def _max_density(outputs: int) -> float:
    """The share of non-zero inputs at which torch is as fast, fitted on an Ice Lake Xeon.

    A multiply-add from memory runs at about 0.55 of the speed of torch's, which reuse registers,
    and listing a spike costs about as much as applying it to 20 outputs.
    """
    return 0.55 * outputs / (outputs + 20)


def _pixels(activations: Tensor) -> np.ndarray:
    """(N, C, H, W) as a contiguous (N, H, W, C) array, which is a view if it is channels-last."""
    return activations.detach().permute(0, 2, 3, 1).contiguous().numpy()


def _empty(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """A buffer for the kernels, whatever torch's default device and dtype are."""
    return torch.empty(shape, dtype=dtype, device="cpu")


def _compress(spikes: Tensor) -> tuple[Tensor, Tensor]:
    """A bit for each element in channels-last order, and the elements that are not zero."""
    masks = _empty(spikes.numel() // _LANES, dtype=torch.int16)
    values = _empty(spikes.numel())
    count = _sparse.compress(
        _pixels(spikes), masks.numpy(), values.numpy(), torch.get_num_threads()
    )
    return masks, values[:count]


class _SparseConv(torch.autograd.Function):
    """Reads `masks` and `values`; `spikes` only gives the shape and receives the gradient."""

    @staticmethod
    def forward(ctx: Any, spikes: Tensor, weight: Tensor, masks: Tensor, values: Tensor) -> Tensor:
        images, inputs, height, width = spikes.shape
        outputs = len(weight)
        ctx.shape = (images, height, width, inputs, outputs)
        ctx.save_for_backward(weight, masks, values)
        tiles = weight.detach().unflatten(0, (-1, _LANES)).movedim(1, -1).contiguous()
        output = spikes.new_empty_strided(
            (images, outputs, height, width),
            (height * width * outputs, 1, width * outputs, outputs),
        )
        _sparse.forward(
            ctx.shape,
            masks.numpy(),
            values.numpy(),
            tiles.numpy(),
            _pixels(output),
            torch.get_num_threads(),
        )
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        weight, masks, values = ctx.saved_tensors
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        spikes_gradient = weight_gradient = None
        if ctx.needs_input_grad[0]:
            spikes_gradient = F.conv_transpose2d(gradient, weight, padding=1)
        if ctx.needs_input_grad[1]:
            outputs, inputs = weight.shape[:2]
            tiles = _empty(outputs // _LANES, inputs, 3, 3, _LANES)
            _sparse.weight_gradient(
                ctx.shape,
                masks.numpy(),
                values.numpy(),
                _pixels(gradient),
                tiles.numpy(),
                torch.get_num_threads(),
            )
            # In the weight's own layout, so that autograd need not copy it again.
            weight_gradient = torch.empty_like(weight)
            weight_gradient.unflatten(0, (-1, _LANES)).copy_(tiles.movedim(-1, 1))
        return spikes_gradient, weight_gradient, None, None
