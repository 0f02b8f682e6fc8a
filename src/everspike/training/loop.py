"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from everspike.errors import EverspikeError
from everspike.nn import processes
from everspike.progress import bar
from everspike.training.optimizers import Optimizers

CHECKPOINT_SECONDS = 20


@dataclass
class Position:
    step: int = 0
    progress: float = 0.0
    """From 0 to 1. The learning rate follows it."""
    seconds: float = 0.0
    """On the loop's clock, over all of a run's starts."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    steps_an_epoch: int
    seed: int
    """With the step's number, it seeds PyTorch before each step, so that a run can resume."""
    seconds: float = math.inf


def seed_torch(*entropy: int) -> int:
    """Seed PyTorch from several numbers, mixed into the 32 bits that its CPU generator keeps."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    torch.manual_seed(seed)
    return seed


def learn_batch(
    objective: nn.Module, optimizers: Optimizers, activity: Tensor, labels: Tensor, progress: float
) -> float:
    mixed = activity.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast(activity.device.type, torch.bfloat16, enabled=mixed):
        loss = objective(activity, labels)
    loss.backward()
    optimizers.step(progress)
    return loss.item()


def fit(
    learn: Callable[[int, float], float],
    position: Position,
    schedule: Schedule,
    checkpoint: Callable[[], None],
    title: str = "Training",
) -> None:
    """Call `learn(step, progress)`, which returns a loss, until the steps or the seconds run out.

    Each step advances the progress by the larger of its shares of the two, so the learning rate
    reaches zero at the end, however the machine's speed changes on the way. The clock starts after
    the first step, in which a GPU compiles its kernels.
    """
    steps, seconds = schedule.steps, schedule.seconds
    clock, saved = None, time.monotonic()
    with bar(title, 1.0) as show:
        while position.progress < 1:
            seed_torch(schedule.seed, position.step)
            loss = learn(position.step, position.progress)
            if not math.isfinite(loss):
                raise EverspikeError("training diverged: the loss is not finite")
            now = time.monotonic()
            # Processes must agree on the time, or they would stop at different steps.
            spent = 0.0 if clock is None else processes.agree(now - clock)
            clock, position.step = now, position.step + 1
            position.seconds += spent
            position.progress = min(max(position.step / steps, position.seconds / seconds), 1)
            epoch = position.step / schedule.steps_an_epoch
            show(position.progress, f"epoch {epoch:.1f}, loss {loss:.3f}")
            if position.step == 1 or position.progress == 1 or now - saved > CHECKPOINT_SECONDS:
                checkpoint()
                saved = now
