"""Checking a format's fields, and choosing the samples that it is fitted on."""

from collections.abc import Sequence
from typing import TypeVar

from everspike.errors import InputError, ModelError

FIT_SAMPLES = 200

T = TypeVar("T")


def check_integer(name: str, value: object, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise ModelError(f"{name} must be a whole number from {low} to {high}, not {value!r:.40}")


def check_flag(name: str, value: object) -> None:
    if type(value) is not bool:
        raise ModelError(f"{name} must be true or false, not {value!r:.40}")


def spread(samples: Sequence[T]) -> list[T]:
    """Pick at most FIT_SAMPLES samples, evenly spaced so that they span the classes."""
    count = min(len(samples), FIT_SAMPLES)
    if count == 0:
        raise InputError("there are no samples to train on")
    return [samples[index * len(samples) // count] for index in range(count)]
