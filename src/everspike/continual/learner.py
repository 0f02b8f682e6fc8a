"""A network, its methods and the tasks so far, trained through the one loop."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from everspike import storage
from everspike.continual.context import Augment, Context
from everspike.continual.hooks import SCENARIOS, Method, Phase, Step
from everspike.continual.methods import check, describe, parse
from everspike.continual.net import Net, frozen
from everspike.continual.task import Task
from everspike.errors import InputError, ModelError
from everspike.training import loop

ADAM = partial(torch.optim.Adam, fused=True)


@dataclass
class _Place:
    """How far the training of an unfinished task has come."""

    samples: int
    phase: int = 0
    position: loop.Position = field(default_factory=loop.Position)
    optimizer: dict[str, Any] | None = None


class Learner:
    """Trains `body`, which is a `Backbone` or any module from a batch to (sample, feature).

    The learner adds a linear head, and grows it as labels arrive. In each phase the learning rate
    falls in a straight line to zero. `augment` changes a batch of scaled inputs, recalled ones too.
    """

    def __init__(
        self,
        body: nn.Module,
        methods: str | Sequence[Method] = "replay",
        scenario: str = "class",
        *,
        epochs: int = 2,
        batch_size: int = 128,
        rate: float = 1e-3,
        seed: int = 0,
        optimizer: Callable[..., torch.optim.Optimizer] = ADAM,
        augment: Augment | None = None,
    ) -> None:
        if scenario not in SCENARIOS:
            raise InputError(f"unknown scenario '{scenario}': choose from {', '.join(SCENARIOS)}")
        if epochs < 1 or batch_size < 2 or seed < 0 or not 0 < rate < float("inf"):
            raise InputError("needs an epoch, batches of two, a rate above 0, and a seed from 0")
        self.methods = parse(methods) if isinstance(methods, str) else list(methods)
        check(self.methods, scenario)
        self.net, self.scenario = Net(body), scenario
        self.epochs, self.batch_size, self.rate, self.seed = epochs, batch_size, rate, seed
        self.optimizer = optimizer
        self.context = Context(self.net, scenario, batch_size, augment)
        self.labels, self.tasks = self.context.labels, self.context.tasks
        self._own: Path | None = None
        """The checkpoint that it last loaded or saved, and so may replace."""
        self._place: _Place | None = None

    @property
    def finished(self) -> int:
        """How many tasks it has learned to the end."""
        return len(self.tasks) - (self._place is not None)

    def learn(
        self, task: Task, checkpoint: str | PathLike[str] | None = None, *, force: bool = False
    ) -> None:
        """Train on the next task, or go on with an unfinished one. `checkpoint` is saved every
        20 seconds and at the end."""
        labels = self._checked(task)
        if checkpoint is not None:
            storage.check_target(Path(checkpoint), force or self._owns(checkpoint))
            self._own = Path(checkpoint).resolve() if force else self._own
        if self._place is None:
            for method in self.methods:
                method.vet(self.context, task)
            self.open(labels, task.inputs.shape[1:])
            self._place = _Place(len(task))
            for method in self.methods:
                method.begin(self.context, self._numbered(task))
        elif (self._place.samples, labels) != (len(task), self._labels_of(self.tasks[-1])):
            raise InputError("another task was left unfinished: give that one again first")
        task = self._numbered(task)
        plans = (method.phases(self.context, task) for method in self.methods)
        for number, phase in enumerate(next(filter(None, plans), [Phase(task)])):
            if number > self._place.phase:
                self._place = _Place(len(task), number)
            if number == self._place.phase:
                self._fit(phase, self._place, checkpoint)
        self._seed("end")
        self.net.eval()
        for method in self.methods:
            method.end(self.context, task)
        self._place = self.context.teacher = None
        if checkpoint is not None:
            self.save(checkpoint)

    @torch.no_grad()
    def scores(self, inputs: Tensor, task: int | None = None) -> Tensor:
        """(sample, output). Only the task scenario takes `task`, the number of one it has met."""
        if not self.tasks:
            raise ModelError("the learner has not learned a task yet")
        if self.scenario != "task" and task is not None:
            raise InputError(f"the {self.scenario} scenario hides which task a sample is from")
        if self.scenario == "task" and task not in range(len(self.tasks)):
            raise InputError(f"the task scenario needs a task from 0 to {len(self.tasks) - 1}")
        features = self.context.features(inputs)
        own = (method.scores(self.context, features) for method in self.methods)
        scores = next((each for each in own if each is not None), self.net.head(features))
        return (
            scores if task is None else scores.masked_fill(self.context.owners != task, -torch.inf)
        )

    def predict(self, inputs: Tensor, task: int | None = None) -> Tensor:
        return torch.tensor(self.labels)[self.scores(inputs, task).argmax(1).cpu()]

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Everything needed to go on, which includes any samples that a method has stored.

        Only `force` replaces a file other than the one that this learner last loaded or saved.
        """
        saved = {
            "settings": self._settings(),
            "shape": self.context.shape,
            "tasks": [self._labels_of(outputs) for outputs in self.tasks],
            "net": self.net.state_dict(),
            "teacher": self.context.teacher and self.context.teacher.state_dict(),
            "methods": [method.state_dict() for method in self.methods],
            "place": self._place and asdict(self._place),
        }
        target, sources = Path(path), [self._own] if self._own else []
        with storage.writing(target, force=force or self._owns(path), sources=sources) as file:
            torch.save(saved, file)
        self._own = target.resolve()

    def load(self, path: str | PathLike[str]) -> None:
        """Continue a saved learner in this new one, which has the same body and settings.

        The body may be on another device.
        """
        if self.tasks:
            raise ModelError("only a learner that has learned nothing can load another")
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
            for name, value in self._settings().items():
                if saved["settings"][name] != value:
                    raise ModelError(f"{path}: that learner had {name} = {saved['settings'][name]}")
            for labels in saved["tasks"]:
                self.open(labels, saved["shape"])
            self.net.load_state_dict(saved["net"])
        except (RuntimeError, pickle.UnpicklingError, EOFError, LookupError, TypeError):
            raise ModelError(f"{path}: is damaged, or holds another network") from None
        for method, state in zip(self.methods, saved["methods"], strict=True):
            method.restore(state, self.context.like.device)
        if saved["teacher"] is None:
            self.context.teacher = None
        elif self.context.teacher is not None:
            self.context.teacher.load_state_dict(saved["teacher"])
        if place := saved["place"]:
            self._place = _Place(**{**place, "position": loop.Position(**place["position"])})
        self._own = Path(path).resolve()

    def stored_bytes(self) -> dict[str, int]:
        """What it carries from one task to the next."""
        states = [method.state_dict() for method in self.methods]
        return {"network": _bytes(self.net.state_dict()), "method": _bytes(states)}

    def open(self, labels: list[int], shape: Sequence[int]) -> None:
        """Give the network and the methods the structure that a task with these labels needs."""
        self.context.shape = tuple(shape)
        if self.tasks and any(method.distils for method in self.methods):
            self.context.teacher = frozen(self.net)
        new = self.context.add_task(labels)
        self._seed("grow")
        for method in self.methods:
            method.grow(self.context)
        if new:
            self._seed("head")
            self.net.head.append(nn.Linear(self.context.width(), new).to(self.context.like))

    def _checked(self, task: Task) -> list[int]:
        if task.labels.ndim != 1 or task.labels.is_floating_point():
            raise InputError("labels must be whole numbers, one for each sample")
        if len(task) < 2 or len(task.inputs) != len(task):
            raise InputError("a task needs at least two samples, and a label for each")
        if self.tasks and tuple(task.inputs.shape[1:]) != self.context.shape:
            raise InputError(
                f"samples must have the shape {self.context.shape}, as earlier ones did"
            )
        return task.labels.unique().tolist()

    def _owns(self, path: str | PathLike[str]) -> bool:
        return Path(path).resolve() == self._own

    def _labels_of(self, outputs: list[int]) -> list[int]:
        return [self.labels[output] for output in outputs]

    def _numbered(self, task: Task) -> Task:
        places = task.labels.cpu().unique(return_inverse=True)[1]
        return Task(task.inputs.cpu(), torch.tensor(self.tasks[-1])[places])

    def _settings(self) -> dict[str, Any]:
        names = "scenario", "epochs", "batch_size", "rate", "seed"
        return {"methods": describe(self.methods), **{n: getattr(self, n) for n in names}}

    def _seed(self, purpose: str) -> int:
        """Seed PyTorch, so that nothing depends on what ran before."""
        return loop.seed_torch(self.seed, len(self.tasks), *purpose.encode())

    def _fit(self, phase: Phase, place: _Place, checkpoint: str | PathLike[str] | None) -> None:
        seed, epochs = self._seed(f"phase {place.phase}"), phase.epochs or self.epochs
        an_epoch = phase.steps_an_epoch or self.context.steps_for(phase.task)
        if phase.start is not None and place.position.step == 0:
            phase.start()
        weights = self.net.trained().values() if phase.parameters is None else phase.parameters
        groups = [group for method in self.methods for group in method.groups()]
        optimizer = self.optimizer([{"params": list(weights)}, *groups], lr=self.rate)
        peaks = [phase.pace * group["lr"] for group in optimizer.param_groups]
        if place.optimizer is not None:
            optimizer.load_state_dict(place.optimizer)
        batches: dict[int, list[np.ndarray]] = {}

        def learn(number: int, progress: float) -> float:
            epoch, position = divmod(number, an_epoch)
            if epoch not in batches:
                order = np.random.default_rng([seed, 0, epoch]).permutation(len(phase.task))
                batches.clear()
                batches[epoch] = np.array_split(order, an_epoch)
            batch = phase.task[batches[epoch][position]]
            random, other = (np.random.default_rng([seed, use, number]) for use in (1, 2))
            step = Step(self.context, batch, random, epoch == epochs - 1, position == an_epoch - 1)
            optimizer.zero_grad()
            loss = phase.learn(step) if phase.learn else self._backward(step, other)
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * (1 - progress)
            optimizer.step()
            with torch.no_grad():
                for method in self.methods:
                    method.after_update(step)
            return loss

        def save() -> None:
            place.optimizer = optimizer.state_dict()
            if checkpoint is not None:
                self.save(checkpoint)

        self.net.train()
        schedule = loop.Schedule(epochs * an_epoch, an_epoch, seed)
        loop.fit(learn, place.position, schedule, save, f"Task {len(self.tasks)}")
        optimizer.zero_grad()

    def _backward(self, step: Step, random: np.random.Generator) -> float:
        recalled = {method: part for method in self.methods if (part := method.recall(step))}
        parts = [step.batch, *recalled.values()]
        step.inputs = self.context.prepared(parts, random)
        step.features, step.logits = self.net(step.inputs)
        own, *others = step.logits.split([len(part) for part in parts])
        step.recalled = dict(zip(recalled, zip(parts[1:], others, strict=True), strict=True))
        loss = self.context.entropy(own, step.batch.labels)
        for method in self.methods:
            loss = method.blend(loss, step)
        loss = loss + sum(method.term(step) for method in self.methods)
        loss.backward()
        with torch.no_grad():
            for method in self.methods:
                method.after_backward(step)
            for method in self.methods:
                method.before_update(step)
        return loss.item()


def _bytes(state: object) -> int:
    if isinstance(state, dict):
        return _bytes(list(state.values()))
    if isinstance(state, list):
        return sum(map(_bytes, state))
    return state.nbytes if isinstance(state, Tensor) else 0
