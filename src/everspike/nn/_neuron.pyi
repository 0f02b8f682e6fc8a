from numpy import ndarray

LANES: int
MAX_STEPS: int
DRAW_LEVELS: int

def moments(layout: tuple[float, ...], currents: ndarray, sums: ndarray, /) -> None: ...
def fire(layout: tuple[float, ...], currents: ndarray, rows: ndarray, out: ndarray, /) -> None: ...
def through_neurons(
    layout: tuple[float, ...],
    currents: ndarray,
    rows: ndarray,
    incoming: ndarray,
    draws: ndarray,
    outgoing: ndarray,
    sums: ndarray,
    gradient: int,
    seed: int,
    first_sample: int,
    /,
) -> None: ...
def through_norm(
    layout: tuple[float, ...], currents: ndarray, rows: ndarray, outgoing: ndarray, /
) -> None: ...
def keep_freed_memory() -> None: ...
