"""The workstation half: from folders of samples to a model. It needs PyTorch."""

from everspike.errors import require

require("torch", "train")

from everspike.training.recipe import Recipe  # noqa: E402
from everspike.training.run import train  # noqa: E402

__all__ = ["Recipe", "train"]
