from numpy import ndarray

def vectors(
    scale: ndarray,
    bias: ndarray,
    axes: ndarray,
    damping: ndarray,
    totals: ndarray,
    weights: ndarray,
    out: ndarray,
    /,
) -> None: ...
def directions(vectors: ndarray, size: int, out: ndarray, /) -> None: ...
def gain(noise: float, examples: int, /) -> float: ...
def scores(
    samples: ndarray,
    size: int,
    directions: ndarray,
    gains: ndarray,
    rivals: ndarray,
    rival_weight: float,
    out: ndarray,
    /,
) -> None: ...
