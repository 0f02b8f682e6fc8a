"""Few-shot class-incremental protocols: which classes come when, and with which examples."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from everspike.bench.datasets import lists, read
from everspike.bench.datasets.dataset import Classes, Dataset, grouped, identity
from everspike.errors import InputError
from everspike.inputs import Sample

FOLDER_BASE_SHARE = 0.6
FOLDER_INCREMENTS = 8
FOLDER_SHOTS = 5
HELD_OUT_SHARE = 0.2
NAMES_SHOWN = 5


class Plan(NamedTuple):
    classes: int
    base: int
    ways: int
    """Classes in an increment."""
    shots: int
    recipe: dict[str, Any]
    shuffled: bool = False
    """Whether the seed orders the classes, unless standard lists do."""
    by_person: bool = False
    """Whether file names start with who made the recording."""
    order: tuple[int, ...] = ()
    """The classes by their places in the set, if they do not arrive in its own order."""


PLANS = {
    "cifar100": Plan(100, 60, 5, 5, {"size": 32}),
    "mini-imagenet": Plan(100, 60, 5, 5, {"size": 84}),
    "omniglot": Plan(1623, 1200, 47, 5, {"size": 32}, shuffled=True),
    "keywords": Plan(40, 20, 5, 5, {}, by_person=True),
    "nmnist": Plan(10, 6, 1, 5, {"sensor": (34, 34)}),
    "grocery": Plan(81, 51, 5, 5, {}, shuffled=True),
    "cifar10-dvs": Plan(10, 6, 1, 50, {"sensor": (128, 128)}),
    # SAFA-SNN's code sorts the gestures' folders, 0 to 10, as text.
    "dvs128-gesture": Plan(
        *(11, 6, 1, 1, {"sensor": (128, 128), "steps": 20}),
        by_person=True,
        order=tuple(sorted(range(11), key=str)),
    ),
    "n-caltech101": Plan(101, 61, 5, 5, {"sensor": (240, 180)}),
}
NAMES = (*PLANS, "folder")


@dataclass(frozen=True, eq=False)
class Protocol:
    name: str
    kind: str
    base: Classes = field(repr=False)
    validation: Classes = field(repr=False)
    """Of base classes only; it may be empty."""
    increments: list[list[str]] = field(repr=False)
    test: Classes = field(repr=False)
    """Of every class, in the order in which they arrive."""
    shots: int
    recipe: dict[str, Any]
    """What `training.Recipe` needs to be told about this set."""
    pool: Classes = field(repr=False)
    """All training samples of the new classes, which shots are drawn from."""
    standard: Classes = field(default_factory=dict, repr=False)
    """The shots that the standard lists name."""
    seed: int = 0
    by_person: bool = False

    def __post_init__(self) -> None:
        taught = self.base | self.pool
        for name in taught | self.test:
            if not (taught.get(name) and self.test.get(name)):
                lacking = "test" if taught.get(name) else "training"
                raise InputError(f"{self.name}: '{name}' has no {lacking} samples")
        tested = {identity(sample) for samples in self.test.values() for sample in samples}
        for part in (taught, self.validation, self.standard):
            for name, samples in part.items():
                if not tested.isdisjoint(map(identity, samples)):
                    raise InputError(f"{self.name}: '{name}' has a test sample in its training set")
        self._check_shots(self.shots)

    @property
    def listed(self) -> bool:
        """Whether the standard lists were read."""
        return bool(self.standard)

    @property
    def most_shots(self) -> int:
        return min(map(len, self.pool.values()))

    def draw(self, number: int, shots: int | None = None) -> Classes:
        """The shots of every new class. In a seeded draw, fewer shots are the first of more."""
        shots = self.shots if shots is None else shots
        self._check_shots(shots)
        if number == 0 and shots == self.shots and self.standard:
            return {name: list(samples) for name, samples in self.standard.items()}
        random = np.random.default_rng([self.seed, number])
        drawn = {}
        for name, samples in self.pool.items():
            turns = chain(*zip_longest(*self._sources(samples, random)))
            drawn[name] = [sample for sample in turns if sample is not None][:shots]
        return drawn

    def summary(self) -> list[list[str]]:
        """A heading, then the classes and counts of the base and of each increment."""
        rows = [["Increment", "Classes", "Examples", "Classes seen", "Test samples", "Names"]]
        seen: list[str] = []
        for number, names in enumerate([list(self.base), *self.increments]):
            seen += names
            examples = self.shots * len(names) if number else sum(map(len, self.base.values()))
            counts = len(names), examples, len(seen), sum(len(self.test[name]) for name in seen)
            shown = names if len(names) <= NAMES_SHOWN else [*names[:2], "...", names[-1]]
            rows.append([str(number or "base"), *(f"{n:,}" for n in counts), ", ".join(shown)])
        return rows

    def _check_shots(self, shots: int) -> None:
        if not 1 <= shots <= self.most_shots:
            name = min(self.pool, key=lambda name: len(self.pool[name]))
            raise InputError(
                f"{self.name}: cannot draw {shots} shots; '{name}' allows 1 to {self.most_shots}"
            )

    def _sources(self, samples: list[Sample], random: np.random.Generator) -> list[list[Sample]]:
        """The samples shuffled, in a group for each person, or else one a group."""
        mixed = _shuffled(samples, random)
        if not self.by_person:
            return [[sample] for sample in mixed]
        return list(grouped((_person(path), path) for path in mixed).values())


def _person(path: Path) -> str:
    return path.name.partition("_")[0]


def _shuffled(items: list[Any], random: np.random.Generator) -> list[Any]:
    return [items[index] for index in random.permutation(len(items))]


def _only(classes: Classes, names: Iterable[str]) -> Classes:
    return {name: classes[name] for name in names if name in classes}


def _in_increments(names: list[str], ways: int) -> list[list[str]]:
    return [names[start : start + ways] for start in range(0, len(names), ways)]


def _folder_plan(data: Dataset, folder: Path) -> Plan:
    count = len(data.train)
    if count < 3:
        raise InputError(f"{folder}: has {count} classes; it takes two base ones and a new one")
    base = max(round(count * FOLDER_BASE_SHARE), 2)
    ways = math.ceil((count - base) / FOLDER_INCREMENTS)
    shots = min(FOLDER_SHOTS, *map(len, data.train.values()))
    return Plan(count, base, ways, shots, {}, shuffled=True)


def load(name: str, folder: Path, splits: Path | None = None, seed: int = 0) -> Protocol:
    """The protocol on the data in `folder`. `splits` holds the standard lists, if it has any."""
    if name not in NAMES:
        raise InputError(f"unknown protocol {name!r:.60}: choose from {', '.join(NAMES)}")
    if seed < 0:
        raise InputError(f"the seed must not be negative, as {seed} is")
    data = read(name, folder, seed)
    plan = _folder_plan(data, folder) if name == "folder" else PLANS[name]
    if len(data.train) != plan.classes:
        raise InputError(f"{folder}: has {len(data.train):,} classes; {name} has {plan.classes:,}")
    names = list(data.train)
    names = [names[place] for place in plan.order] or names
    if plan.shuffled:
        names = _shuffled(names, np.random.default_rng(seed))
    standard: Classes = {}
    if splits is not None and name in lists.FOLDERS:
        data, standard = lists.apply(data, Path(splits), plan.base, plan.ways, plan.shots)
        names = [name for name in data.train if name not in standard] + list(standard)
    base, new = names[: plan.base], names[plan.base :]
    return Protocol(
        name=name,
        kind=data.kind,
        base=_only(data.train, base),
        validation=_only(data.validation, base),
        increments=_in_increments(new, plan.ways),
        test=_only(data.test, names) | data.test,
        shots=plan.shots,
        recipe=dict(plan.recipe),
        pool=_only(data.train, new),
        standard=standard,
        seed=seed,
        by_person=plan.by_person,
    )


def held_out(protocol: Protocol) -> Protocol:
    """A protocol for choosing settings, made of base training data alone.

    The last third of the base classes act as new ones. The test set is a fifth of each class, or
    where people are known, all that a fifth of them recorded.
    """
    names = list(protocol.base)
    if len(names) < 3:
        raise InputError(f"{protocol.name}: it takes three base classes to hold one out")
    random = np.random.default_rng(protocol.seed)
    source = _person if protocol.by_person else identity

    def fifth(samples: Iterable[Sample]) -> set[object]:
        sources = _shuffled(list(dict.fromkeys(map(source, samples))), random)
        return set(sources[: max(round(len(sources) * HELD_OUT_SHARE), 1)])

    if protocol.by_person:
        tested = fifth(chain(*protocol.base.values()))
    else:
        tested = set().union(*map(fifth, protocol.base.values()))
    train, test = (
        {name: [s for s in protocol.base[name] if (source(s) in tested) == side] for name in names}
        for side in (False, True)
    )
    kept = len(names) - len(names) // 3
    pool = _only(train, names[kept:])
    return replace(
        protocol,
        base=_only(train, names[:kept]),
        validation={},
        increments=_in_increments(names[kept:], len(protocol.increments[0])),
        test=test,
        shots=min(protocol.shots, *map(len, pool.values())),
        pool=pool,
        standard={},
    )
