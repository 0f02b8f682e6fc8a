"""A symbol looks the same to the network however it was drawn and photographed."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from everspike.errors import InputError, ModelError
from everspike.inputs import ImageFormat

SYMBOL = ImageFormat(32, 32, 1, symbol=True)
CORNERS = np.array([(0, 1), (0.2, 0), (0.5, 0.7), (1, 0.2), (0.9, 1)])


def drawn(size=(100, 100), corner=(20, 20), extent=60, width=4, ink="black", paper="white"):
    picture = Image.new("RGBA", size, paper)
    points = [tuple(point) for point in CORNERS * extent + corner]
    ImageDraw.Draw(picture).line(points, ink, width, "curve")
    return picture


def photographed():
    """Blue pen on grey paper, with falling light, a shadow and grain."""
    page = drawn((480, 360), (290, 40), 120, 2, "#304090", "#b0b0a8").convert("RGB")
    rows, columns = np.ogrid[:360, :480]
    light = (1 - columns / 2000) * np.where(rows + columns > 480, 0.7, 1)
    grain = np.random.default_rng(0).normal(0, 2, (360, 480, 1))
    return Image.fromarray((np.asarray(page) * light[..., None] + grain).astype(np.uint8))


def on_a_table():
    return ImageOps.expand(photographed(), 60, "#402818")


def speckled():
    picture = drawn((300, 300))
    ImageDraw.Draw(picture).ellipse((280, 270, 283, 273), "black")
    return picture


def likeness(first, second):
    first, second = (SYMBOL.prepare(each).ravel().astype(float) for each in (first, second))
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize(
    "make",
    [
        photographed,
        on_a_table,
        speckled,
        lambda: drawn((1700, 900), (1100, 300), 500, 2),
        lambda: drawn(width=9),
        lambda: drawn((64, 64), (1, 1), 61),
        lambda: drawn(ink="white", paper="black"),
        lambda: drawn(ink="#c8c8c8"),
        lambda: drawn(paper=(0, 0, 0, 0)),
        lambda: drawn(ink="white", paper=(0, 0, 0, 0)),
    ],
)
def test_the_medium_does_not_matter(make):
    assert likeness(make(), drawn()) > 0.88
    assert likeness(make(), ImageOps.mirror(drawn())) < 0.6


def test_a_symbol_is_centred_at_four_fifths_of_the_side_and_keeps_its_proportions():
    picture = Image.new("L", (300, 200), 255)
    ImageDraw.Draw(picture).rectangle((180, 20, 279, 69), None, 0, 7)
    inked = SYMBOL.prepare(picture)[0, :, :, 0] > 127
    spans = [np.flatnonzero(inked.any(axis))[[0, -1]].tolist() for axis in (0, 1)]
    np.testing.assert_allclose(spans, [[3, 28], [10, 21]], atol=1)


@pytest.mark.parametrize("seed", range(30))
def test_any_picture_gives_a_sample_or_is_refused(seed):
    random = np.random.default_rng(seed)
    shape = random.choice([1, 2, 3, 9, 40, 200], 2)
    pixels = (random.random(shape) < random.choice([0.001, 0.1, 0.5])) * np.uint8(255)
    try:
        assert SYMBOL.prepare(pixels).shape == (1, 32, 32, 1)
    except InputError as error:
        assert "no symbol" in str(error)


def test_a_blank_page_is_refused_by_name(tmp_path):
    Image.new("L", (50, 50), 200).save(tmp_path / "blank.png")
    with pytest.raises(InputError, match=r"blank\.png: shows no symbol"):
        SYMBOL.prepare(tmp_path / "blank.png")
    with pytest.raises(ModelError, match="one channel"):
        ImageFormat(symbol=True)
