"""Labelled samples in tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Task:
    """Samples with whole-number labels. uint8 inputs are divided by 255 on their way in."""

    inputs: Tensor
    labels: Tensor
    logits: Tensor | None = None
    """What the network once said of each, for a method that remembers it."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | np.ndarray | slice) -> Task:
        logits = None if self.logits is None else self.logits[rows]
        return Task(self.inputs[rows], self.labels[rows], logits)

    def spread(self, most: int) -> Task:
        """Up to `most` samples, evenly spaced."""
        return self[np.linspace(0, len(self) - 1, min(most, len(self))).astype(np.int64)]

    @staticmethod
    def join(parts: Sequence[Task]) -> Task:
        return Task(torch.cat([p.inputs for p in parts]), torch.cat([p.labels for p in parts]))
