"""One spiking layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.nn import bytewise, firing, fused

FEW_CHANNELS = 2
"""For so few inputs a CPU multiplies patches faster than it convolves."""


class SpikingBlock(nn.Module):
    """A convolution, batch norm over batch and time, neurons, and average pooling.

    It maps (frame, sample, height, width, channel) to (step, sample, height, width, channel).
    A single frame is convolved once and feeds the same current to every step.
    """

    threshold: Tensor
    mean: Tensor
    variance: Tensor
    batches: Tensor

    def __init__(
        self, inputs: int, outputs: int, how: firing.Firing, kernel: int = 3, stride: int = 1
    ) -> None:
        super().__init__()
        self.how, self.stride, self.padding = how, stride, kernel // 2
        weight = nn.Conv2d(inputs, outputs, kernel).weight.detach()
        self.weight = nn.Parameter(weight.contiguous(memory_format=torch.channels_last))
        # A burst has several thresholds to reach, so its currents start wider.
        self.gain = nn.Parameter(torch.full((outputs,), how.neuron.burst**0.5))
        self.offset = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("threshold", torch.ones(outputs))
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("variance", torch.ones(outputs))
        self.register_buffer("batches", torch.zeros(()))

    def convolve(self, activity: Tensor) -> Tensor:
        plain = self.stride == self.padding == 1
        if plain and activity.is_cpu and activity.shape[-1] <= FEW_CHANNELS:
            padded = functional.pad(activity, (0, 0, 1, 1, 1, 1))
            patches = padded.unfold(2, 3, 1).unfold(3, 3, 1).flatten(4)
            return patches @ self.weight.flatten(1).T
        currents = bytewise.convolve(activity, self.weight) if plain and self.training else None
        if currents is not None:
            return currents
        images = activity.flatten(0, 1).permute(0, 3, 1, 2)
        currents = functional.conv2d(images, self.weight, None, self.stride, self.padding)
        return currents.permute(0, 2, 3, 1).unflatten(0, activity.shape[:2])

    def affine(self) -> tuple[Tensor, Tensor]:
        """The scale and shift that batch norm applies outside training."""
        return firing.affine(self.gain, self.offset, self.mean, self.variance)

    def forward(self, activity: Tensor) -> Tensor:
        currents = self.convolve(activity)
        in_c = fused.supports(currents, self.how)
        if not self.training:
            fire = fused.fire if in_c and not torch.is_grad_enabled() else firing.fire
            return fire(currents, *self.affine(), self.threshold, self.how)
        given = currents, self.gain, self.offset, self.threshold, self.how
        if in_c:
            spikes, mean, variance = fused.normalise_and_fire(*given)
        else:
            fuse = not currents.is_cpu and firing.compiles(currents.device)
            spikes, mean, variance = firing.normalise_and_fire(*given, fuse=fuse)
        # A plain average at first, so that even a very short run ends with usable statistics.
        momentum = self.batches.add_(1).reciprocal().clamp(min=0.1)
        self.mean.lerp_(mean, momentum)
        self.variance.lerp_(variance, momentum)
        return spikes
