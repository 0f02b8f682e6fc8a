"""The tensors of a safetensors file, taken out one convolution at a time."""

import re
from pathlib import Path

import numpy as np
import safetensors

from everspike.errors import ModelError
from everspike.pretrained.original import Folded

WEIGHTS = "model.safetensors"
EPSILON = 1e-5
"""Of batch norm, in timm and Transformers."""
_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_CLASSIFIER = r"(fc|classifier|conv_head|norm_head)\..*|.*\.num_batches_tracked"


class Checkpoint:
    def __init__(self, path: Path) -> None:
        try:
            found = safetensors.deserialize(path.read_bytes())
        except safetensors.SafetensorError as error:
            raise ModelError(f"{WEIGHTS} is damaged: {error}") from None
        self._tensors = {name.removeprefix("resnet."): tensor for name, tensor in found}

    def _take(self, name: str) -> np.ndarray:
        if (tensor := self._tensors.pop(name, None)) is None:
            raise ModelError(f"{WEIGHTS} lacks {name!r}")
        if tensor["dtype"] not in _TYPES:
            raise ModelError(f"{name} holds {tensor['dtype']}, and not floats")
        values = np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]])
        if tensor["dtype"] == "BF16":
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float64).reshape(tensor["shape"])

    def folded(
        self, conv: str, norm: str, inputs: int, side: int, stride: int = 1, depthwise: bool = False
    ) -> Folded:
        weight, parts = self._take(f"{conv}.weight"), "weight bias running_mean running_var"
        gain, offset, mean, variance = (self._take(f"{norm}.{part}") for part in parts.split())
        groups = inputs if depthwise else 1
        if (
            weight.shape[1:] != (inputs // groups, side, side)
            or {part.shape for part in (gain, offset, mean, variance)} != {weight.shape[:1]}
            or len(weight) == 0
            or (depthwise and len(weight) != inputs)
        ):
            raise ModelError(f"{conv} does not have the shape that its architecture gives it")
        with np.errstate(all="ignore"):
            scale = gain / np.sqrt(variance + EPSILON)
            weight, bias = weight * scale[:, None, None, None], offset - mean * scale
            variance = variance * scale * scale
        if not all((abs(part) < 1e12).all() for part in (weight, bias, offset, variance)):
            raise ModelError(f"{conv} has weights that are not finite")
        return Folded(weight, bias, offset, abs(variance), stride, groups)

    def check_used_up(self) -> None:
        if extra := sorted(name for name in self._tensors if not re.fullmatch(_CLASSIFIER, name)):
            raise ModelError(f"{WEIGHTS} has {extra[0]:.80}, which its architecture does not")
