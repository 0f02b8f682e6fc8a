"""TEEN (Wang et al. 2023): pull each new prototype towards the base prototypes that it is like."""

import numpy as np

from everspike.fewshot import normalise
from everspike.training.method import OwnHead, softmax

SHARPNESS = 16


def calibrate(new: np.ndarray, base: np.ndarray, alpha: float) -> np.ndarray:
    """(1 - alpha) n(p) + alpha n(sum_k s_k n(b_k)), with s = softmax(16 cos(p, b_k))."""
    new, base = normalise(new), normalise(base)
    return (1 - alpha) * new + alpha * normalise(softmax(SHARPNESS * new @ base.T) @ base)


class Teen(OwnHead):
    title = "TEEN"
    network = "means"

    def prototypes(self, means: np.ndarray) -> np.ndarray:
        """Its authors choose alpha as SAFA-SNN's do, so the recipe's serves both."""
        return calibrate(means, self.base.means, self.settings["safa"]["alpha"])


METHOD = Teen
