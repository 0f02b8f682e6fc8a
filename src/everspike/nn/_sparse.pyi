"""Event-driven 3x3 convolution. Only `supported` may be called where it returns False.

Arrays are C-contiguous: masks are 16-bit and the rest float32. Activations are channels-last.
Weights are (outputs / 16, inputs, 3, 3, 16), aligned to 64 bytes.
"""

from typing import TypeAlias

from numpy import ndarray

_Shape: TypeAlias = tuple[int, int, int, int, int]  # images, height, width, inputs, outputs

def supported() -> bool: ...
def compress(dense: ndarray, masks: ndarray, values: ndarray, threads: int, /) -> int: ...
def forward(
    shape: _Shape,
    masks: ndarray,
    values: ndarray,
    weights: ndarray,
    output: ndarray,
    threads: int,
    /,
) -> None: ...
def weight_gradient(
    shape: _Shape,
    masks: ndarray,
    values: ndarray,
    output_gradient: ndarray,
    weight_gradient: ndarray,
    threads: int,
    /,
) -> None: ...
