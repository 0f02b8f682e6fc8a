"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from everspike.errors import EverspikeError
from everspike.nn import processes
from everspike.progress import bar
from everspike.training.feed import Feed
from everspike.training.objective import Objective
from everspike.training.optimizers import Optimizers

CHECKPOINT_SECONDS = 20


@dataclass
class Position:
    step: int = 0
    progress: float = 0.0
    """From 0 to 1. The learning rate follows it."""
    seconds: float = 0.0
    """Spent in the loop, over all of a run's starts."""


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
    objective: Objective,
    optimizers: Optimizers,
    feed: Feed,
    position: Position,
    limits: tuple[int, float],
    checkpoint: Callable[[], None],
) -> None:
    """Train until `limits`, in steps and in seconds, whichever comes first.

    Each step advances the progress by the larger of its shares of the two, so the learning rate
    reaches zero at the end, however the machine's speed changes on the way.
    """
    steps, seconds = limits
    runner: nn.Module = objective.train()
    if processes.count() > 1:
        runner = nn.parallel.DistributedDataParallel(objective, broadcast_buffers=False)
    clock = saved = time.monotonic()
    with bar("Training", 1.0) as show:
        while position.progress < 1:
            torch.manual_seed(feed.encoder.seed << 32 | position.step)
            loss = learn_batch(runner, optimizers, *feed.batch(position.step), position.progress)
            if not math.isfinite(loss):
                raise EverspikeError("training diverged: the loss is not finite")
            now = time.monotonic()
            # Processes must agree on the time, or they would stop at different steps.
            spent = processes.mean(torch.tensor(now - clock, device=feed.device)).item()
            clock, position.step = now, position.step + 1
            position.seconds += spent
            position.progress = min(max(position.step / steps, position.seconds / seconds), 1)
            epoch = position.step / feed.steps_an_epoch
            show(position.progress, f"epoch {epoch:.1f}, loss {loss:.3f}")
            if position.step == 1 or position.progress == 1 or now - saved > CHECKPOINT_SECONDS:
                checkpoint()
                saved = now
