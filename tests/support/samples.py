"""Small generated data: shapes to draw, tunes to hear, and models to try them on."""

import contextlib
import io
import sys
from dataclasses import replace
from typing import NamedTuple
from unittest import mock

import numpy as np
from networks import with_readout
from PIL import Image, ImageDraw

from everspike import cli
from everspike.fewshot import safa
from everspike.fewshot.calibration import Calibration
from everspike.inputs import Encoder, ImageFormat
from everspike.model import Model
from everspike.model.state import State, network_input
from everspike.network import SpikingConv
from everspike.network.cost import Cost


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


def _layer(random, inputs, peak, pool):
    weight = random.integers(-127, 128, (3, 3, inputs, 12), np.int8)
    ones = np.ones(12, np.float32)
    return SpikingConv(
        weight, ones / (60 * peak * inputs**0.5), 0 * ones, ones, pool=pool, padding=1
    )


def untrained_model(method="whitened", form=None, code="direct"):
    """A random network whose base classes, for images, are "shape 0" to "shape 2"."""
    form, encoder = form or ImageFormat(16, 16, 1, invert=True), Encoder(code, 4, seed=7)
    source, random = network_input(form, encoder), np.random.default_rng(0)
    layers = [_layer(random, source.channels, source.peak, (1, 1)), _layer(random, 12, 3, (2, 2))]
    network = with_readout(source, 4, layers, features=48, pool=(2, 2))
    zeros, costs = np.zeros_like(network.thresholds), (Cost(1, 2, 3, 4),) * 3
    model = Model(State(form, encoder, network, zeros, zeros, costs, {}))
    if form.kind != "image":
        return model
    base = {f"shape {shape}": drawings(shape, range(100, 120)) for shape in range(3)}
    model.learn_classes(base)
    frames = np.stack([form.prepare(picture) for group in base.values() for picture in group])
    rates = model.run(frames, count=True).spikes.mean(0) / network.capacity
    tallies = {name: replace(t, digests=frozenset()) for name, t in model.state.taught.items()}
    state = replace(model.state, base=tallies, taught={}, base_rates=rates.astype(np.float32))
    if method == "safa":
        means = network.readout.features(np.array([t.total / t.count for t in tallies.values()]))
        widths = [shape[2] for shape in network.shapes]
        return Model(replace(state, safa=safa.prepare(safa.SafaSettings(), means, widths, 0)))
    return Model(replace(state, calibration=Calibration(noise=0.01, known_score=0.5)))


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
