"""What a network computes, by its nodes' NumPy definitions. The engine must agree exactly."""

from typing import NamedTuple

import numpy as np

from everspike.graph import Network


class Activity(NamedTuple):
    """A network's response to a batch of samples."""

    products: np.ndarray
    """int32, (sample, feature): the readout's integer features."""
    spikes: np.ndarray
    """int64, (sample, channel): each channel's spikes over all steps and positions, in the order
    of `Network.thresholds`. It has no columns if the engine was not asked to count."""


def trace(network: Network, sample: np.ndarray) -> list[np.ndarray]:
    """Each firing layer's spikes for one sample, as uint8 (step, height, width, channel)."""
    values = network.evaluate(sample)
    return [values[index].astype(np.uint8) for index in network.layers]


def run(network: Network, inputs: np.ndarray) -> Activity:
    """The response to uint8 inputs laid out as (sample, frame, height, width, channel)."""
    products = np.zeros((len(inputs), network.feature_count), np.int32)
    spikes = np.zeros((len(inputs), len(network.thresholds)), np.int64)
    for row, sample in enumerate(inputs):
        values, readout = network.evaluate(sample), network.readout
        products[row] = readout.run([values[n] for n in readout.sources], network.steps)
        spikes[row] = np.concatenate([values[n].sum((0, 1, 2)) for n in network.layers])
    return Activity(products, spikes)
