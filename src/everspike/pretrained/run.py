"""A whole conversion: read the photos, calibrate, perhaps fine-tune, learn the classes, save."""

import logging
import math
import time
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from everspike.decoders.folders import find_classes
from everspike.engine import Engine
from everspike.errors import InputError
from everspike.fewshot.prototypes import normalise
from everspike.fewshot.tally import Tally
from everspike.inputs import Encoder, ImageFormat
from everspike.model import Model
from everspike.model.metering import Meter
from everspike.model.model import BATCH, class_name
from everspike.model.state import State, network_input
from everspike.network import Network
from everspike.nn import fused
from everspike.pretrained import bursts, head, lowering, source, tuning
from everspike.pretrained.resnet import ResNet
from everspike.progress import track
from everspike.storage import locked
from everspike.training import augment, loop
from everspike.training.data import Classes, Samples
from everspike.training.run import check_target
from everspike.version import __version__

CALIBRATION_PIXELS = 64 * 128 * 128
"""These pass through the network together, so they bound the memory that calibration takes."""
ORIGINAL_SAMPLES = 512
"""The most photos that the original network sees, to say which features matter."""
METERED_SAMPLES = 64
TUNING_BATCH = 8
CHECKS = 64
"""The most photos that fine-tuning leaves alone, to check it on."""
MOST_EPOCHS = 100
"""Fine-tuning on the clock stops here, however much time is left."""
CHANGES = replace(augment.PHOTOS, stretch=(0.15, 0.15), degrees=10, mirror=True)
"""The original answers for each changed photo, so a change need not keep the class."""

log = logging.getLogger("everspike")


@dataclass(frozen=True)
class Settings:
    size: int = 128
    """The side in pixels that photos are scaled to."""
    spikes: float = 4.0
    """What a neuron fires for one photo, on average."""
    epochs: int | None = None
    minutes: float | None = None
    """For the whole run. This or `epochs` turns fine-tuning on."""
    seed: int = 0

    def __post_init__(self) -> None:
        ranges = {
            "size": (32, 512),
            "spikes": (0.1, 20),
            "epochs": (1, 10**6),
            "minutes": (0.01, 10**6),
            "seed": (0, 2**32 - 1),
        }
        for name, (low, high) in ranges.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high:,}")
        if self.minutes is not None and self.epochs is not None:
            raise InputError("give minutes or epochs, not both")


def convert(
    data: str | PathLike[str] | Classes,
    output: str | PathLike[str],
    start: str | PathLike[str],
    settings: Settings | None = None,
    *,
    force: bool = False,
) -> Model:
    """Convert `start`, a folder or a name on the hub, teach it the photos' classes, and save it.

    `data` is a folder of classes, or photos by class name.
    """
    began, settings, target = time.monotonic(), settings or Settings(), Path(output)
    check_target(target, force)
    names, items = _labelled(data)
    if len(items) < 2 and (settings.epochs or settings.minutes):
        raise InputError("fine-tuning needs at least two photos")
    original, origin = source.load(fspath(start))
    fused.keep_freed_memory()
    form = ImageFormat(settings.size, settings.size)
    with closing(Samples(form, items, target.parent)) as photos:
        log.info(f"Converting {origin.name}.")
        run = _Run(original, form, photos, settings)
        if settings.epochs or settings.minutes:
            run.tune(began)
        model = run.finish(names, {"origin": origin._asdict()})
    with locked(target):
        check_target(target, force)
        model.save(target)
    return model


def _labelled(data: str | PathLike[str] | Classes) -> tuple[list[str], list[tuple[Any, int]]]:
    found = find_classes(data, "image").files if isinstance(data, str | PathLike) else data
    classes: dict[str, list[Any]] = {}
    for name, photos in found.items():
        classes.setdefault(class_name(name), []).extend(photos)
    if not classes or not all(classes.values()):
        raise InputError("converting takes at least one class, and a photo of each")
    names = sorted(classes)
    return names, [(photo, label) for label, name in enumerate(names) for photo in classes[name]]


class _Run:
    def __init__(
        self, original: ResNet, form: ImageFormat, photos: Samples, settings: Settings
    ) -> None:
        self.original, self.form, self.photos, self.settings = original, form, photos, settings
        self.order = np.random.default_rng(settings.seed).permutation(len(photos))
        self.seen, clock = self.order[:ORIGINAL_SAMPLES], time.monotonic()
        self.wanted = original.features(photos.read(self.seen))
        self.pace = (time.monotonic() - clock) / len(self.seen)
        """The original's seconds for a photo."""
        labels = np.unique(photos.labels[self.seen], return_inverse=True)[1]
        self.head = torch.from_numpy(head.fit(self.wanted, labels).matrix()).float()
        count = max(CALIBRATION_PIXELS // settings.size**2, 4)
        torch.manual_seed(settings.seed)
        pictures = self._varied(np.resize(self.order, count), 0)
        self.bursting = bursts.calibrate(original, pictures, self.head, settings.spikes)
        self.epochs = 0.0

    def tune(self, began: float) -> None:
        settings = self.settings
        checks, rest = np.split(self.order, [min(math.ceil(len(self.order) / 10), CHECKS)])
        an_epoch = math.ceil(len(rest) / TUNING_BATCH)

        def batch(step: int) -> Tensor:
            order = np.random.default_rng([settings.seed, 0, step // an_epoch]).permutation(rest)
            return self._varied(np.array_split(order, an_epoch)[step % an_epoch], step + 1)

        seconds = math.inf
        if settings.minutes is not None:
            finishing = 8 + self.pace * (len(self.photos) + 8 * CHECKS)
            seconds = max(60 * settings.minutes - (time.monotonic() - began) - finishing, 1e-3)
        steps = (settings.epochs or MOST_EPOCHS) * an_epoch
        plan = loop.Schedule(steps, an_epoch, settings.seed, seconds)
        teacher = tuning.Teacher(self.original, self.head, settings.spikes)
        pictures = self._varied(np.resize(checks, CHECKS), 0)
        self.bursting, self.epochs = teacher.tune(self.bursting, batch, pictures, plan)

    def finish(self, names: list[str], record: dict[str, Any]) -> Model:
        """The head and every statistic come from the engine that will run the model."""
        photos, encoder = self.photos, Encoder(seed=self.settings.seed)
        plain = lowering.lower(self.bursting, network_input(self.form, encoder))
        counts, rates, meter = self._measure(plain)
        features = plain.readout.features(counts)
        fitted = head.fit(features, photos.labels)
        checked = head.validate(features, photos.labels, fitted.factor is not None)
        network = lowering.with_head(plain, fitted)
        totals = np.zeros((len(names), counts.shape[1]))
        np.add.at(totals, photos.labels, counts)
        products = (totals @ network.readout.weight).astype(np.int64)  # exact in float64
        pairs = normalise(fitted(features[self.seen])) * normalise(fitted(self.wanted))
        record = {
            **record,
            "version": __version__,
            "conversion": asdict(self.settings),
            "samples": len(photos),
            "epochs": round(self.epochs, 2),
            "whitened": fitted.factor is not None,
            "likeness": float(pairs.sum(1).mean()),
            "held_out_samples": checked.samples,
            "held_out_accuracy": checked.accuracy,
        }
        tallies = map(Tally, products, np.bincount(photos.labels).tolist())
        state = State(
            self.form,
            encoder,
            network,
            offsets=np.zeros_like(network.thresholds),
            base_rates=rates.astype(np.float32),
            base_costs=tuple(meter.costs()),
            base=dict(zip(names, tallies, strict=True)),
            calibration=checked.calibration,
            training=record,
        )
        return Model(state)

    def _measure(self, network: Network) -> tuple[np.ndarray, np.ndarray, Meter]:
        """Each photo's products, each channel's rate, and where spikes fall."""
        photos, engine = self.photos, Engine(network, threads=torch.get_num_threads())
        products, spikes = [], np.zeros(len(network.thresholds), np.int64)
        for frames, _ in track(photos.batches(BATCH), "Learning", -(-len(photos) // BATCH)):
            activity = engine.run(frames, count=True)
            products.append(activity.products)
            spikes += activity.spikes.sum(0)
        meter = Meter(engine)
        for frames in photos.read(photos.spread(METERED_SAMPLES)):
            meter.add(frames)
        return np.concatenate(products), spikes / len(photos) / network.capacity, meter

    def _varied(self, indices: np.ndarray, step: int) -> Tensor:
        frames = torch.from_numpy(self.photos.read(indices)).float()
        return CHANGES(frames, np.random.default_rng([self.settings.seed, 1, step]))[0].contiguous()
