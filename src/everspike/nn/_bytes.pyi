from numpy import ndarray

_Shape = tuple[int, ...]

def most_product() -> int: ...
def from_spikes(
    shape: _Shape, spikes: ndarray, levels: float, out: ndarray, threads: int, /
) -> int: ...
def largest(shape: _Shape, values: ndarray, out: ndarray, threads: int, /) -> None: ...
def from_gradient(
    shape: _Shape,
    gradient: ndarray,
    factor: ndarray,
    seed: int,
    places: ndarray,
    out: ndarray,
    threads: int,
    /,
) -> None: ...
def convolve(
    shape: _Shape,
    source: ndarray,
    peak: int,
    outputs: int,
    weights: ndarray,
    start: ndarray,
    scale: ndarray,
    out: ndarray,
    threads: int,
    /,
) -> None: ...
def correlate(
    shape: _Shape,
    spikes: ndarray,
    peak: int,
    outputs: int,
    gradient: ndarray,
    out: ndarray,
    threads: int,
    /,
) -> None: ...
