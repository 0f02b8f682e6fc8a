"""The constant data of the front end in C: the fields of `es_sound` in c/sound.h."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from everspike.inputs.sound.loudness import RUMBLE_HZ

# In seconds. c/sound.h says what they mean; they were chosen on validation speakers.
LULL = 0.3
WAIT = 0.1
HOLD = 0.4
REPEAT = 0.7


class Tables(NamedTuple):
    """An export writes each whole number as a field of that name, and each array as constants."""

    window: int
    hop: int
    bands: int
    width: int
    range_db: int
    voice_band: int
    centre: int
    tail: int
    lull: int
    step: int
    wait: int
    hold: int
    repeat: int
    varied: int
    taper: np.ndarray
    """float32: the Hann window, scaled so that a frame's powers sum to its mean square."""
    twiddles: np.ndarray
    """float32: for each stage of the transform, its cosines and then its sines."""
    weights: np.ndarray
    """float32: the mel filters end to end, without their zeros."""
    order: np.ndarray
    """uint16: the first sample of each four-point transform."""
    spans: np.ndarray
    """uint16: each filter's first bin, and the one after its last."""


def mel_edges(bands: int, low_hz: int, high_hz: int) -> np.ndarray:
    """Evenly spaced in mel = 2595 log10(1 + Hz / 700). Band b reaches from edge b to b + 2."""
    return np.geomspace(low_hz + 700, high_hz + 700, bands + 2) - 700


@lru_cache(maxsize=8)
def mel_filters(bands: int, window: int, rate: int, low_hz: int, high_hz: int) -> np.ndarray:
    """Triangles of height 1: (bands, bins)."""
    edges, hertz = mel_edges(bands, low_hz, high_hz), np.arange(window // 2 + 1) * (rate / window)
    return np.array([np.interp(hertz, edges[band : band + 3], (0, 1, 0)) for band in range(bands)])


def make_tables(
    *,
    bands: int,
    width: int,
    window: int,
    rate: int,
    low_hz: int,
    high_hz: int,
    range_db: int,
    hop: int,
    centre: int,
    tail: int,
    step: int,
    varied: bool,
) -> Tables:
    hann = np.hanning(window + 1)[:-1]
    filters = mel_filters(bands, window, rate, low_hz, high_hz)
    spans = [
        (used[0], used[-1] + 1) if len(used) else (0, 0) for used in map(np.flatnonzero, filters)
    ]
    weights = [row[first:end] for row, (first, end) in zip(filters, spans, strict=True)]
    wait, hold, repeat = (max(round(each * rate / hop / step), 1) for each in (WAIT, HOLD, REPEAT))
    return Tables(
        window,
        hop,
        bands,
        width,
        range_db,
        voice_band=min(int((mel_edges(bands, low_hz, high_hz) < RUMBLE_HZ).sum()), bands - 1),
        centre=centre if centre or tail else width // 2,
        tail=tail,
        lull=max(round(LULL * rate / hop), 1),
        step=step,
        wait=wait,
        hold=hold,
        repeat=repeat,
        varied=int(varied),
        taper=(hann / np.sqrt(2 * window * (hann @ hann))).astype(np.float32),
        twiddles=_twiddles(window // 2),
        weights=np.concatenate(weights).astype(np.float32),
        order=_order(window // 2),
        spans=np.array(spans, np.uint16).ravel(),
    )


def _twiddles(size: int) -> np.ndarray:
    """For the stages of two, for the odd factor of `size`, and for parting the real transforms."""
    part = size & -size
    turns = [np.arange(1 << power) / (2 << power) for power in range(2, part.bit_length() - 1)]
    turns += [np.arange(size) * which / size for which in range(1, size // part)]
    turns += [np.arange(size + 1) / (2 * size)]
    rows = [wave(-2 * np.pi * turn) for turn in turns for wave in (np.cos, np.sin)]
    # Rounded, so that the last digits of a system's cosine near zero cannot reach the table.
    return (np.concatenate(rows).round(12) + 0.0).astype(np.float32)


def _order(size: int) -> np.ndarray:
    part, reversed_bits = size & -size, np.zeros(1, int)
    while len(reversed_bits) < part // 4:
        reversed_bits = np.concatenate([2 * reversed_bits, 2 * reversed_bits + 1])
    odd = size // part
    return (2 * (np.arange(odd)[:, None] + odd * reversed_bits)).astype(np.uint16).ravel()
