"""Fair timing: contenders take turns, so that a busy moment on the machine slows them all."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from statistics import median

from everspike.progress import track


def interleaved(
    title: str, contenders: Mapping[str, Callable[[], object]], rounds: int
) -> dict[str, float]:
    """Each contender's median seconds for a call, after one call to warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in track(range(rounds + 1), title, rounds + 1):
        for name, call in contenders.items():
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return {name: median(times[1:]) for name, times in seconds.items()}


def fresh_process() -> ProcessPoolExecutor:
    """One worker whose peak memory is its own: a spawned one would inherit this process's."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
