"""A network, its methods and the tasks so far, trained through the one loop."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.continual.hooks import SCENARIOS, Method, Phase, Step, Task
from everspike.continual.methods import check, describe, parse
from everspike.continual.net import Net, frozen
from everspike.errors import InputError, ModelError
from everspike.storage import writing
from everspike.training import loop

ADAM = partial(torch.optim.Adam, fused=True)
PASS_VALUES = 200_000
"""Input values in one pass without gradients."""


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
        augment: Callable[[Tensor, np.random.Generator], Tensor] | None = None,
    ) -> None:
        if scenario not in SCENARIOS:
            raise InputError(f"unknown scenario '{scenario}': choose from {', '.join(SCENARIOS)}")
        if epochs < 1 or batch_size < 2 or seed < 0 or not 0 < rate < float("inf"):
            raise InputError("needs an epoch, batches of two, a rate above 0, and a seed from 0")
        self.methods = parse(methods) if isinstance(methods, str) else list(methods)
        check(self.methods, scenario)
        self.net, self.scenario = Net(body), scenario
        self.epochs, self.batch_size, self.rate, self.seed = epochs, batch_size, rate, seed
        self.optimizer, self.augment = optimizer, augment
        self.teacher: Net | None = None
        self.shape: tuple[int, ...] = ()
        self.labels: list[int] = []
        """The label that each output stands for."""
        self.tasks: list[list[int]] = []
        """Each task's outputs, the one in training included."""
        self._like = next(body.parameters(), torch.empty(0)).new_empty(0)
        self._owners = torch.empty(0, dtype=torch.int64, device=self._like.device)
        self._place: _Place | None = None

    @property
    def finished(self) -> int:
        """How many tasks it has learned to the end."""
        return len(self.tasks) - (self._place is not None)

    def learn(self, task: Task, checkpoint: str | PathLike[str] | None = None) -> None:
        """Train on the next task, or go on with an unfinished one. `checkpoint` is written every
        20 seconds and at the end."""
        labels = self._checked(task)
        if self._place is None:
            for method in self.methods:
                method.vet(self, task)
            self.open(labels, task.inputs.shape[1:])
            self._place = _Place(len(task))
            for method in self.methods:
                method.begin(self, self._numbered(task))
        elif (self._place.samples, labels) != (len(task), self._labels_of(self.tasks[-1])):
            raise InputError("another task was left unfinished: give that one again first")
        task = self._numbered(task)
        plans = (method.phases(self, task) for method in self.methods)
        for number, phase in enumerate(next(filter(None, plans), [Phase(task)])):
            if number > self._place.phase:
                self._place = _Place(len(task), number)
            if number == self._place.phase:
                self._fit(phase, self._place, checkpoint)
        self._seed("end")
        self.net.eval()
        for method in self.methods:
            method.end(self, task)
        self._place = self.teacher = None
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
        features = self.features(inputs)
        own = (method.scores(self, features) for method in self.methods)
        scores = next((each for each in own if each is not None), self.net.head(features))
        return scores if task is None else scores.masked_fill(self._owners != task, -torch.inf)

    def predict(self, inputs: Tensor, task: int | None = None) -> Tensor:
        return torch.tensor(self.labels)[self.scores(inputs, task).argmax(1).cpu()]

    def save(self, path: str | PathLike[str]) -> None:
        """Everything needed to go on, which includes any samples that a method has stored."""
        saved = {
            "settings": self._settings(),
            "shape": self.shape,
            "tasks": [self._labels_of(outputs) for outputs in self.tasks],
            "net": self.net.state_dict(),
            "teacher": self.teacher and self.teacher.state_dict(),
            "methods": [method.state_dict() for method in self.methods],
            "place": self._place and asdict(self._place),
        }
        with writing(Path(path), force=True) as file:
            torch.save(saved, file)

    def load(self, path: str | PathLike[str]) -> None:
        """Continue a saved learner in this new one, which has the same body and settings."""
        if self.tasks:
            raise ModelError("only a learner that has learned nothing can load another")
        try:
            saved = torch.load(path, weights_only=True)
            for name, value in self._settings().items():
                if saved["settings"][name] != value:
                    raise ModelError(f"{path}: that learner had {name} = {saved['settings'][name]}")
            for labels in saved["tasks"]:
                self.open(labels, saved["shape"])
            self.net.load_state_dict(saved["net"])
        except (RuntimeError, pickle.UnpicklingError, EOFError, LookupError, TypeError):
            raise ModelError(f"{path}: is damaged, or holds another network") from None
        for method, state in zip(self.methods, saved["methods"], strict=True):
            method.load_state_dict(state)
        if saved["teacher"] is None:
            self.teacher = None
        elif self.teacher is not None:
            self.teacher.load_state_dict(saved["teacher"])
        if place := saved["place"]:
            self._place = _Place(**{**place, "position": loop.Position(**place["position"])})

    def stored_bytes(self) -> dict[str, int]:
        """What it carries from one task to the next."""
        states = [method.state_dict() for method in self.methods]
        return {"network": _bytes(self.net.state_dict()), "method": _bytes(states)}

    # What follows is for methods.

    def open(self, labels: list[int], shape: Sequence[int]) -> None:
        """Give the network and the methods the structure that a task with these labels needs."""
        self.shape = tuple(shape)
        if self.tasks and any(method.distils for method in self.methods):
            self.teacher = frozen(self.net)
        known = {} if self.scenario == "task" else {k: n for n, k in enumerate(self.labels)}
        new = [label for label in labels if label not in known]
        known |= {label: number for number, label in enumerate(new, len(self.labels))}
        self.labels += new
        self._owners = functional.pad(self._owners, (0, len(new)), value=len(self.tasks))
        self.tasks.append([known[label] for label in labels])
        self._seed("grow")
        for method in self.methods:
            method.grow(self)
        if new:
            self._seed("head")
            self.net.head.append(nn.Linear(self.width(), len(new)).to(self._like))

    def width(self) -> int:
        features = self.features(torch.zeros(2, *self.shape))
        if features.ndim != 2 or len(features) != 2:
            raise InputError("the body must map a batch of samples to (sample, feature)")
        return features.shape[1]

    def scaled(self, inputs: Tensor) -> Tensor:
        return inputs.to(self._like) / 255 if inputs.dtype == torch.uint8 else inputs.to(self._like)

    def prepared(self, parts: Sequence[Task], random: np.random.Generator) -> Tensor:
        """The parts as one batch to train on."""
        inputs = torch.cat([self.scaled(part.inputs) for part in parts])
        return inputs if self.augment is None else self.augment(inputs, random)

    def passes(self, inputs: Tensor) -> Iterator[Tensor]:
        size = max(1, PASS_VALUES // int(np.prod(self.shape)))
        return (self.scaled(inputs[at : at + size]) for at in range(0, max(len(inputs), 1), size))

    @torch.no_grad()
    def features(self, inputs: Tensor) -> Tensor:
        self.net.eval()
        return torch.cat([self.net.body(part) for part in self.passes(inputs)])

    def masked(self, logits: Tensor, outputs: Tensor) -> Tensor:
        """In the task scenario, leave each row only the outputs of its own task."""
        if self.scenario != "task":
            return logits
        owners = self._owners[outputs.to(logits.device), None]
        return logits.masked_fill(self._owners[: logits.shape[1]] != owners, -1e9)

    def entropy(self, logits: Tensor, outputs: Tensor) -> Tensor:
        return functional.cross_entropy(self.masked(logits, outputs), outputs.to(logits.device))

    def _checked(self, task: Task) -> list[int]:
        if task.labels.ndim != 1 or task.labels.is_floating_point():
            raise InputError("labels must be whole numbers, one for each sample")
        if len(task) < 2 or len(task.inputs) != len(task):
            raise InputError("a task needs at least two samples, and a label for each")
        if self.tasks and tuple(task.inputs.shape[1:]) != self.shape:
            raise InputError(f"samples must have the shape {self.shape}, as earlier ones did")
        return task.labels.unique().tolist()

    def _labels_of(self, outputs: list[int]) -> list[int]:
        return [self.labels[output] for output in outputs]

    def _numbered(self, task: Task) -> Task:
        places = task.labels.cpu().unique(return_inverse=True)[1]
        return Task(task.inputs, torch.tensor(self.tasks[-1])[places])

    def _settings(self) -> dict[str, Any]:
        names = "scenario", "epochs", "batch_size", "rate", "seed"
        return {"methods": describe(self.methods), **{n: getattr(self, n) for n in names}}

    def _seed(self, purpose: str) -> int:
        """Seed PyTorch, so that nothing depends on what ran before."""
        entropy = [self.seed, len(self.tasks), *purpose.encode()]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.manual_seed(seed)
        return seed

    def _fit(self, phase: Phase, place: _Place, checkpoint: str | PathLike[str] | None) -> None:
        seed, epochs = self._seed(f"phase {place.phase}"), phase.epochs or self.epochs
        an_epoch = phase.steps_an_epoch or self.steps_for(phase.task)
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
            step = Step(self, batch, random, epoch == epochs - 1, position == an_epoch - 1)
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

    def steps_for(self, task: Task) -> int:
        """In one pass. The batches share out what is left over, so that every sample is seen."""
        return max(1, len(task) // self.batch_size)

    def _backward(self, step: Step, random: np.random.Generator) -> float:
        recalled = {method: part for method in self.methods if (part := method.recall(step))}
        parts = [step.batch, *recalled.values()]
        step.inputs = self.prepared(parts, random)
        step.features, step.logits = self.net(step.inputs)
        own, *others = step.logits.split([len(part) for part in parts])
        step.recalled = dict(zip(recalled, zip(parts[1:], others, strict=True), strict=True))
        loss = self.entropy(own, step.batch.labels)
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
