"""The C filters against Pillow's, and against their definitions in NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageFilter

from everspike.inputs.pictures import _core, filters

pytestmark = pytest.mark.parametrize("seed", range(25))


def noise(seed, colour=False):
    random = np.random.default_rng(seed)
    shape = random.choice([1, 2, 15, 16, 17, 33, 70], 2)
    return random, random.integers(0, 256, (*shape, *[3] * colour), np.uint8)


def squares(pixels, window):
    return sliding_window_view(pixels, (window, window))


def test_resizing_matches_pillow(seed):
    random, pixels = noise(seed, seed % 2)
    picture, size = Image.fromarray(pixels), random.integers(1, 90, 2).tolist()
    box = (0.25, 0, picture.width, picture.height - 0.3)
    for cubic, kind in ((True, Image.Resampling.BICUBIC), (False, Image.Resampling.BILINEAR)):
        expected = picture.resize(size, kind, box)
        assert np.array_equal(filters.resized(pixels, *size, box, cubic), expected)


def test_reducing_keeps_the_rounding_that_models_were_trained_with(seed):
    """That of Pillow 13.0. Later releases give one more where some means end in a half."""
    random, pixels = noise(seed, seed % 2)
    across, down = random.integers(1, 9, 2).tolist()
    sums, areas = pixels.astype(int), np.ones(pixels.shape, int)
    for axis, step in enumerate((down, across)):
        starts = range(0, pixels.shape[axis], step)
        sums, areas = (np.add.reduceat(each, starts, axis) for each in (sums, areas))
    reduced = filters.reduced(pixels, across, down)
    assert np.array_equal(reduced, (sums + areas // 2) * (2**24 // areas) >> 24)
    assert abs(reduced.astype(int) - Image.fromarray(pixels).reduce((across, down))).max() <= 1


def test_blurring_matches_pillow(seed):
    _, pixels = noise(seed)
    expected = Image.fromarray(pixels).filter(ImageFilter.BoxBlur(seed))
    assert np.array_equal(filters.blurred(pixels, seed), expected)


def test_extremes_and_closing_match_their_definitions(seed):
    (_, pixels), window = noise(seed), seed % 9 + 1
    around = squares(np.pad(pixels, (window // 2, (window - 1) // 2)), window)
    assert np.array_equal(filters.extreme(pixels, window, largest=True), around.max((2, 3)))
    assert np.array_equal(filters.extreme(pixels, window, largest=False), around.min((2, 3)))
    for fill, padded in (
        (filters.EDGE, np.pad(pixels, window - 1, "edge")),
        (200, np.pad(pixels, window - 1, constant_values=200)),
    ):
        expected = squares(squares(padded, window).max((2, 3)), window).min((2, 3))
        assert np.array_equal(filters.closed(pixels, window, fill), expected)


def test_measures_of_ink_match_numpy(seed):
    random, ink = noise(seed)
    outline = np.hypot(*np.gradient(np.pad(ink, 2).astype(float))).sum()
    assert _core.outline(ink) == pytest.approx((ink.sum(), outline), rel=1e-5)
    sparse = ink * (random.random(ink.shape) < 0.05)
    assert _core.inked_lines(sparse) == tuple((sparse > 127).any(axis).sum() for axis in (1, 0))
    other = random.permuted(ink)
    assert _core.cubed_difference(ink, other) == ((ink.astype(int) - other) ** 3).sum()
    rank = random.integers(ink.size) + 1
    assert _core.ranked(ink.astype(np.float32), rank) == np.sort(ink, None)[-rank]
    with pytest.raises(ValueError, match="do not fit"):
        _core.transpose(ink, np.empty((99, 99), np.uint8))
