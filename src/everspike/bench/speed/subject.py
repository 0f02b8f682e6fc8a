"""What is timed: the user's models and samples, or a barely trained network on noise."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from everspike.bench.provenance import neurons
from everspike.bench.store import Store
from everspike.decoders.folders import find_classes
from everspike.errors import InputError
from everspike.graph import Conv, Fire, Network, SumPool
from everspike.model import Model, load
from everspike.progress import log


class Terms(NamedTuple):
    threads: int
    rounds: int
    peers: bool
    compiled: bool
    classes: int
    against: Path | None
    bytecode: Path
    """Where timed processes keep their compiled modules."""


@dataclass(frozen=True)
class Subject:
    path: Path
    data: Path
    """Class folders."""
    labelled: bool = True

    @property
    def name(self) -> str:
        return self.path.stem

    @cached_property
    def model(self) -> Model:
        return load(self.path)

    @property
    def network(self) -> Network:
        return self.model.state.running

    @property
    def backbone(self) -> str:
        return self.model.state.training["recipe"]["backbone"]

    @cached_property
    def classes(self) -> dict[str, list[Path]]:
        return find_classes(self.data, self.model.state.format.kind, "test").files

    def files(self, most: int) -> list[tuple[str, Path]]:
        """Names and files, spread evenly over the data."""
        pairs = [(name, path) for name, paths in self.classes.items() for path in paths]
        count = min(most, len(pairs))
        return [pairs[index * len(pairs) // count] for index in range(count)]

    def frames(self, most: int) -> np.ndarray:
        """Prepared samples."""
        return np.stack([self.model.state.format.prepare(path) for _, path in self.files(most)])

    def inputs(self, most: int) -> np.ndarray:
        """What the engine takes."""
        return np.stack([*map(self.model.state.encoder.encode, self.frames(most))])


def lif_chains(subjects: list[Subject]) -> list[Subject]:
    """Those that SpikingJelly and snnTorch can run: LIF neurons on pixels, without shortcuts."""

    def suits(subject: Subject) -> bool:
        state, network = subject.model.state, subject.network
        chain = all(
            type(node) in (Conv, Fire, SumPool) and node.reads == (index - 1,)
            for index, node in enumerate(network.nodes)
        )
        plain = (state.format.kind, state.encoder.code) == ("image", "direct")
        lif = neurons(network).startswith("LIF")
        return (
            chain
            and plain
            and lif
            and network.readout.weight is not None
            and "recipe" in state.training
        )

    if not (found := list(filter(suits, subjects))):
        log.info("The spiking peers are left out: they need a LIF image model without shortcuts.")
    return found


def _smooth_noise(folder: Path) -> None:
    for number, coarse in enumerate(np.random.default_rng(0).integers(0, 256, (64, 8, 8, 3))):
        (folder / f"noise {number % 4}").mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(coarse.astype(np.uint8)).resize(
            (32, 32), Image.Resampling.BILINEAR
        )
        picture.save(folder / f"noise {number % 4}/{number}.png")


def _untrained(path: Path, data: Path, backbone: str) -> None:
    """One pass sets batch norm, so that the neurons fire at a usual rate."""
    from everspike.training import Recipe, train

    train(data, path, Recipe(backbone=backbone, neuron="lif", epochs=1))


def gather(store: Store, models: list[Path], data: list[Path], backbone: str) -> list[Subject]:
    if len({path.stem for path in models}) < len(models):
        raise InputError("the models need different file names")
    if len(data) not in (0, 1, len(models)):
        raise InputError("give --data once for all the models, or once for each")
    noise = store.file("noise", _smooth_noise)
    if not models:
        path = store.file(f"untrained-{backbone}.espk", _untrained, data=noise, backbone=backbone)
        return [Subject(path, data[0] if data else noise, labelled=False)]
    folders = data if len(data) > 1 else (data or [noise]) * len(models)
    subjects = [Subject(*pair, bool(data)) for pair in zip(models, folders, strict=True)]
    for subject in subjects:
        if subject.model.state.format.kind != "image" and not data:
            raise InputError(f"{subject.path}: say with --data which samples to time it on")
    return subjects
