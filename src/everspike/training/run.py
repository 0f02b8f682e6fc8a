"""A whole training run: read, train within the budget, lower, save."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import distributed, nn

from everspike.errors import InputError, ModelError
from everspike.inputs import Encoder, Sample
from everspike.model import Model, load
from everspike.modelfile.state import network_input
from everspike.nn import devices, fused, processes
from everspike.phrases import listed
from everspike.progress import log
from everspike.storage import check_target
from everspike.training import bursts_first, checkpoint, data, kinds, loop, lowering, methods
from everspike.training.data import Data
from everspike.training.feed import Fed, Feed
from everspike.training.finishing import Finisher
from everspike.training.optimizers import Optimizers
from everspike.training.recipe import DEFAULT_MINUTES, Recipe
from everspike.training.sources import Listing, Source, listing
from everspike.version import __version__

MOST_EPOCHS = 300
"""A run on the clock stops here, however much time is left."""
ENOUGH_CLASSES = 200
"""With fewer, training may make up more by turning or reversing samples."""
FINE_TUNING_PACE = 0.25
PENALTY_RAMP = 0.5
"""The share of a run from scratch over which the rate penalty grows to its full weight."""
CROPPED_SHARE = 0.8
"""Of a run from scratch, if its recipe starts with crops."""
START_UP_SECONDS = 5
GPU_THREADS = 100
"""A guess at how many of a CPU's a GPU is worth, for choosing a backbone."""


@dataclass(frozen=True)
class Job:
    listing: Listing
    recipe: Recipe
    device: str = "auto"
    background: Sequence[Sample] = ()
    sources: Sequence[Path] = ()
    """Files whose permissions limit the checkpoint's."""
    began: float = field(default_factory=time.monotonic)
    to_resume: str = "Add --resume to the same command to go on."


def train(
    source: Source,
    output: str | PathLike[str],
    recipe: Recipe | None = None,
    *,
    kind: str | None = None,
    start: str | PathLike[str] | None = None,
    background: Sequence[Sample] = (),
    resume: bool = False,
    force: bool = False,
    device: str = "auto",
) -> Model | None:
    """Train on a folder of classes, on samples by class name, or on (sample, label) pairs, and
    save the model. Samples in memory are images, unless `kind` says otherwise.

    `start` is a model whose network to go on from. `background` is sound to mix in, as files,
    folders or samples. Under torchrun only the first process saves and returns the model.
    """
    began, target, recipe = time.monotonic(), Path(output), recipe or Recipe()
    if not methods.find(recipe.method).ships:
        raise InputError(f"a device cannot run {recipe.record()['method']}: use bench fewshot")
    check_target(target, force)
    saved_at = checkpoint.path_for(target)
    if saved_at.exists() and not (resume or force):
        raise ModelError(
            f"{saved_at}: an interrupted run is here; use --resume, or --force to start again"
        )
    if resume and not saved_at.exists():
        log.info("There is no interrupted run to resume: starting from the beginning.")
    origin, sources = (None, []) if start is None else (load(start), [Path(start)])
    found = listing(source, origin.state.format.kind if origin else kind)
    job = Job(found, recipe, device, background, [target, *sources], began)
    with trained(job, saved_at, resume, origin) as run:
        if processes.rank() > 0:
            return None
        model = Model(run.finisher.finish(run.record()), sources=sources)
    model.save(target, force=force)
    saved_at.unlink(missing_ok=True)
    return model


@contextmanager
def trained(job: Job, saved_at: Path, resume: bool, origin: Model | None = None) -> Iterator["Run"]:
    """The run at the end of its training, with its data still open. It keeps a checkpoint."""
    (kind, classes, validation), recipe, saved = job.listing, job.recipe, None
    if resume and saved_at.exists():
        recipe, saved = checkpoint.read(saved_at, recipe)
    data.check_amount({name: len(files) for name, files in classes.items()}, fewest=1)
    device = devices.choose(job.device)
    if origin is not None:
        if not isinstance(origin.state.training.get("recipe"), dict):
            raise ModelError("train did not make the starting model's network: use update")
        recipe = recipe.following(origin.state.training["recipe"])
    recipe = recipe.settled(kind)
    form = origin.state.format if origin else recipe.front_end(kind, classes)
    samples = sum(map(len, classes.values()))
    threads = GPU_THREADS if device.type == "cuda" else _threads()
    recipe = recipe.sized(form, samples, threads, fresh=origin is None)
    if not origin and (advice := kinds.find(kind).advice(form, [*map(len, classes.values())])):
        log.warning(advice)
    encoder = Encoder(recipe.encoder, recipe.dynamics()[1], recipe.seed)
    network_input(form, encoder)  # refuses an unsuitable encoder before the data is read

    with ExitStack() as stack:
        prepared = data.prepare(form, classes, validation, recipe.seed, saved_at.parent)
        stack.enter_context(closing(prepared))
        fed = kinds.find(kind).fed(prepared, job.background, recipe.seed, saved_at.parent)
        stack.enter_context(closing(fed))
        stack.enter_context(_joined(device))
        run = Run(prepared, fed, encoder, recipe, device)
        if saved is not None:
            run.resume(saved, saved_at)
        else:
            run.begin(origin, job.began)
        if origin is not None:
            _say_what_goes(origin, prepared.names)
        try:
            run.fit(saved_at, job.sources)
        except KeyboardInterrupt:
            log.info(f"Interrupted. {job.to_resume}")
            raise
        yield run


def _threads() -> int:
    return torch.get_num_threads() * int(os.environ.get("WORLD_SIZE", "1"))


def _say_what_goes(origin: Model, names: Sequence[str]) -> None:
    classes = origin.state.bank.classes
    taught = [name for name in origin.classes if classes[name].taught]
    base = [name for name in classes.keys() - set(names) if not classes[name].taught]
    losses = []
    if taught:
        losses.append(f"what was taught to {listed(taught)}")
    if base:
        losses.append(f"{len(base):,} of its base classes")
    if losses:
        log.warning(
            f"The new model has only this data's classes. Of the starting model, it loses "
            f"{' and '.join(losses)}: update keeps them."
        )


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
        self, samples: Data, fed: Fed, encoder: Encoder, recipe: Recipe, device: torch.device
    ) -> None:
        assert recipe.batch_size
        if recipe.batch_size % processes.count():
            raise InputError(f"the batch size must divide among {processes.count()} processes")
        self.data, self.recipe, form = samples, recipe, samples.format
        few = len(samples.names) < ENOUGH_CLASSES
        variants = bool(recipe.variants) and recipe.objective.variants and few
        self.kind = kinds.find(form.kind)
        changes = self.kind.augmentation(form, samples.training, recipe.mirror, variants)
        samples = replace(samples, format=self.kind.taught_with(form, changes))
        self.feed = Feed(fed, changes, encoder, recipe.batch_size, device, recipe.objective.views)
        torch.manual_seed(recipe.seed)
        self.objective = recipe.untrained(form, len(samples.names), changes.variant_count)
        backbone = self.objective.to(device).backbone
        if self.objective.spiking:
            lowering.check_neurons(backbone)
        shipped = methods.find(recipe.method).device_half(recipe.record())
        self.finisher = Finisher(backbone, samples, encoder, shipped)
        self.optimizers = Optimizers(self.objective, recipe.optimizer)
        self.position, self.seconds = loop.Position(), math.inf
        self.bursting = False
        """In the first part of a run that starts with bursts."""
        self.earlier_seconds = 0.0
        """Of training before this start."""
        log.info(
            f"Training on {len(samples.training):,} samples of {len(samples.names):,} classes on "
            f"the {'GPU' if device.type == 'cuda' else 'CPU'}, "
            f"with {len(samples.held_out):,} held out."
        )

    def begin(self, origin: Model | None, began: float) -> None:
        if origin is not None:
            lowering.restore(self.objective.backbone, origin.state.running, self.feed.batch(0)[0])
            self.objective.aim_at_means(map(self.feed.batch, range(1, 41)))
            self.optimizers.pace = FINE_TUNING_PACE
        self._whiten(fresh=origin is None)
        finishing = self.finisher.seconds_needed()  # also proves that the engine can run it
        if origin is None and self.recipe.starts_with_bursts(self.data.format):
            self._begin_bursts()
        if self.recipe.epochs is None:
            budget = 60 * (self.recipe.minutes or DEFAULT_MINUTES)
            left = 0.98 * budget - (time.monotonic() - began) - finishing - START_UP_SECONDS
            if left < budget / 4:
                log.warning(
                    "Reading and measuring take most of the time given: this will run over."
                )
            self.seconds = processes.agree(max(left, budget / 4))

    def resume(self, saved: dict[str, Any], path: Path) -> None:
        if saved["data"] != self.feed.samples.fingerprint:
            raise ModelError(f"{path}: that run had other data; delete it to start again")
        if saved.get("version") != __version__:
            raise ModelError(f"{path}: another release began that run; delete it to start again")
        if saved["bursting"] or saved["teacher"]:
            self._begin_bursts()
        if saved["teacher"]:
            self._end_bursts().backbone.load_state_dict(saved["teacher"])
        self.objective.load_state_dict(saved["objective"])
        self.optimizers.load_state_dict(saved["optimizers"])
        self.position, self.seconds = loop.Position(**saved["position"]), saved["seconds"]
        self.earlier_seconds = self.position.seconds
        log.info(f"Resuming at {self.position.progress:.0%}.")

    def fit(self, path: Path, sources: Sequence[Path]) -> None:
        def save() -> None:
            teacher = self.objective.teacher
            if processes.rank() == 0:
                checkpoint.write(
                    path,
                    sources,
                    self.recipe,
                    version=__version__,
                    data=self.feed.samples.fingerprint,
                    objective=self.objective.state_dict(),
                    optimizers=self.optimizers.state_dict(),
                    position=asdict(self.position),
                    seconds=self.seconds,
                    bursting=self.bursting,
                    teacher=teacher and teacher.backbone.state_dict(),
                )

        runner: nn.Module = self.objective.train()
        if processes.count() > 1:
            runner = nn.parallel.DistributedDataParallel(runner, broadcast_buffers=False)

        crops = self.recipe.starts_with_crops(self.finisher.data.format)

        def learn(step: int, progress: float) -> float:
            if self.bursting and progress >= bursts_first.SHARE:
                self._end_bursts()
            if self.bursting:
                progress /= bursts_first.SHARE
            elif self.objective.teacher:
                progress = (progress - bursts_first.SHARE) / (1 - bursts_first.SHARE)
            # A network that knows nothing yet would answer the penalty by falling silent.
            fresh = self.optimizers.pace == 1
            ramp = min(progress / PENALTY_RAMP, 1) if fresh else 1
            most = bursts_first.BURST if self.bursting else 1
            self.objective.rate_penalty = self.recipe.rate_penalty * ramp / most
            batch = self.feed.batch(step, cropped=crops and fresh and progress < CROPPED_SHARE)
            return loop.learn_batch(runner, self.optimizers, *batch, progress)

        an_epoch = self.feed.steps_an_epoch
        steps = (self.recipe.epochs or MOST_EPOCHS) * an_epoch
        schedule = loop.Schedule(steps, an_epoch, self.recipe.seed, self.seconds)
        loop.fit(learn, self.position, schedule, save)
        if self.bursting:  # The run was too short to get to its own neurons.
            learn(self.position.step, bursts_first.SHARE)

    def _whiten(self, fresh: bool) -> None:
        if self.data.format.takes_photos and self.recipe.encoder == "direct":
            first = self.objective.backbone.blocks[0].weight
            self.optimizers.whiten(first, self.feed.batch(0)[0], fresh)

    def _begin_bursts(self) -> None:
        bursts_first.begin(self.objective.backbone)
        self.bursting = True

    def _end_bursts(self) -> bursts_first.Teacher:
        self.bursting, self.objective.teacher = False, bursts_first.Teacher(self.objective.backbone)
        self.optimizers = Optimizers(self.objective, self.recipe.optimizer)
        self.optimizers.pace = bursts_first.PACE
        self._whiten(fresh=False)
        return self.objective.teacher

    def record(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "recipe": self.recipe.record(),
            "samples": len(self.data.training),
            "epochs": round(self.position.step / self.feed.steps_an_epoch, 2),
            "mirrored": self.feed.augmentation.mirror,
        }
