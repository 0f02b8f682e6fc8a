"""The limits of a network, and the checks that hold its parts to them."""

import numpy as np

from everspike.errors import ModelError

MAX_STEPS = 64
MAX_NODES = 2048
MAX_SIDE = 4096
MAX_CHANNELS = 16384
MAX_KERNEL = 15
MAX_SOURCES = 16
MAX_ACTIVITY = 1 << 30
"""Values that one sample may take up, over all steps and nodes."""


def check(holds: bool, fault: str) -> None:
    if not holds:
        raise ModelError(fault)


def check_whole(name: str, value: object, low: int, high: int) -> None:
    check(
        type(value) is int and low <= value <= high,
        f"{name} must be a whole number from {low} to {high}",
    )


def check_pair(name: str, pair: object, low: int, high: int) -> None:
    check(isinstance(pair, tuple) and len(pair) == 2, f"{name} must be a height and a width")
    for value in pair:  # type: ignore[attr-defined]
        check_whole(name, value, low, high)


def check_weight(weight: np.ndarray, rank: int) -> None:
    check(
        isinstance(weight, np.ndarray)
        and weight.dtype == np.int8
        and weight.ndim == rank
        and weight.size > 0,
        f"weight must be int8 with {rank} axes",
    )
    check_whole("the number of channels", weight.shape[-1], 1, MAX_CHANNELS)


def check_channelwise(channels: int, **arrays: np.ndarray) -> None:
    for name, values in arrays.items():
        check(
            isinstance(values, np.ndarray)
            and values.dtype == np.float32
            and values.shape == (channels,),
            f"{name} must hold one float32 for each output channel",
        )
        check(bool(np.abs(values).max() < 1e20), f"{name} must be finite")
