"""Fair timing: contenders take turns, so that a busy moment on the machine slows them all."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import TypeVar

from everspike.progress import track

Name = TypeVar("Name")


def in_turn(calls: Iterable[Callable[[], object]]) -> None:
    for call in calls:
        call()


def interleaved(
    title: str,
    contenders: Mapping[Name, Callable[[], object]],
    rounds: int,
    warm: bool = False,
    summarise: Callable[[list[float]], float] = median,
) -> dict[Name, float]:
    """Each contender's median seconds for a call, after one call to warm up.

    With `warm`, an untimed call comes before each, to refill the caches that the others emptied.
    """
    seconds: dict[Name, list[float]] = {name: [] for name in contenders}
    for _ in track(range(rounds + 1), title, rounds + 1):
        for name, call in contenders.items():
            if warm:
                call()
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return {name: summarise(times[1:]) for name, times in seconds.items()}


def fresh_process() -> ProcessPoolExecutor:
    """One worker whose peak memory is its own: a spawned one would inherit this process's."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
