import numpy as np

def paths() -> dict[str, tuple[int, float]]: ...
def memory_bytes(plan: np.ndarray, threads: int, /) -> int: ...
def interleave(weights: np.ndarray, run: int, flips: int, /) -> None: ...
def run(
    plan: np.ndarray,
    memory: np.ndarray,
    threads: int,
    inputs: np.ndarray,
    products: np.ndarray,
    places: np.ndarray = ...,
    counts: np.ndarray = ...,
    trace: np.ndarray = ...,
    maps: np.ndarray = ...,
    twin_steps: bool = ...,
    /,
) -> None: ...
def step(
    plan: np.ndarray, memory: np.ndarray, done: int, frame: np.ndarray, products: np.ndarray, /
) -> None: ...
