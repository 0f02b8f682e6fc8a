"""Spiking neural networks that keep learning on the device."""

from everspike.answers import Detection, Prediction
from everspike.errors import EverspikeError, InputError, ModelError
from everspike.fleet import merge, rebase
from everspike.model import Model, editing, load
from everspike.starters import new
from everspike.studio import studio
from everspike.version import __version__

__all__ = [
    "Detection",
    "EverspikeError",
    "InputError",
    "Model",
    "ModelError",
    "Prediction",
    "__version__",
    "editing",
    "load",
    "merge",
    "new",
    "rebase",
    "studio",
]
