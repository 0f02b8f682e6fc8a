"""What a network computes, in plain NumPy. The C engine must give these answers exactly."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from everspike.network.graph import Network, SpikingConv


class Activity(NamedTuple):
    """A network's response to a batch of samples."""

    products: np.ndarray
    """int32, (sample, feature): the readout's integer product."""
    spikes: np.ndarray
    """int64, (sample, channel): each channel's spikes over all steps and positions, in the order
    of `Network.thresholds`. It has no columns if the engine was not asked to count."""


def _pool(values: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    """Sum over windows, in float64, which holds every sum in a network exactly."""
    windows = sliding_window_view(values, window, axis=(1, 2))[:, :: window[0], :: window[1]]
    return windows.sum(axis=(4, 5), dtype=np.float64)


def _fire(layer: SpikingConv, source: np.ndarray, steps: int) -> np.ndarray:
    margin = (layer.padding, layer.padding)
    padded = np.pad(_pool(source, layer.pool), [(0, 0), margin, margin, (0, 0)])
    patches = sliding_window_view(padded, layer.weight.shape[:3], axis=(1, 2, 3))
    sums = np.tensordot(patches[:, :: layer.stride, :: layer.stride, 0], layer.weight, axes=3)
    currents = sums.astype(np.float32) * layer.scale + layer.bias

    spikes = np.zeros((steps, *currents.shape[1:]), np.uint8)
    membrane = np.zeros_like(currents[0])
    for fired, current in zip(spikes, np.broadcast_to(currents, spikes.shape), strict=True):
        membrane = np.float32(layer.leak) * membrane + current
        for level in range(1, layer.burst + 1):
            fired += membrane > np.float32(level) * layer.threshold
        membrane[fired > 0] = 0
    return spikes


def trace(network: Network, sample: np.ndarray) -> list[np.ndarray]:
    """Each layer's spikes for one sample, as uint8 (step, height, width, channel)."""
    activity = [sample]
    for layer in network.layers:
        activity.append(_fire(layer, activity[-1], network.steps))
    return activity[1:]


def run(network: Network, inputs: np.ndarray) -> Activity:
    """The response to uint8 inputs laid out as (sample, frame, height, width, channel)."""
    products = np.zeros((len(inputs), network.feature_count), np.int32)
    spikes = np.zeros((len(inputs), len(network.thresholds)), np.int64)
    for index, sample in enumerate(inputs):
        layers = trace(network, sample)
        counts = _pool(layers[-1], network.readout.pool).sum(axis=0)
        products[index] = counts.ravel() @ network.readout.weight
        spikes[index] = np.concatenate([layer.sum(axis=(0, 1, 2)) for layer in layers])
    return Activity(products, spikes)
