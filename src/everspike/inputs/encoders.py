"""Turn a frame of uint8 values into the network's input at each step."""

import hashlib
from dataclasses import dataclass

import numpy as np

from everspike.errors import ModelError

PEAKS = {"direct": 255, "rate": 1, "latency": 1, "phase": 128}
"""Each code's largest value."""


@dataclass(frozen=True)
class Encoder:
    """With x = value / 255:

    direct:  the first layer, which is learned, reads the values themselves
    rate:    a spike with probability x at each step
    latency: one spike at step round((1 - x)(steps - 1)), and none for 0
    phase:   step t sends bit t mod 8, top bit first, with that bit's weight
    """

    code: str = "direct"
    steps: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        if self.code not in PEAKS:
            raise ModelError(f"unknown encoder {self.code!r}")
        if type(self.steps) is not int or type(self.seed) is not int:
            raise ModelError("an encoder's steps and seed must be whole numbers")

    @property
    def peak(self) -> int:
        return PEAKS[self.code]

    def encode(self, frames: np.ndarray) -> np.ndarray:
        """(frames, height, width, channels) for one sample; spike codes take a single frame."""
        if self.code == "direct":
            return frames
        step = np.arange(self.steps).reshape(-1, 1, 1, 1)
        if self.code == "rate":
            spikes = self._noise(frames) < frames
        elif self.code == "latency":
            spikes = (frames > 0) & (np.rint((1 - frames / 255) * (self.steps - 1)) == step)
        else:
            spikes = frames & (128 >> step % 8)
        return spikes.astype(np.uint8)

    def _noise(self, frames: np.ndarray) -> np.ndarray:
        """Uniform on [0, 255). A hash, unlike NumPy's generators, is the same in every release."""
        source = hashlib.shake_128(f"{self.seed}:".encode() + frames.tobytes())
        words = np.frombuffer(source.digest(2 * self.steps * frames.size), "<u2")
        return words.reshape(self.steps, *frames.shape[1:]) * (255 / 65536)
