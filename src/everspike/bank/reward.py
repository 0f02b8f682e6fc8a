"""Learning from verdicts: a class's weights change by an eligibility trace times a modulator.

The trace is the sample's feature, which is the last layer's spikes summed over its steps, at the
synapses of the one class that was shown. With p the share of belief that the model gave that class:

    modulator = 1/4 + 3/2 (1 - p)    for "right"
    modulator = -2/5 p               for "wrong"

So surprise teaches most, and a class that no longer claims a sample is not pushed further from it.
The changes add to the sum of the class's examples, where a modulator of 1 weighs as one example.
Scores use only that sum's direction, so no amount of reward can make a class outgrow the others.
"""

import numpy as np

SHARPNESS = 15
"""Turns scores into the logits of the model's beliefs."""
CONFIRMATION = 0.25
REWARD = 1.5
PUNISHMENT = 0.4
"""Smaller than the reward, because "wrong" does not say which class would have been right."""


def modulator(scores: np.ndarray, shown: int, right: bool) -> float:
    beliefs = np.exp(SHARPNESS * (scores.astype(np.float64) - scores.max()))
    expected = float(beliefs[shown] / beliefs.sum())
    return CONFIRMATION + REWARD * (1 - expected) if right else -PUNISHMENT * expected
