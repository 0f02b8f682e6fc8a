"""Fit a conversion to the user's photos: levels for a budget of spikes, and perhaps fine-tuning."""

import math
import time
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from everspike.assemble import whitening
from everspike.nn import fused
from everspike.pretrained import bursts
from everspike.pretrained.bursts import Bursting
from everspike.pretrained.finetuning import Teacher
from everspike.pretrained.floats import FloatNetwork, tensor
from everspike.pretrained.original import Original
from everspike.pretrained.settings import Settings
from everspike.training import loop
from everspike.training.data import Samples
from everspike.training.kinds.images import PHOTOS

CALIBRATION_PIXELS = 64 * 128 * 128
"""These pass through the network together, so they bound the memory that calibration takes."""
ORIGINAL_SAMPLES = 512
"""The most photos that the original network sees, to say which features matter."""
TUNING_BATCH = 8
CHECKS = 64
"""The most photos that fine-tuning leaves alone, to check it on."""
MOST_EPOCHS = 100
"""Fine-tuning on the clock stops here, however much time is left."""
CHANGES = replace(PHOTOS, stretch=(0.15, 0.15), degrees=10, mirror=True)
"""The original answers for each changed photo, so a change need not keep the class."""


class Fitting:
    def __init__(self, original: Original, photos: Samples, settings: Settings, spikes: float):
        fused.keep_freed_memory()
        self.photos, self.settings = photos, settings
        self.order = np.random.default_rng(settings.seed).permutation(len(photos))
        network, seen = FloatNetwork.of(original), self.order[:ORIGINAL_SAMPLES]
        clock = time.monotonic()
        features = network.features(photos.read(seen))
        self.pace = (time.monotonic() - clock) / len(seen)
        """The original's seconds for a photo."""
        axes, factors = whitening.fit(features, photos.labels[seen], len(seen))
        head = tensor(np.eye(features.shape[1]) - axes.T * (1 - factors) @ axes)
        self.teacher = Teacher(network, head, spikes)

    def calibrate(self) -> Bursting:
        count, teacher = max(CALIBRATION_PIXELS // self.settings.size**2, 4), self.teacher
        torch.manual_seed(self.settings.seed)
        pictures = self._varied(np.resize(self.order, count), 0)
        return bursts.calibrate(teacher.original, pictures, teacher.head, teacher.spikes)

    def tune(self, start: Bursting, began: float) -> tuple[Bursting, float]:
        """The tuned network, and the epochs that it had."""
        settings = self.settings
        checks, rest = np.split(self.order, [min(math.ceil(len(self.order) / 10), CHECKS)])
        an_epoch = math.ceil(len(rest) / TUNING_BATCH)

        def batch(step: int) -> Tensor:
            order = np.random.default_rng([settings.seed, 0, step // an_epoch]).permutation(rest)
            return self._varied(np.array_split(order, an_epoch)[step % an_epoch], step + 1)

        seconds = math.inf
        if settings.minutes is not None:
            finishing = 8 + self.pace * (len(self.photos) + 8 * CHECKS)
            seconds = max(60 * settings.minutes - (time.monotonic() - began) - finishing, 1e-3)
        steps = (settings.epochs or MOST_EPOCHS) * an_epoch
        plan = loop.Schedule(steps, an_epoch, settings.seed, seconds)
        return self.teacher.tune(start, batch, self._varied(np.resize(checks, CHECKS), 0), plan)

    def _varied(self, indices: np.ndarray, step: int) -> Tensor:
        frames = torch.from_numpy(self.photos.read(indices)).float()
        return CHANGES(frames, np.random.default_rng([self.settings.seed, 1, step]))[0].contiguous()
