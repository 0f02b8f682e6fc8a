"""What a speed benchmark runs: the user's models and images, or an untrained VGG-9 on noise."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from everspike.decoders.folders import find_classes
from everspike.engine import Engine
from everspike.errors import InputError
from everspike.fewshot.tally import Tally
from everspike.inputs import Encoder, ImageFormat
from everspike.model import Model, load
from everspike.model.metering import Meter
from everspike.model.state import State, network_input
from everspike.nn import Backbone, Neuron
from everspike.progress import track
from everspike.training import lowering
from everspike.training.feed import as_activity


class Subject(NamedTuple):
    models: dict[str, Model]
    frames: np.ndarray
    """Prepared images."""
    labels: np.ndarray | None


def _smooth_noise(form: ImageFormat, count: int) -> np.ndarray:
    coarse = torch.rand(count, form.channels, 8, 8, generator=torch.Generator().manual_seed(0))
    pictures = functional.interpolate(coarse, (form.height, form.width), mode="bilinear")
    return (255 * pictures).byte().permute(0, 2, 3, 1)[:, None].contiguous().numpy()


@torch.no_grad()
def untrained(backbone_name: str) -> Model:
    """Random weights, with batch norm set so that the LIF neurons fire at a usual rate."""
    form, encoder = ImageFormat(), Encoder(steps=4)
    frames = _smooth_noise(form, 16)
    torch.manual_seed(0)
    backbone = Backbone(backbone_name, form.shape[1:], Neuron(), encoder.steps)
    backbone(as_activity(torch.from_numpy(frames).float(), encoder))
    network = lowering.lower(backbone, network_input(form, encoder), lowering.linear_map(backbone))
    engine, zeros = Engine(network), np.zeros_like(network.thresholds)
    meter = Meter(engine)
    meter.add(frames[0])
    base = {str(n): Tally(products, 1) for n, products in enumerate(engine.run(frames).products)}
    return Model(State(form, encoder, network, zeros, zeros, tuple(meter.costs()), base))


def gather(paths: Sequence[Path], data: Path | None, backbone: str, threads: int) -> Subject:
    models = {path.stem: load(path, threads) for path in paths}
    if len(models) < len(paths):
        raise InputError("the models need different file names")
    models = models or {f"untrained {backbone}": untrained(backbone)}
    form = next(iter(models.values())).state.format
    for name, model in models.items():
        state = model.state
        if not isinstance(form, ImageFormat) or (state.format, state.encoder.code) != (
            form,
            "direct",
        ):
            raise InputError(f"{name}: the models must all take the same images, directly encoded")
    assert isinstance(form, ImageFormat)
    if data is None:
        return Subject(models, _smooth_noise(form, 64), None)
    classes = find_classes(data, "image", "test").files
    files = [path for members in classes.values() for path in members]
    frames = np.stack([form.prepare(path) for path in track(files, "Reading", len(files))])
    labels = np.array([name for name, members in classes.items() for _ in members])
    return Subject(models, frames, labels if paths else None)
