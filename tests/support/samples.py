"""Small generated data: shapes to draw, tunes to hear, and models to try them on."""

import contextlib
import io
import sys
from dataclasses import replace
from typing import NamedTuple
from unittest import mock

import numpy as np
from PIL import Image, ImageDraw

from everspike import cli
from everspike.assemble import measured
from everspike.bank import Calibration, Lessons, Tally
from everspike.engine import reference
from everspike.fewshot.safa import Safa
from everspike.graph import INPUT, Builder, Conv, Fire, Readout
from everspike.inputs import Encoder, ImageFormat
from everspike.model import Model
from everspike.modelfile.state import network_input


def drawing(shape, take):
    """A wobbly copy of the zigzag that `shape` stands for, dark on white."""
    corners = np.random.default_rng(shape).uniform(2, 14, (5, 2))
    corners += np.random.default_rng([shape, take]).normal(0, 0.5, corners.shape)
    picture = Image.new("L", (64, 64), 255)
    ImageDraw.Draw(picture).line([tuple(4 * corner) for corner in corners], 0, 6)
    return np.asarray(picture.resize((16, 16)))


def drawings(shape, takes=range(5)):
    return [drawing(shape, take) for take in takes]


def write_drawings(folder, shapes, takes=range(5)):
    for shape in shapes:
        (folder / f"shape {shape}").mkdir(parents=True, exist_ok=True)
        for take in takes:
            Image.fromarray(drawing(shape, take)).save(folder / f"shape {shape}" / f"{take}.png")
    return folder


def tune(word, take, rate=16_000):
    """Half a second of three notes that `word` stands for, in a second of faint noise."""
    random = np.random.default_rng([word, take])
    notes = 300 * 2 ** np.random.default_rng(word).uniform(0, 3.5, 3) * random.uniform(0.97, 1.03)
    phase = np.cumsum(np.repeat(notes, rate // 6)) * 2 * np.pi / rate
    sound = random.normal(0, 0.0005, rate)
    start = int(random.uniform(0.1, 0.4) * rate)
    sound[start : start + len(phase)] += 0.3 * np.sin(phase) * np.hanning(len(phase)) ** 0.3
    return sound.astype(np.float32)


def _network(source, seed, burst):
    random, graph, ones = np.random.default_rng(seed), Builder(source, 4), np.ones(12, np.float32)
    spikes = INPUT
    for peak, pool in ((source.peak, (1, 1)), (3, (2, 2))):
        inputs = graph.shape(spikes)[2]
        weight = random.integers(-127, 128, (3, 3, inputs, 12), np.int8)
        scale = ones / (60 * peak * inputs**0.5)
        current = graph.add(Conv(graph.gather([spikes], pool), weight, scale, 0 * ones, padding=1))
        spikes = graph.add(Fire(current, ones, burst=burst))
    height, width, _ = graph.shape(spikes)
    weight = random.integers(-127, 128, (height // 2 * (width // 2) * 12, 48), np.int8)
    scale, bias = random.uniform(0.005, 0.01, 48), random.normal(0, 1, 48)
    return graph.finish(
        Readout((spikes,), ((2, 2),), scale.astype("f4"), bias.astype("f4"), weight)
    )


def changed(model, **fields):
    """The model with other fields in its state or its bank."""
    own = {name: fields.pop(name) for name in [*fields] if hasattr(model.state.bank, name)}
    return Model(replace(model.state, bank=replace(model.state.bank, **own), **fields))


def with_base(model, classes):
    """The model with these samples as its base classes, and with the rates that they cause."""
    pupil = changed(model, classes={})
    pupil.learn_classes(classes)
    held = pupil.state.bank.classes.items()
    base = {name: Lessons(Tally(each.total(), each.count)) for name, each in held}
    frames = [model.state.format.prepare(each) for group in classes.values() for each in group]
    return changed(model, classes=base, base_rates=model.extractor.rates(frames).astype(np.float32))


def as_safa(model, **settings):
    bank = model.state.bank
    means = np.stack([*map(bank.mean, bank.names)])
    method = Safa(**settings).with_base(means, model.state.network)
    return changed(model, method=method, calibration=Calibration())


def untrained_model(method="whitened", form=None, code="direct", seed=0, burst=1):
    """A random network whose base classes, for images, are "shape 0" to "shape 2"."""
    form, encoder = form or ImageFormat(16, 16, 1, invert=True), Encoder(code, 4, seed=7)
    network = _network(network_input(form, encoder), seed, burst)
    noise = np.random.default_rng(0).integers(0, 256, (1, *form.shape), np.uint8)
    model = Model(measured(form, encoder, network, noise, {}))
    if form.kind != "image":
        return model
    model = with_base(model, {f"shape {n}": drawings(n, range(100, 120)) for n in range(3)})
    if method == "safa":
        return as_safa(model)
    return changed(model, calibration=Calibration(noise=0.01, known_score=0.5))


def saved(model, folder):
    """The bytes of the model's file."""
    (folder / "saved.espk").unlink(missing_ok=True)
    model.save(folder / "saved.espk")
    return (folder / "saved.espk").read_bytes()


def reference_features(model, pictures):
    """By the NumPy reference, after the readout's scale and bias."""
    network, frames = model.state.running, np.stack([*map(model.state.format.prepare, pictures)])
    return network.readout.features(reference.run(network, frames).products)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def everspike(*arguments):
    """Run the command line in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["everspike", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            cli.main()
        except SystemExit as stop:
            return Outcome(stop.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command line always ends with an exit code")


def succeed(*arguments):
    outcome = everspike(*arguments)
    assert outcome.code == 0, outcome.err
    return outcome.out


def refusal(*arguments):
    """The one line that a refused command prints."""
    outcome = everspike(*arguments)
    assert outcome.code != 0
    assert outcome.out == ""
    (line,) = outcome.err.splitlines()
    return line
