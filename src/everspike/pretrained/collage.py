"""Made-up pictures that have about a photo's edges and colours, and are the same everywhere."""

import hashlib

import numpy as np

DISCS = 300


def collage(number: int, side: int) -> np.ndarray:
    """uint8 (1, side, side, 3): a heap of ever smaller discs, in shades of a few colours."""
    drawn = hashlib.shake_128(b"%d" % number).digest(4 * DISCS + 3 * side * side)
    discs, grain = np.split(np.frombuffer(drawn, np.uint8).astype(np.int32), [4 * DISCS])
    palette = discs[:18].reshape(6, 3) // 2 + 64
    picture = np.tile(palette[0], (side, side, 1))
    for order, (row, column, colour, shade) in enumerate(discs.reshape(-1, 4).tolist()):
        radius = side * 6 // (order + 12) + 1
        row, column = row * side // 256, column * side // 256
        down, across = np.ogrid[
            max(row - radius, 0) : min(row + radius, side),
            max(column - radius, 0) : min(column + radius, side),
        ]
        inside = (down - row) ** 2 + (across - column) ** 2 < radius**2
        patch = picture[down[0, 0] : down[-1, 0] + 1, across[0, 0] : across[0, -1] + 1]
        patch[inside] = palette[colour % 6] * (shade + 64) // 200
    picture += grain.reshape(picture.shape) // 32 - 4
    return picture.clip(0, 255).astype(np.uint8)[None]
