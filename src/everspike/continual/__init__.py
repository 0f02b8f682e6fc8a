"""Continual learning: methods that train a network on one task after another. It needs PyTorch."""

from everspike.errors import require

require("torch", "train")

from everspike.continual.hooks import Method, Phase, Step  # noqa: E402
from everspike.continual.learner import Learner  # noqa: E402
from everspike.continual.methods import METHODS  # noqa: E402
from everspike.continual.perceptron import Perceptron  # noqa: E402
from everspike.continual.task import Task  # noqa: E402

__all__ = ["METHODS", "Learner", "Method", "Perceptron", "Phase", "Step", "Task"]
