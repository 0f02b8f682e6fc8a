"""The layers of MobileNetV4's convolutional form (Qin et al. 2024), as timm names them."""

from typing import NamedTuple

from everspike.errors import ModelError
from everspike.pretrained.checkpoint import Checkpoint
from everspike.pretrained.original import Layer

EARLY_WEIGHT = 2.0
"""The earlier stage varies less about its mean than the last, and would count for nothing."""


class MobileNet(NamedTuple):
    stages: tuple[tuple[tuple[int, int], ...], ...]
    """For each inverted bottleneck, the sides of the depthwise kernels before and after it
    widens. 0 stands for none. The first of a stage halves the picture."""

    def read(self, checkpoint: Checkpoint, timm: bool) -> tuple[list[Layer], dict[int, float]]:
        """The layers, and the stages that give the features."""
        layers = [Layer(checkpoint.folded("conv_stem", "bn1", 3, 3, stride=2))]

        def add(name: str, side: int, stride: int = 1, shortcut: int | None = None) -> None:
            part, inputs = name.rpartition(".")[2], layers[-1].conv.outputs
            names = f"blocks.{name}.conv", f"blocks.{name}.{'bn1' if part.isdigit() else 'bn'}"
            conv = checkpoint.folded(*names, inputs, side, stride, part.startswith("dw"))
            if shortcut is not None and layers[shortcut].conv.outputs != conv.outputs:
                raise ModelError(f"{names[0]} does not fit its block")
            layers.append(Layer(conv, part not in ("dw_start", "pw_proj"), shortcut))

        for stage in (0, 1):
            add(f"{stage}.0", 3, stride=2)
            add(f"{stage}.1", 1)
        for stage, blocks in enumerate(self.stages, 2):
            for block, (before, after) in enumerate(blocks):
                name, start = f"{stage}.{block}", len(layers) - 1
                if before:
                    add(f"{name}.dw_start", before)
                add(f"{name}.pw_exp", 1)
                if after:
                    add(f"{name}.dw_mid", after, 1 if block else 2)
                if block == 0:
                    early = len(layers) - 1
                add(f"{name}.pw_proj", 1, shortcut=start if block else None)
        add(f"{len(self.stages) + 2}.0", 1)
        return layers, {early: EARLY_WEIGHT, len(layers) - 1: 1.0}
