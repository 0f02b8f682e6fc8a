"""The layers of a ResNet, as timm or Transformers names them."""

from typing import NamedTuple

from everspike.errors import ModelError
from everspike.pretrained.checkpoint import Checkpoint
from everspike.pretrained.original import Layer

STAGE_WEIGHTS = 3.0, 2.0, 2.0, 1.0
"""Earlier stages vary less about their means. These make the four vary about equally."""


class ResNet(NamedTuple):
    depths: tuple[int, ...]
    """Blocks in each stage."""
    kernels: tuple[int, ...]
    """The sides of a block's convolutions. The first of side 3 takes the stride."""

    def read(self, checkpoint: Checkpoint, timm: bool) -> tuple[list[Layer], dict[int, float]]:
        """The layers, and the stages that give the features."""
        stem = "embedder.embedder"
        names = ("conv1", "bn1") if timm else (f"{stem}.convolution", f"{stem}.normalization")
        layers, stages = [Layer(checkpoint.folded(*names, 3, 7, stride=2), max_pool=True)], {}
        for stage, depth in enumerate(self.depths):
            for block in range(depth):
                start, stride = len(layers) - 1, 2 if stage and not block else 1
                for part, side in enumerate(self.kernels):
                    names, strided = _names(timm, stage, block, part), part == self.kernels.index(3)
                    inputs = layers[-1].conv.outputs
                    conv = checkpoint.folded(*names, inputs, side, stride if strided else 1)
                    layers.append(Layer(conv))
                inputs, projection = layers[start].conv.outputs, None
                if stride > 1 or inputs != conv.outputs:
                    names = _names(timm, stage, block, None)
                    projection = checkpoint.folded(*names, inputs, 1, stride)
                    if projection.outputs != conv.outputs:
                        raise ModelError(f"{names[0]} does not fit its block")
                layers[-1] = Layer(conv, shortcut=start, projection=projection)
            stages[len(layers) - 1] = STAGE_WEIGHTS[stage]
        return layers, stages


def _names(timm: bool, stage: int, block: int, part: int | None) -> tuple[str, str]:
    """Those of a block's convolution and its batch norm. Part None is the shortcut."""
    if timm:
        parts = ("downsample.0", "downsample.1")
        parts = parts if part is None else (f"conv{part + 1}", f"bn{part + 1}")
        return f"layer{stage + 1}.{block}.{parts[0]}", f"layer{stage + 1}.{block}.{parts[1]}"
    prefix = f"encoder.stages.{stage}.layers.{block}."
    prefix += "shortcut" if part is None else f"layer.{part}"
    return f"{prefix}.convolution", f"{prefix}.normalization"
