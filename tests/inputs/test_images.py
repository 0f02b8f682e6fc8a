import dataclasses
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from everspike.errors import InputError, ModelError
from everspike.inputs.images import ImageFormat

COLOUR = ImageFormat()
INK = ImageFormat(channels=1, invert=True, plain=True)


def photo(width=96, height=64, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def drawing(ink="black", paper="white", mode="RGB"):
    picture = Image.new(mode, (96, 96), paper)
    ImageDraw.Draw(picture).line([(20, 20), (70, 30), (40, 75)], ink, 7)
    return picture


def saved(picture, path, **options):
    picture.save(path, **options)
    return path


def distance(first, second):
    return np.abs(first.astype(int) - second).mean()


def refusal(sample):
    with pytest.raises(InputError) as caught:
        COLOUR.prepare(sample)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_a_picture_of_the_right_size_is_unchanged():
    pixels = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    assert np.array_equal(COLOUR.prepare(pixels), pixels[None])


def test_shrinking_averages_fine_detail():
    checks = (np.indices((333, 333)).sum(axis=0) % 2 * 255).astype(np.uint8)
    assert np.abs(COLOUR.prepare(checks) - 127.5).max() < 3


def test_inverting_maps_the_paper_to_zero():
    tinted = ImageFormat(1, 4, 1, invert=True, plain=True, background="#c8c8c8")
    pixels = np.array([[255, 200, 120, 0]], np.uint8)
    assert tinted.prepare(pixels).ravel().tolist() == [0, 0, 102, 255]


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_matches_pillow(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = saved(photo(), tmp_path / f"a{suffix}", exif=exif)
    with path.open("rb") as file:
        upright = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    assert np.array_equal(COLOUR.prepare(path), COLOUR.prepare(upright))
    assert (distance(COLOUR.prepare(path), COLOUR.prepare(photo())) < 4) == (orientation == 1)


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("1", "a.png"),
        ("1", "a.tif"),
        ("L", "a.pgm"),
        ("LA", "a.png"),
        ("P", "a.gif"),
        ("P", "a.PNG"),
        ("RGB", "a.bmp"),
        ("RGB", "a.webp"),
        ("RGBA", "a.png"),
        ("CMYK", "a.jpg"),
        ("CMYK", "a.tiff"),
    ],
)
@pytest.mark.parametrize("image_format", [COLOUR, INK])
def test_modes_and_formats_give_the_clean_result(tmp_path, mode, name, image_format):
    path = saved(drawing().convert(mode), tmp_path / name)
    assert distance(image_format.prepare(path), image_format.prepare(drawing())) < 0.5


@pytest.mark.parametrize(
    ("dtype", "scale", "name"),
    [("<u2", 257, "a.png"), (">u2", 257, "a.tif"), ("<u2", 257, "a.pgm"), ("f4", 1 / 255, "a.tif")],
)
def test_deep_pixels_are_scaled_not_clipped(tmp_path, dtype, scale, name):
    grey = np.asarray(photo().convert("L"))
    path = saved(Image.fromarray((grey * float(scale)).astype(dtype)), tmp_path / name)
    assert np.array_equal(COLOUR.prepare(path), COLOUR.prepare(grey))


def test_any_size_gives_the_clean_result(tmp_path):
    clean = COLOUR.prepare(photo(320, 320))
    for width, height in np.random.default_rng(1).integers(33, 900, (8, 2)).tolist():
        assert distance(COLOUR.prepare(photo(width, height)), clean) < 1.5
    assert distance(COLOUR.prepare(saved(photo(2403, 2101), tmp_path / "a.jpg")), clean) < 1.5
    assert COLOUR.prepare(np.full((1, 1), 9, np.uint8)).tolist() == [[[[9] * 3] * 32] * 32]


@pytest.mark.parametrize(("ink", "paper"), [("black", "white"), ("white", "black")])
@pytest.mark.parametrize("clear_ink", ["black", "white"])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_clear_background_becomes_the_training_background(tmp_path, ink, paper, clear_ink, mode):
    image_format = ImageFormat.fit([drawing(ink, paper)])
    path = saved(drawing(clear_ink, (0, 0, 0, 0), "RGBA").convert(mode), tmp_path / "a.png")
    result = image_format.prepare(path)
    assert result.max() == 255
    assert distance(result, image_format.prepare(drawing(ink, paper))) < 0.1


def test_coloured_ink_on_a_clear_background_keeps_its_colour():
    clear = drawing("red", (0, 0, 0, 0), "RGBA")
    assert np.array_equal(COLOUR.prepare(clear), COLOUR.prepare(drawing("red")))


def test_fit_reads_the_kind_of_picture():
    photos = [photo(seed=seed) for seed in range(8)]
    assert ImageFormat.fit(photos) == ImageFormat(srgb=True)
    assert ImageFormat.fit(photos, size=48) == ImageFormat(48, 48, quick=True, srgb=True)
    assert ImageFormat.fit([p.convert("L").convert("RGB") for p in photos]).channels == 1
    assert ImageFormat.fit([photo(8, 8)]).shape == (1, 16, 16, 3)
    assert ImageFormat.fit([drawing()]) == INK
    chalk = ImageFormat(channels=1, plain=True, background="#000000")
    assert ImageFormat.fit([drawing("white", "black")]) == chalk


def test_fit_does_not_invert_away_the_difference_between_backgrounds():
    shades = [np.full((32, 32), shade, np.uint8) for shade in (150, 200, 210, 220)]
    image_format = ImageFormat.fit(shades)
    assert len({image_format.prepare(shade).tobytes() for shade in shades}) == 4


def test_fields_survive_json():
    assert ImageFormat(**json.loads(json.dumps(dataclasses.asdict(INK)))) == INK


@pytest.mark.parametrize("field", [field.name for field in dataclasses.fields(ImageFormat)])
@pytest.mark.parametrize("value", [-1, 0, 10**9, 3.0, "3", None, [1]])
def test_bad_fields_are_refused(field, value):
    with pytest.raises(ModelError, match=field):
        ImageFormat(**{field: value})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.png", None, "no such file"),
        ("a.png", b"", "empty"),
        ("a.png", b"hello", "not an image"),
        ("a.WAV", b"RIFF", "is a sound, but this model takes images"),
        ("a.dng", b"II*", "convert to JPEG or PNG"),
    ],
)
def test_bad_files_are_refused_by_name(tmp_path, name, content, cause):
    path = tmp_path / name
    if content is not None:
        path.write_bytes(content)
    assert refusal(path).startswith(f"{path}: ")
    assert cause in refusal(path).removeprefix(str(path))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".tif", ".gif", ".bmp"])
@pytest.mark.filterwarnings("ignore")
def test_damaged_files_give_a_picture_or_one_line(tmp_path, suffix):
    path = saved(photo(), tmp_path / f"a{suffix}")
    whole, rng = path.read_bytes(), np.random.default_rng(2)
    for cut in rng.integers(1, len(whole) * 0.9, 15):
        path.write_bytes(whole[:cut])
        assert refusal(path).startswith(f"{path}: ")
    for place in rng.integers(0, len(whole), 15):
        path.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
        try:
            assert COLOUR.prepare(path).shape == COLOUR.shape
        except InputError as error:
            assert str(error).startswith(f"{path}: ")


@pytest.mark.parametrize(("side", "cause"), [(14_200, "cut short"), (10**5, "limit")])
def test_the_pixel_limit_lies_above_phone_photos(tmp_path, side, cause):
    path = saved(Image.new("1", (8, 8)), tmp_path / "a.png")
    data, limit = bytearray(path.read_bytes()), Image.MAX_IMAGE_PIXELS
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data[:45])
    assert cause in refusal(path).removeprefix(str(path))
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize(
    "sample",
    [
        np.zeros((8, 8)),
        np.zeros((3, 8, 8), np.uint8),
        np.zeros((1, 8, 8, 3), np.uint8),
        np.zeros((0, 8), np.uint8),
        np.zeros((8, 8, 4), np.uint8),
        (np.zeros(100), 16_000),
        None,
    ],
)
def test_ambiguous_samples_are_refused(sample):
    refusal(sample)


@pytest.mark.parametrize("seed", range(12))
def test_a_picture_of_many_strips_is_resized_as_pillow_would(tmp_path, monkeypatch, seed):
    random = np.random.default_rng(seed)
    pixels = random.integers(0, 256, (*random.integers(60, 300, 2), 3 + seed % 2), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = seed % 8 + 1
    path = saved(Image.fromarray(pixels), tmp_path / "a.png", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    painted = Image.composite(
        upright.convert("RGB"), Image.new("RGB", upright.size, "white"), upright
    )
    expected = painted.resize((7, 5), Image.Resampling.BICUBIC, reducing_gap=8)
    whole = ImageFormat(5, 7).prepare(np.asarray(painted))
    monkeypatch.setattr("everspike.decoders.images.picture.STRIP_PIXELS", 2000)
    assert np.array_equal(ImageFormat(5, 7).prepare(path), whole)
    # How Pillow rounds a box's mean depends on its release.
    assert abs(whole[0].astype(int) - expected).max() <= 1


def test_quick_reading_gives_nearly_the_same_pixels(tmp_path):
    picture = photo(1501, 1403)
    exact = ImageFormat(112, 112).prepare(picture)
    for sample in (saved(picture, tmp_path / "a.jpg", quality=95), np.asarray(picture)):
        assert distance(ImageFormat(112, 112, quick=True).prepare(sample), exact) < 1


def test_arrays_are_rgb_and_are_not_kept():
    pixels = np.asarray(Image.new("RGB", (32, 32), "red")).copy()
    prepared = COLOUR.prepare(pixels)
    assert COLOUR.prepare(pixels[..., ::-1])[0, 0, 0].tolist() == [0, 0, 255]
    pixels[:] = 0
    assert prepared[0, 0, 0].tolist() == [255, 0, 0]


def test_cropping_keeps_the_middle():
    expected = photo().crop((24, 16, 72, 48))
    assert np.array_equal(ImageFormat(32, 48, crop=0.5).prepare(photo())[0], expected)


def test_the_second_view_is_the_mirror_image():
    frames = COLOUR.prepare(photo(32, 32))
    assert len(COLOUR.views(frames)) == 1
    _, mirrored = ImageFormat(mirror=True).views(frames)
    assert np.array_equal(mirrored[0], ImageOps.mirror(photo(32, 32)))


@pytest.mark.parametrize(
    ("old", "new", "picture"),
    [
        (ImageFormat(56, 56, crop=0.875), ImageFormat(28, 28, crop=0.875), photo()),
        (ImageFormat(64, 64), ImageFormat(24, 24, 1, crop=0.75), photo()),
        (INK, ImageFormat(channels=1), drawing()),
    ],
)
def test_kept_frames_stand_for_the_picture_only_if_they_hold_enough(old, new, picture):
    frames = old.prepare(picture)
    assert distance(new.prepare(old.restore(frames, new)), new.prepare(picture)) < 1
    assert old.restore(frames, ImageFormat(224, 224)) is None
    assert old.restore(frames, ImageFormat(16, 16, 1, symbol=True)) is None
