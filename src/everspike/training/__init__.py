"""The workstation half: from folders of samples to a model. It needs PyTorch."""

from everspike.errors import require

require("torch", "train")

from everspike.training.method import FewShotMethod, OwnHead  # noqa: E402
from everspike.training.objective import Objective  # noqa: E402
from everspike.training.recipe import Recipe  # noqa: E402
from everspike.training.run import train  # noqa: E402

__all__ = ["FewShotMethod", "Objective", "OwnHead", "Recipe", "train"]
