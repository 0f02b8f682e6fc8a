"""Train a method's network, go on with an interrupted run, or load the finished one."""

import time
from dataclasses import replace
from filecmp import cmp
from pathlib import Path

import torch

from everspike.bench import provenance
from everspike.bench.datasets.protocols import Protocol
from everspike.bench.store import Store
from everspike.model import Model, load
from everspike.progress import log
from everspike.storage import writing
from everspike.training import Recipe, checkpoint, plugins
from everspike.training.base_stage import BaseStage
from everspike.training.run import Job, trained
from everspike.training.sources import Listing


def path_of(store: Store, recipe: Recipe, protocol: Protocol) -> Path:
    record = recipe.record()
    terms = {
        "recipe": record,
        "classes": len(protocol.base),
        "code": plugins.files(record.values()),
    }
    return store.folder("network", **terms) / "network.espk"


def obtain(path: Path, recipe: Recipe, protocol: Protocol, device: str) -> BaseStage:
    if not path.exists():
        log.info(f"Training the network of '{recipe.method}' on {len(protocol.base):,} classes.")
        _train(path, recipe, protocol, device)
    model = load(path, torch.get_num_threads())
    weights = torch.load(path.with_suffix(".pt"), weights_only=True)
    recipe = replace(recipe, backbone=recipe.backbone or model.state.training["recipe"]["backbone"])
    objective = recipe.untrained(model.state.format, len(weights["classifier.weight"]))
    objective.eval().load_state_dict(weights)
    return BaseStage(model, objective, protocol.base)


def copy_out(path: Path, out: Path, name: str) -> None:
    """Put a network where people can find it, but never over one that they have changed."""
    copy = out / "networks" / f"{name.replace(':', '.')}.espk"
    copy.parent.mkdir(exist_ok=True)
    if copy.exists() and not any(
        cmp(copy, each, False) for each in out.glob(f"runs/*/{path.name}")
    ):
        log.warning(f"{copy} has been changed, and is left as it is. This run's network is {path}.")
        return
    with writing(copy, force=True) as file:
        file.write(path.read_bytes())


def _train(path: Path, recipe: Recipe, protocol: Protocol, asked_device: str) -> None:
    saved_at = checkpoint.path_for(path)
    listing = Listing(protocol.kind, protocol.base, protocol.validation)
    job = Job(listing, recipe, asked_device, to_resume="Repeat the command to go on.")
    with trained(job, saved_at, resume=True) as run:
        state, device = run.finisher.finish(run.record()), run.feed.device
    on_gpu = device.type == "cuda"
    cpu = provenance.circumstances()["hardware"]["cpu"]
    # The engine's accuracies say nothing about a network that it does not run.
    record = {
        k: v for k, v in state.training.items() if run.objective.spiking or "accuracy" not in k
    }
    record |= {
        "minutes": round((time.monotonic() - job.began + run.earlier_seconds) / 60, 2),
        "device": torch.cuda.get_device_name(device) if on_gpu else cpu,
        "threads": torch.get_num_threads(),
    }
    with writing(path.with_suffix(".pt"), force=True) as file:
        torch.save(run.objective.cpu().state_dict(), file)
    Model(replace(state, training=record)).save(path)
    saved_at.unlink()
