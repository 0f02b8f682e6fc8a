"""Train a method's network, go on with an interrupted run, or load the finished one."""

import logging
import time
from dataclasses import replace
from pathlib import Path

import torch

from everspike.bench.datasets.protocols import Protocol
from everspike.bench.fewshot.methods import NETWORKS
from everspike.bench.fewshot.subject import Subject
from everspike.bench.report import circumstances
from everspike.model import Model, load
from everspike.nn import Backbone, Rectifier
from everspike.storage import writing
from everspike.training import Recipe, checkpoint
from everspike.training.run import Job, trained

log = logging.getLogger("everspike")


def obtain(name: str, recipe: Recipe, protocol: Protocol, folder: Path) -> Subject:
    path, weights = folder / f"{name}.espk", folder / f"{name}.pt"
    if not path.exists():
        log.info(f"Training the network '{name}'.")
        _train(name, recipe, protocol, path, weights)
    model = load(path, torch.get_num_threads())
    subject = Subject(protocol, model, model.state.training)
    if name == "fact":
        subject.extras["virtual"] = torch.load(weights, weights_only=True)["virtual"].numpy()
    if name == "twin":
        frames, *shape = model.state.format.shape
        subject.twin = Backbone(
            recipe.backbone, (shape[0], shape[1], shape[2]), Rectifier(), frames
        )
        saved = torch.load(weights, weights_only=True)
        subject.twin.eval().load_state_dict(
            {key.partition(".")[2]: saved[key] for key in saved if key.startswith("backbone.")}
        )
        subject.record = {k: v for k, v in subject.record.items() if "accuracy" not in k}
    return subject


def _train(name: str, recipe: Recipe, protocol: Protocol, path: Path, weights: Path) -> None:
    saved_at = checkpoint.path_for(path)
    job = Job(
        protocol.kind,
        protocol.base,
        protocol.validation,
        recipe,
        NETWORKS[name][0],
        to_resume="Repeat the command to go on.",
    )
    with trained(job, saved_at, resume=True) as run:
        model, device = run.finisher.finish(run.record()), run.feed.device
    effort = {
        "minutes": round((time.monotonic() - job.began + run.earlier_seconds) / 60, 2),
        "device": (
            torch.cuda.get_device_name(device)
            if device.type == "cuda"
            else circumstances()["hardware"]["cpu"]
        ),
        "threads": torch.get_num_threads(),
    }
    if name in ("fact", "twin"):
        with writing(weights, force=True) as file:
            torch.save(run.objective.cpu().state_dict(), file)
    Model(replace(model.state, training=model.state.training | effort)).save(path)
    saved_at.unlink()
