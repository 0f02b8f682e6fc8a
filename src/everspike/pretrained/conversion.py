"""A whole conversion: lower the network, teach it the photos, calibrate and save."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from os import fspath
from pathlib import Path
from typing import Any

import numpy as np

from everspike import storage
from everspike.assemble import calibrating, measured
from everspike.assemble.extractor import batches
from everspike.assemble.validation import WRONG, Validation
from everspike.bank import Bank, Lessons, Tally, digest
from everspike.errors import InputError, require
from everspike.inputs import Encoder, ImageFormat, Sample
from everspike.model import Model
from everspike.model.sources import Classes, Location, by_class
from everspike.modelfile.state import State, network_input
from everspike.pretrained import levels, lowering, source
from everspike.pretrained.collage import collage
from everspike.pretrained.original import Original
from everspike.pretrained.settings import Settings
from everspike.progress import track
from everspike.version import __version__

CROP = 0.875
"""Of each side, as these networks were validated."""
COLLAGES = 8
METERED_PHOTOS = 128
MOST_RECORDS = 4000
"""Beyond this many photos, a class is stored as one sum. A record takes 3 kB."""

Photos = Mapping[str, Sequence[Sample]]

log = logging.getLogger("everspike")


def untaught(start: Location = source.DEFAULT, settings: Settings | None = None) -> Model:
    """`start` with no classes. Every device gets the same network, so their models can merge.

    Its firing rates and costs are those on made-up pictures.
    """
    settings = settings or Settings()
    if settings.budget is not None:
        raise InputError("spikes, epochs and minutes need photos: use convert")
    original, origin = source.load(fspath(start))
    pictures = [collage(number, settings.size) for number in range(COLLAGES)]
    return Model(_state(original, levels.estimate(original), origin, settings, pictures))


def convert(
    data: Classes,
    output: Location,
    start: Location = source.DEFAULT,
    settings: Settings | None = None,
    *,
    force: bool = False,
) -> Model:
    """Convert `start`, teach it the photos' classes, calibrate it and save it.

    `start` is "mobilenet", a folder or a name on the hub. `data` is a folder of classes, or photos
    by class name.
    """
    began, settings, target = time.monotonic(), settings or Settings(), Path(output)
    storage.check_target(target, force)
    classes = dict(sorted(by_class(data, "image").items()))
    photos = [photo for each in classes.values() for photo in each]
    if not classes or not all(classes.values()):
        raise InputError("converting takes at least one class, and a photo of each")
    if len(photos) < 2 and settings.tunes:
        raise InputError("fine-tuning needs at least two photos")
    if settings.budget is not None:
        require("torch", "pretrained")
    original, origin = source.load(fspath(start))
    log.info(f"Converting {origin.name}.")
    original, steps, epochs = _fitted(original, classes, settings, target.parent, began)
    typical = [*map(_front_end(settings).prepare, _spread(photos, METERED_PHOTOS))]
    state, found = _taught(Model(_state(original, steps, origin, settings, typical)), classes)
    record = {**state.training, "samples": len(photos), "epochs": round(epochs, 2)}
    model = Model(replace(state, training=record | _results(state.bank, found)))
    model.save(target, force=force)
    return model


def _front_end(settings: Settings) -> ImageFormat:
    return ImageFormat(settings.size, settings.size, quick=True, srgb=True, crop=CROP)


def _spread(photos: Sequence[Sample], most: int) -> list[Sample]:
    count = min(most, len(photos))
    return [photos[place * len(photos) // count] for place in range(count)]


def _state(
    original: Original,
    steps: Sequence[levels.Levels],
    origin: source.Origin,
    settings: Settings,
    typical: Sequence[np.ndarray],
) -> State:
    form, encoder = _front_end(settings), Encoder()
    network = lowering.lower(original, steps, network_input(form, encoder))
    record = {"origin": origin._asdict(), "version": __version__, "conversion": asdict(settings)}
    return measured(form, encoder, network, typical, record)


def _fitted(
    original: Original, classes: Photos, settings: Settings, folder: Path, began: float
) -> tuple[Original, Sequence[levels.Levels], float]:
    """The weights, their levels, and the epochs of fine-tuning."""
    if settings.budget is None:
        return original, levels.estimate(original), 0
    from everspike.pretrained.fitting import Fitting, Samples

    items = [(photo, label) for label, each in enumerate(classes.values()) for photo in each]
    with closing(Samples(_front_end(settings), items, folder)) as photos:
        fitting = Fitting(original, photos, settings, settings.budget)
        bursting, epochs = fitting.calibrate(), 0.0
        if settings.tunes:
            bursting, epochs = fitting.tune(bursting, began)
    return bursting.network.changed(), bursting.levels(), epochs


def _taught(model: Model, classes: Photos) -> tuple[State, Validation]:
    many = sum(map(len, classes.values())) > MOST_RECORDS
    most = max(MOST_RECORDS // len(classes), 2) if many else MOST_RECORDS
    model.learn_classes({name: _spread(photos, most) for name, photos in classes.items()})
    bank, found = calibrating.for_new_model(model.state.bank, model.state.network.readout)
    if many:
        parts = track(classes.items(), "Summing", len(classes))
        sums = {name: Lessons(_summed(model, bank[name], photos)) for name, photos in parts}
        hits = calibrating.base_hits(found.hits) if len(found.hits) else ()
        bank = replace(bank, classes=sums, calibration=replace(bank.calibration, base_hits=hits))
    return model.state.with_bank(bank), found


def _summed(model: Model, lessons: Lessons, photos: Sequence[Sample]) -> Tally:
    total, marks, extractor = lessons.total(), lessons.digests(), model.extractor
    for batch in batches(map(model.state.format.prepare, photos), extractor.batch):
        records = extractor.records(frames for frames in batch if digest(frames) not in marks)
        total, marks = sum(records.values(), total), marks.union(records)
    return Tally(total, len(marks), frozenset(marks))


def _results(bank: Bank, found: Validation) -> dict[str, Any]:
    """From cross-validation. With one class, every label is right."""
    threshold, judged = bank.calibration.known_score, len(found.hits) > 0 and len(bank.classes) > 1
    known = judged and threshold is not None
    return {
        "whitened": len(bank.head.axes) > 0,
        "held_out_samples": len(found.hits) * judged,
        "held_out_accuracy": float(np.mean(found.hits > WRONG)) if judged else None,
        "hit_rate": float(np.mean(found.hits >= threshold)) if known else None,
        "false_accepts": None
        if threshold is None
        else float(np.mean(found.strangers >= threshold)),
    }
