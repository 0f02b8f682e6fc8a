"""From a trained network to a starter: int8 weights, a whitened readout, and its calibration."""

from dataclasses import replace
from typing import Any

import numpy as np

from everspike.assemble import measured
from everspike.bank import Calibration
from everspike.engine import Engine
from everspike.graph.weights import quantise
from everspike.inputs import Encoder
from everspike.model import Model
from everspike.modelfile.state import network_input
from everspike.recipes.words.networks import WordNetwork
from everspike.recipes.words.pictures import FORMAT
from everspike.recipes.words.scenes import NOTHING, Scenes

CALIBRATIONS = {
    "words": Calibration(known_score=0.66),
    "words-tiny": Calibration(known_score=0.74),
}
"""From `bench listening --split val`, for one false trigger in two hours."""
_BATCHES, _METERED = 12, 256


def finish(name: str, trained: WordNetwork, scenes: Scenes, record: dict[str, Any]) -> Model:
    encoder = Encoder()
    network = trained.eval().lowered(network_input(FORMAT, encoder))
    engine, readout = Engine(network), network.readout
    batches = [scenes.batch(256) for _ in range(_BATCHES)]
    pictures = np.concatenate([each.pictures[each.labels != NOTHING] for each in batches])
    pictures = pictures.reshape(-1, *FORMAT.shape)
    spikes = readout.features(engine.run(pictures).products)
    matrix = trained.projection()
    weight, unit = quantise(readout.scale[:, None] * matrix)
    scale, bias = unit.astype(np.float32), (-spikes.mean(0) @ matrix).astype(np.float32)
    network = replace(network, readout=replace(readout, weight=weight, scale=scale, bias=bias))
    state = measured(FORMAT, encoder, network, pictures[:_METERED], record)
    return Model(state.with_bank(replace(state.bank, calibration=CALIBRATIONS[name])))
