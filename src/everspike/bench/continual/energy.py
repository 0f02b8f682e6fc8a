"""Energy estimated from operation counts, for networks that the engine cannot run.

The prices are those of `graph.cost`. Padding is counted as work here, and neurons are not.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod

from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook

from everspike.continual.growth import Layer
from everspike.graph.cost import ACCUMULATE_JOULES, MULTIPLY_ACCUMULATE_JOULES
from everspike.nn import SpikingBlock

WIDEST_AVERAGE = 64


@dataclass
class Meter:
    joules: float = 0.0


def _dense(layer: Layer, given: Tensor, output: Tensor) -> float:
    """Multiply-accumulates, with no zero skipped."""
    if isinstance(layer, SpikingBlock):
        return given[..., 0].numel() / layer.stride**2 * layer.weight.numel()
    return output.numel() * prod(layer.weight.shape[1:])


def _spikes(given: Tensor) -> float | None:
    """How many spikes these are counts or averages of, if they are."""
    values = given.unique()
    for window in range(1, WIDEST_AVERAGE + 1):
        if values[0] >= 0 and (values * window - (values * window).round()).abs().max() < 1e-4:
            return float(given.sum()) * window
    return None


@contextmanager
def metered(training: bool) -> Iterator[Meter]:
    """Counts every layer that runs, a teacher's and a generator's too.

    Training is priced as dense arithmetic, and a backward pass as two forward ones. In a
    prediction, a spike costs one accumulate for each weight that it reaches.
    """
    meter = Meter()

    def count(layer: nn.Module, given: tuple[Tensor, ...], output: Tensor) -> None:
        if not isinstance(layer, Layer):
            return
        dense = _dense(layer, given[0], output)
        if training or (spikes := _spikes(given[0])) is None:
            meter.joules += dense * (3 if output.requires_grad else 1) * MULTIPLY_ACCUMULATE_JOULES
        else:
            meter.joules += spikes * dense / given[0].numel() * ACCUMULATE_JOULES

    with register_module_forward_hook(count):
        yield meter
