"""From a trained network to a starter: int8 weights, a whitened readout, and its calibration."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from everspike import assemble
from everspike.assemble.base import WHITENING_SAMPLES
from everspike.bank import Calibration
from everspike.inputs import Encoder
from everspike.model import Model
from everspike.modelfile.state import network_input
from everspike.recipes.words.networks import WordNetwork
from everspike.recipes.words.pictures import FORMAT, Reel
from everspike.recipes.words.scenes import NOTHING, USUAL, Scenes

CALIBRATIONS = {
    "words": Calibration(known_score=0.545),
    "words-tiny": Calibration(known_score=0.665),
}
"""From `bench listening --split val --per-hour 1`. docs/results.md names its background."""
_WORDS, _METERED = 800, 256


class Heard(NamedTuple):
    """Pictures of some words, each in many scenes."""

    pictures: np.ndarray
    labels: np.ndarray

    def read(self, indices: np.ndarray, /) -> np.ndarray:
        return self.pictures[indices].reshape(-1, *FORMAT.shape)


def heard(reels: Mapping[str, Reel]) -> Heard:
    random = np.random.default_rng(1)
    entries = random.permutation(np.unique(reels["espeak"].words[:, 3]))[:_WORDS]
    pieces = random.permutation(np.unique(reels["real"].words[:, 3]))[: _WORDS // 2]
    few = dict(reels)
    for name in USUAL.voices:
        words, chosen = reels[name].words, pieces if name == "real" else entries
        few[name] = reels[name]._replace(words=words[np.isin(words[:, 3], chosen)])
    pictures, labels, real = Scenes(few, random).batch(WHITENING_SAMPLES)
    spoken = labels != NOTHING
    return Heard(pictures[spoken], (2 * labels + real)[spoken])


def finish(name: str, trained: WordNetwork, words: Heard, record: dict[str, Any]) -> Model:
    encoder = Encoder()
    network = trained.eval().lowered(network_input(FORMAT, encoder))
    design = trained.design
    network = assemble.whitened(network, encoder, words, design.features, 1, design.shrinkage)
    typical = words.read(np.linspace(0, len(words.labels) - 1, _METERED).astype(int))
    # On a microcontroller, learning should take no longer than predicting.
    form = replace(FORMAT, varied=name != "words-tiny")
    state = assemble.measured(form, encoder, network, typical, record)
    return Model(state.with_bank(replace(state.bank, calibration=CALIBRATIONS[name])))
