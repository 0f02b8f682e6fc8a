"""Training speed and peak memory: our trainer beside the peers, each in a process of its own.

All take the same images through the same layers, with the TET loss and fused Adam. Ours draws
zeroth-order samples; the peers use their default surrogate gradient, which costs less.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from everspike.bench.peers import LAYOUTS, LIBRARIES, Peer
from everspike.bench.subject import Subject
from everspike.bench.timing import fresh_process, interleaved, peak_megabytes
from everspike.inputs import Encoder
from everspike.network import Network
from everspike.nn import Backbone, fused
from everspike.training import Recipe, lowering
from everspike.training.feed import as_activity
from everspike.training.loop import learn_batch
from everspike.training.objective import LOGIT_SCALE, Objective, tet_loss
from everspike.training.optimizers import Optimizers

BATCH = 32
CLASSES = 60
WARM_UP_STEPS = 3
"""The first steps are slowed by touching new memory."""
# Far into the schedule the weights hardly move, so firing rates stay those of the model given.
PROGRESS = 0.99

Step = Callable[[], object]
_step: Step


def _ours(backbone_name: str, neuron: str, network: Network, frames: np.ndarray) -> Step:
    dynamics = Recipe(method="safa", neuron=neuron).settled("image").dynamics()
    backbone = Backbone(backbone_name, network.input.shape[1:], *dynamics)
    activity = as_activity(torch.from_numpy(frames).float(), Encoder())
    lowering.restore(backbone, network, activity)
    objective = Objective(backbone, CLASSES, safa=True, rate_penalty=0).train()
    labels = torch.arange(len(frames)) % CLASSES
    return partial(learn_batch, objective, Optimizers(objective), activity, labels, PROGRESS)


def _theirs(
    library: str, layout: str, compiled: bool, network: Network, frames: np.ndarray
) -> Step:
    classifier = nn.Linear(network.feature_count, CLASSES, bias=False)
    module = nn.Sequential(Peer(network, library, layout, training=True), classifier)
    optimizer = torch.optim.Adam(module.parameters(), 1e-6, weight_decay=5e-4, fused=True)
    forward = torch.compile(module) if compiled else module
    images, labels = torch.from_numpy(frames[:, 0]), torch.arange(len(frames)) % CLASSES

    def step() -> None:
        tet_loss(LOGIT_SCALE * forward(images), labels).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def _start(build: Callable[[], Step], threads: int) -> None:
    global _step
    torch.set_num_threads(threads)
    fused.keep_freed_memory()
    _step = build()
    for _ in range(WARM_UP_STEPS):
        _step()


def _advance() -> None:
    _step()


def _turn(worker: Executor) -> None:
    worker.submit(_advance).result()


def measure(
    subject: Subject, backbone: str, threads: int, rounds: int, peers: bool, compiled: bool
) -> dict[str, Any]:
    network = next(iter(subject.models.values())).engine.network
    frames = subject.frames[np.linspace(0, len(subject.frames) - 1, BATCH).astype(int)]
    builders: dict[str, Callable[..., Step]] = {
        "Everspike, LIF": partial(_ours, backbone, "lif"),
        "Everspike, burst": partial(_ours, backbone, "burst"),
    }
    for library in LIBRARIES if peers else ():
        for layout in LAYOUTS:
            builders[f"{library}, eager, {layout}"] = partial(_theirs, library, layout, False)
        if compiled:
            builders[f"{library}, compiled, channels last"] = partial(
                _theirs, library, "channels last", True
            )
    with ExitStack() as stack:
        workers = {name: stack.enter_context(fresh_process()) for name in builders}
        for name, build in builders.items():
            workers[name].submit(_start, partial(build, network, frames), threads).result()
        turns = {name: partial(_turn, worker) for name, worker in workers.items()}
        seconds = interleaved("Timing training", turns, rounds)
        rows = [
            {
                "name": name,
                "images_per_second": BATCH / seconds[name],
                "peak_megabytes": worker.submit(peak_megabytes).result(),
            }
            for name, worker in workers.items()
        ]
    return {"threads": threads, "batch": BATCH, "rows": rows}
