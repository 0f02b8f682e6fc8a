"""A stretch of a long recording, ready for the network."""

from typing import NamedTuple

import numpy as np


class Segment(NamedTuple):
    start: float
    """Seconds from the start of the recording."""
    end: float
    frames: np.ndarray
    """What the format's `prepare` gives for this stretch."""
