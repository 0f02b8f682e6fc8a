import numpy as np

_Format = tuple[int, int, int, int, int, bool, int, int]

def mark_hot(format: _Format, events: np.ndarray, pixels: np.ndarray, /) -> int: ...
def next_window(
    format: _Format, events: np.ndarray, pixels: np.ndarray, stream: tuple[int, int], now: int, /
) -> tuple[bool, int, int, tuple[int, int]]: ...
def frames(
    format: _Format, events: np.ndarray, pixels: np.ndarray, cells: np.ndarray, out: np.ndarray, /
) -> None: ...
