"""Round a first convolution to int8 so that its errors cancel on photos."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from everspike.graph.weights import Rounding, quantise
from everspike.inputs import Encoder, Format

PIXELS = 2**17
DAMPING = 1e-5
"""Added to each input's mean square, as a share of their mean."""


def for_first_layer(
    form: Format, encoder: Encoder, typical: Callable[[int], np.ndarray]
) -> Rounding:
    """`typical` gives up to so many prepared samples."""
    if not form.takes_photos or encoder.code != "direct":
        return quantise
    count = max(PIXELS // (form.shape[1] * form.shape[2]), 2)
    return partial(quantise_for, images=typical(count)[:, 0])


def quantise_for(weight: np.ndarray, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `quantise`, for (row, column, input, output) and (image, row, column, input).

    A filter for edges answers with small differences of bright pixels, which plain rounding swamps.
    So the taps that are still to be rounded make up for each error (Frantar et al. 2023).
    """
    rows, columns, _, outputs = weight.shape
    padded = np.pad(images, ((0, 0), (0, rows - 1), (0, columns - 1), (0, 0)), "edge")
    windows = sliding_window_view(padded, (rows, columns), (1, 2)).transpose(0, 1, 2, 4, 5, 3)
    patches = windows.reshape(-1, weight.size // outputs).astype(np.float64)
    moments = patches.T @ patches / len(patches)
    moments += (DAMPING * moments.diagonal().mean() + 1e-12) * np.eye(len(moments))
    shares = np.linalg.cholesky(np.linalg.inv(moments))
    unit = quantise(weight)[1]
    taps = weight.reshape(-1, outputs) / unit.astype(np.float64)
    for tap, share in enumerate(shares.T):
        taps -= np.outer(share / share[tap], taps[tap] - np.rint(taps[tap]).clip(-127, 127))
    return np.rint(taps).astype(np.int8).reshape(weight.shape), unit
