"""A whole training run: read, train within the budget, lower, save."""

import logging
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import distributed, nn

from everspike.decoders.folders import find_classes
from everspike.decoders.names import class_name
from everspike.errors import InputError, ModelError
from everspike.inputs import Encoder, Format
from everspike.model import Model, load
from everspike.model.state import network_input
from everspike.nn import Backbone, devices, fused, processes
from everspike.storage import check_target, locked
from everspike.training import checkpoint, data, loop, lowering
from everspike.training.data import Classes, Data
from everspike.training.feed import Feed
from everspike.training.finishing import Finisher
from everspike.training.kinds import KINDS
from everspike.training.objective import Objective
from everspike.training.optimizers import Optimizers
from everspike.training.recipe import DEFAULT_MINUTES, Recipe
from everspike.version import __version__

MOST_EPOCHS = 300
"""A run on the clock stops here, however much time is left."""
ENOUGH_CLASSES = 200
"""With fewer, training makes up more by turning or reversing samples."""
FINE_TUNING_PACE = 0.25
START_UP_SECONDS = 5

log = logging.getLogger("everspike")


@dataclass(frozen=True)
class Job:
    kind: str
    classes: Classes
    validation: Classes
    recipe: Recipe
    objective: type[Objective] = Objective
    device: str = "auto"
    sources: Sequence[Path] = ()
    """Files whose permissions limit the checkpoint's."""
    began: float = field(default_factory=time.monotonic)
    to_resume: str = "Add --resume to the same command to go on."


def train(
    source: str | PathLike[str] | Classes,
    output: str | PathLike[str],
    recipe: Recipe | None = None,
    *,
    kind: str = "image",
    start: str | PathLike[str] | None = None,
    resume: bool = False,
    force: bool = False,
    device: str = "auto",
) -> Model | None:
    """Train on a folder of classes, or on samples of one `kind` by class name, and save the model.

    `start` is a model whose network to go on from. Under torchrun only the first process saves and
    returns the model.
    """
    began, target = time.monotonic(), Path(output)
    check_target(target, force)
    saved_at = checkpoint.path_for(target)
    if saved_at.exists() and not (resume or force):
        raise ModelError(
            f"{saved_at}: an interrupted run is here; use --resume, or --force to start again"
        )
    if resume and not saved_at.exists():
        log.info("There is no interrupted run to resume: starting from the beginning.")
    validation: Classes = {}
    if isinstance(source, str | PathLike):
        kind, classes = find_classes(source)
        validation = find_classes(source, kind, "val").files
    else:
        classes = {class_name(name): list(samples) for name, samples in source.items()}
    sources = [target] if start is None else [target, Path(start)]
    job = Job(kind, classes, validation, recipe or Recipe(), Objective, device, sources, began)
    with trained(job, saved_at, resume, None if start is None else load(start)) as run:
        if processes.rank() > 0:
            return None
        model = run.finisher.finish(run.record())
    with locked(target):
        check_target(target, force)
        model.save(target)
    saved_at.unlink(missing_ok=True)
    return model


@contextmanager
def trained(job: Job, saved_at: Path, resume: bool, origin: Model | None = None) -> Iterator["Run"]:
    """The run at the end of its training, with its data still open. It keeps a checkpoint."""
    recipe, saved = job.recipe, None
    if resume and saved_at.exists():
        recipe, saved = checkpoint.read(saved_at, recipe)
    data.check_amount({name: len(files) for name, files in job.classes.items()}, fewest=1)
    device = devices.choose(job.device)
    if origin is not None:
        if "origin" in origin.state.training:
            raise ModelError("a converted ResNet cannot be trained further: convert it again")
        recipe = recipe.following(origin.state.training.get("recipe", {}))
    recipe = recipe.settled(job.kind)
    form = origin.state.format if origin else recipe.front_end(job.kind, job.classes)
    encoder = Encoder(recipe.encoder, recipe.dynamics()[1], recipe.seed)
    network_input(form, encoder)  # refuses an unsuitable encoder before the data is read

    prepared = data.prepare(form, job.classes, job.validation, recipe.seed, saved_at.parent)
    with closing(prepared), _joined(device):
        run = Run(prepared, encoder, recipe, device, job.objective)
        if saved is not None:
            run.resume(saved, saved_at)
        else:
            run.begin(origin, job.began)
        try:
            run.fit(saved_at, job.sources)
        except KeyboardInterrupt:
            log.info(f"Interrupted. {job.to_resume}")
            raise
        yield run


@contextmanager
def _joined(device: torch.device) -> Iterator[None]:
    """Under torchrun, this process's place in the group."""
    fused.keep_freed_memory()
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


class Run:
    def __init__(
        self,
        samples: Data,
        encoder: Encoder,
        recipe: Recipe,
        device: torch.device,
        objective: type[Objective],
    ) -> None:
        if recipe.batch_size % processes.count():
            raise InputError(f"the batch size must divide among {processes.count()} processes")
        form: Format = samples.format
        self.data, self.recipe, is_safa = samples, recipe, recipe.method == "safa"
        whitened = objective is Objective and not is_safa
        variants = whitened and len(samples.names) < ENOUGH_CLASSES
        changes = KINDS[form.kind].augmentation(form, samples.training, recipe.mirror, variants)
        self.feed = Feed(
            samples.training, changes, encoder, recipe.batch_size, device, objective.views
        )
        torch.manual_seed(recipe.seed)
        backbone = Backbone(recipe.backbone, form.shape[1:], *objective.dynamics(recipe))
        outputs = len(samples.names) * changes.variant_count
        self.objective = objective(backbone, outputs, is_safa, recipe.rate_penalty).to(device)
        self.objective.scale = recipe.logit_scale or self.objective.scale
        self.finisher = Finisher(backbone, samples, encoder, recipe, whitened)
        self.optimizers = Optimizers(self.objective, recipe.optimizer)
        self.position, self.seconds = loop.Position(), math.inf
        self.earlier_seconds = 0.0
        """Of training before this start."""
        log.info(
            f"Training on {len(samples.training):,} samples of {len(samples.names):,} classes on "
            f"the {'GPU' if device.type == 'cuda' else 'CPU'}, "
            f"with {len(samples.held_out):,} held out."
        )

    def begin(self, origin: Model | None, began: float) -> None:
        if origin is not None:
            lowering.restore(self.objective.backbone, origin.engine.network, self.feed.batch(0)[0])
            self.objective.aim_at_means(map(self.feed.batch, range(1, 41)))
            self.optimizers.pace = FINE_TUNING_PACE
        finishing = self.finisher.seconds_needed()  # also proves that the engine can run it
        if self.recipe.epochs is None:
            budget = 60 * (self.recipe.minutes or DEFAULT_MINUTES)
            left = 0.98 * budget - (time.monotonic() - began) - finishing - START_UP_SECONDS
            if left < budget / 4:
                log.warning(
                    "Reading and measuring take most of the time given: this will run over."
                )
            self.seconds = processes.agree(max(left, budget / 4))

    def resume(self, saved: dict[str, Any], path: Path) -> None:
        if saved["data"] != self.data.training.fingerprint:
            raise ModelError(f"{path}: that run had other data; delete it to start again")
        if saved.get("version") != __version__:
            raise ModelError(f"{path}: another release began that run; delete it to start again")
        self.objective.load_state_dict(saved["objective"])
        self.optimizers.load_state_dict(saved["optimizers"])
        self.position, self.seconds = loop.Position(**saved["position"]), saved["seconds"]
        self.earlier_seconds = self.position.seconds
        log.info(f"Resuming at {self.position.progress:.0%}.")

    def fit(self, path: Path, sources: Sequence[Path]) -> None:
        def save() -> None:
            if processes.rank() == 0:
                checkpoint.write(
                    path,
                    sources,
                    self.recipe,
                    version=__version__,
                    data=self.data.training.fingerprint,
                    objective=self.objective.state_dict(),
                    optimizers=self.optimizers.state_dict(),
                    position=asdict(self.position),
                    seconds=self.seconds,
                )

        runner: nn.Module = self.objective.train()
        if processes.count() > 1:
            runner = nn.parallel.DistributedDataParallel(runner, broadcast_buffers=False)

        def learn(step: int, progress: float) -> float:
            return loop.learn_batch(runner, self.optimizers, *self.feed.batch(step), progress)

        an_epoch = self.feed.steps_an_epoch
        steps = (self.recipe.epochs or MOST_EPOCHS) * an_epoch
        schedule = loop.Schedule(steps, an_epoch, self.recipe.seed, self.seconds)
        loop.fit(learn, self.position, schedule, save)

    def record(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "recipe": asdict(self.recipe),
            "samples": len(self.data.training),
            "epochs": round(self.position.step / self.feed.steps_an_epoch, 2),
            "mirrored": self.feed.augmentation.mirror,
        }
