"""Training speed and peak memory: our trainer beside the peers, each in a process of its own.

All take the same images through the same layers, with the TET loss and fused Adam. Ours draws
zeroth-order samples; the peers use their default surrogate gradient, which costs less.
"""

import os
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from everspike.bench.report import Result, Table
from everspike.bench.speed.peers import LAYOUTS, LIBRARIES, Peer
from everspike.bench.speed.subject import Subject, Terms, lif_chains
from everspike.bench.store import Store
from everspike.bench.timing import fresh_process, interleaved, peak_megabytes
from everspike.inputs import Encoder
from everspike.nn import Backbone, fused
from everspike.training import Recipe, lowering
from everspike.training.feed import as_activity
from everspike.training.loop import learn_batch
from everspike.training.methods.safa import Tet, tet_loss
from everspike.training.objective import LOGIT_SCALE
from everspike.training.optimizers import Optimizers

BATCH = 32
CLASSES = 60
WARM_UP_STEPS = 3
"""The first steps are slowed by touching new memory."""
# Far into the schedule the weights hardly move, so firing rates stay those of the model given.
PROGRESS = 0.99

Step = Callable[[], object]
_step: Step


def _batch(subject: Subject) -> np.ndarray:
    return np.resize(subject.frames(BATCH), (BATCH, *subject.network.input.shape))


def our_step(model: Path, data: Path, neuron: str) -> Step:
    subject = Subject(model, data)
    network, frames = subject.network, _batch(subject)
    dynamics = Recipe(method="safa", neuron=neuron).settled("image").dynamics()
    backbone = Backbone(subject.backbone, network.input.shape[1:], *dynamics)
    activity = as_activity(torch.from_numpy(frames).float(), Encoder())
    lowering.restore(backbone, network, activity)
    objective = Tet(backbone, CLASSES).train()
    labels = torch.arange(len(frames)) % CLASSES
    return partial(
        learn_batch, objective, Optimizers(objective, "adam"), activity, labels, PROGRESS
    )


def _their_step(model: Path, data: Path, library: str, layout: str, compiled: bool) -> Step:
    subject = Subject(model, data)
    network, frames = subject.network, _batch(subject)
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


def _race(model: Path, data: Path, terms: Terms) -> Result:
    threads, theirs = os.cpu_count() or 1, partial(_their_step, model, data)
    builders = {
        "Everspike, LIF": partial(our_step, model, data, "lif"),
        "Everspike, one-step bursts": partial(our_step, model, data, "burst"),
    }
    for library in LIBRARIES if terms.peers else ():
        for layout in LAYOUTS:
            builders[f"{library}, eager, {layout}"] = partial(theirs, library, layout, False)
        if terms.compiled:
            layout = "channels last"
            builders[f"{library}, compiled, {layout}"] = partial(theirs, library, layout, True)
    with ExitStack() as stack:
        workers = {name: stack.enter_context(fresh_process()) for name in builders}
        for name, build in builders.items():
            workers[name].submit(_start, build, threads).result()
        turns = {name: partial(_turn, worker) for name, worker in workers.items()}
        seconds = interleaved("Timing training", turns, terms.rounds)
        rows = [
            {
                "name": name,
                "images_per_second": BATCH / seconds[name],
                "peak_megabytes": worker.submit(peak_megabytes).result(),
            }
            for name, worker in workers.items()
        ]
    return {
        "backbone": Subject(model, data).backbone,
        "threads": threads,
        "batch": BATCH,
        "rows": rows,
    }


def measure(store: Store, subjects: list[Subject], terms: Terms) -> Result:
    for subject in lif_chains(subjects):
        return store.once(
            "training", partial(_race, terms=terms), model=subject.path, data=subject.data
        )
    return {}


def tables(part: Result) -> dict[str, Table]:
    speeds = {row["name"]: row["images_per_second"] for row in part["rows"]}
    peers = [speed for name, speed in speeds.items() if not name.startswith("Everspike")]
    rows = [["Trainer", "Images/s", "÷ fastest peer", "Peak MB"]]
    for row, (name, speed) in zip(part["rows"], speeds.items(), strict=True):
        ratio = f"{speed / max(peers):.2f}" if peers else "-"
        rows.append([name, f"{speed:.1f}", ratio, f"{row['peak_megabytes']:,.0f}"])
    title = f"Training {part['backbone']}: batch {part['batch']}, {part['threads']} threads"
    note = "The peers train LIF neurons in float32. Ours convolves in bytes, with AVX2 or VNNI."
    return {"training": Table(title, rows, note)}
