"""Augmented, encoded batches. Each depends only on the seed and its step, so a run can resume."""

from functools import lru_cache
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from everspike.inputs import Encoder
from everspike.nn import processes
from everspike.training.augment import Augmentation
from everspike.training.data import Samples


class Fed(Protocol):
    """What training draws from: `Samples`, or copies of them that change with the epoch."""

    shape: tuple[int, int, int, int]
    labels: np.ndarray
    fingerprint: str
    """Of all that decides what `read` gives, so that a run resumes only on the same."""

    def __len__(self) -> int: ...
    def read(self, indices: np.ndarray, epoch: int) -> np.ndarray: ...
    def close(self) -> None: ...


def as_activity(frames: Tensor, encoder: Encoder) -> Tensor:
    """(sample, frame, ...) from 0 to 255, as a backbone takes it: (frame, sample, ...) up to 1."""
    if encoder.code != "direct":
        coded = [encoder.encode(sample) for sample in frames.round().byte().cpu().numpy()]
        frames = torch.from_numpy(np.stack(coded)).to(frames.device)
    return (frames / encoder.peak).transpose(0, 1).contiguous()


@lru_cache(maxsize=1)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


class Feed:
    """Every process draws and augments the same global batch, and keeps its own share of it."""

    def __init__(
        self,
        samples: Fed,
        augmentation: Augmentation,
        encoder: Encoder,
        batch_size: int,
        device: torch.device,
        views: int = 1,
    ) -> None:
        self.samples, self.augmentation, self.encoder = samples, augmentation, encoder
        self.device, self.views = device, views
        self.share = min(batch_size, len(samples)) // processes.count()
        self.batch_size = self.share * processes.count()
        self.steps_an_epoch = len(samples) // self.batch_size
        self.resident = None
        size = len(samples) * int(np.prod(samples.shape))
        on_gpu = device.type == "cuda"
        if (
            on_gpu
            and isinstance(samples, Samples)
            and size < torch.cuda.mem_get_info(device)[0] / 4
        ):
            self.resident = torch.empty(
                len(samples), *samples.shape, dtype=torch.uint8, device=device
            )
            for part, (frames, _) in zip(
                self.resident.split(1024), samples.batches(1024), strict=True
            ):
                part.copy_(torch.from_numpy(frames))

    def batch(self, step: int, cropped: bool = False) -> tuple[Tensor, Tensor]:
        epoch, position = divmod(step, self.steps_an_epoch)
        order = _order(len(self.samples), self.encoder.seed, epoch)
        indices = order[position * self.batch_size :][: self.batch_size]
        indices = indices.repeat(self.views)[: self.batch_size]
        if self.resident is None:
            frames = torch.from_numpy(self.samples.read(indices, epoch)).to(self.device)
        else:
            frames = self.resident[torch.from_numpy(indices)]
        random = np.random.default_rng([self.encoder.seed, 1, step])
        changes = self.augmentation.cropping(self.samples.shape) if cropped else self.augmentation
        frames, variants = changes(frames.float(), random)
        labels = torch.from_numpy(self.samples.labels[indices]).to(self.device)
        labels = labels * self.augmentation.variant_count + variants
        own = slice(processes.rank() * self.share, (processes.rank() + 1) * self.share)
        return as_activity(frames[own], self.encoder), labels[own]
