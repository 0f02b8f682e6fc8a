"""Pictures as phones, scanners, thermal cameras and editors save them."""

import gc
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from everspike.decoders.images.files import decode
from everspike.errors import InputError
from everspike.inputs import ImageFormat

COLOUR, GREY = ImageFormat(64, 96), ImageFormat(64, 96, 1)
COARSE = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
PHOTO = Image.fromarray(COARSE).resize((96, 64), Image.Resampling.BICUBIC)
LEVELS = np.asarray(PHOTO.convert("L")).astype(int)


def saved(picture, path, **options):
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(
        path, **options
    )
    return path


def distance(prepared, expected):
    return np.abs(prepared.squeeze().astype(int) - np.asarray(expected)).mean()


def heic(path, picture=PHOTO, **options):
    pytest.importorskip("pi_heif")
    pytest.importorskip("pillow_heif").from_pillow(picture).save(path, quality=95, **options)
    return path


@pytest.mark.parametrize("name", ["a.HEIC", "renamed.jpg"])
def test_heic_is_read_and_turned_upright_once(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    lying = PHOTO.transpose(Image.Transpose.ROTATE_90)
    assert distance(COLOUR.prepare(heic(tmp_path / name, lying, exif=exif.tobytes())), PHOTO) < 3


@pytest.mark.parametrize("mode", ["L", "RGBA"])
def test_grey_and_transparent_heic_are_read(tmp_path, mode):
    assert distance(GREY.prepare(heic(tmp_path / "a.heic", PHOTO.convert(mode))), LEVELS) < 3


def test_the_pixels_of_a_heic_outlive_its_decoder(tmp_path):
    path, other = heic(tmp_path / "a.heic"), heic(tmp_path / "b.heic", PHOTO.rotate(180))
    with path.open("rb") as first, other.open("rb") as second:
        pixels, _ = decode(first, 1)
        gc.collect()
        assert distance(decode(second, 1)[0], PHOTO) > 20
    assert distance(pixels, PHOTO) < 3


def test_a_cut_heic_is_refused_and_a_missing_decoder_is_named(tmp_path, monkeypatch):
    path = heic(tmp_path / "a.heic")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match=r"a\.heic: the image is damaged"):
        COLOUR.prepare(path)
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(InputError, match=r"a\.heic: .*\[heic\]"):
        COLOUR.prepare(path)


@pytest.mark.parametrize("suffix", [".avif", ".jp2", ".mpo", ".ppm"])
def test_formats_go_by_content(tmp_path, suffix):
    path = saved(PHOTO, tmp_path / f"a{suffix}").rename(tmp_path / "a.png")
    assert distance(COLOUR.prepare(path), PHOTO) < 4


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_sensor_of_any_depth_gives_the_8_bit_picture(tmp_path, bits, suffix):
    path = saved((LEVELS << bits - 8).astype(np.uint16), tmp_path / f"a{suffix}")
    assert distance(GREY.prepare(path), LEVELS) < 1


@pytest.mark.parametrize("offset", [3000, 7000, 29300])
def test_thermal_readings_keep_their_levels_despite_stuck_pixels(tmp_path, offset):
    readings = (offset + 2 * LEVELS).astype(np.uint16)
    readings[0, :2] = 0, 65535
    found = GREY.prepare(saved(readings, tmp_path / "a.png")).ravel()[2:]
    assert len(np.unique(found)) >= len(np.unique(LEVELS)) - 4
    assert np.corrcoef(found, LEVELS.ravel()[2:])[0, 1] > 0.999


def test_a_deep_scan_in_which_white_is_zero_is_not_a_negative(tmp_path):
    path = saved(((255 - LEVELS) * 257).astype(np.uint16), tmp_path / "a.tif", tiffinfo={262: 0})
    assert distance(GREY.prepare(path), LEVELS) == 0


def test_temperatures_in_floats_keep_their_levels(tmp_path):
    found = GREY.prepare(saved((20 + LEVELS / 20).astype(np.float32), tmp_path / "a.tif"))
    assert len(np.unique(found)) >= len(np.unique(LEVELS)) - 2


def test_a_dark_picture_that_was_widened_to_16_bits_stays_dark(tmp_path):
    path = saved((LEVELS // 20 * 257).astype(np.uint16), tmp_path / "a.png")
    assert distance(GREY.prepare(path), LEVELS // 20) == 0


@pytest.mark.parametrize("scale", [4, 16, 257])
def test_deep_colour_gives_the_8_bit_picture(tmp_path, scale):
    rows = (np.asarray(PHOTO).astype(int) * scale).astype(">u2")
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 96, 64, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    framed = [struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks]
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    assert distance(COLOUR.prepare(tmp_path / "a.png"), PHOTO) < 1
    for white in 65535, 255 * scale:
        (tmp_path / "a.ppm").write_bytes(b"P6 96 64 %d\n" % white + rows.tobytes())
        assert distance(COLOUR.prepare(tmp_path / "a.ppm"), PHOTO) < 1


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize(
    "tags", [b"X" * 16, b"MM\0*\0\0\0\x08\0\x09\x01", b"II*\0\xff\xff\xff\xff"]
)
@pytest.mark.filterwarnings("ignore")
def test_damaged_exif_leaves_the_picture_unrotated(tmp_path, suffix, tags):
    damaged = saved(PHOTO, tmp_path / f"a{suffix}", exif=b"Exif\0\0" + tags)
    clean = saved(PHOTO, tmp_path / f"b{suffix}")
    assert np.array_equal(COLOUR.prepare(damaged), COLOUR.prepare(clean))


def test_a_colour_profile_is_applied_where_the_model_says_so(tmp_path):
    """The profile has its red and blue primaries exchanged, as the pixels have."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    exchanged, managed = np.asarray(PHOTO)[..., ::-1], ImageFormat(64, 96, srgb=True)
    path = saved(exchanged, tmp_path / "a.png", icc_profile=profile)
    assert distance(managed.prepare(path), PHOTO) < 0.5
    assert distance(COLOUR.prepare(path), exchanged) == 0
    assert distance(managed.prepare(saved(PHOTO, path, icc_profile=b"damaged")), PHOTO) == 0


def test_unread_pages_are_mentioned(tmp_path, caplog):
    path = saved(PHOTO, tmp_path / "a.tif", save_all=True, append_images=[PHOTO.rotate(90)])
    assert distance(COLOUR.prepare(path), PHOTO) == 0
    assert caplog.messages == [f"{path}: has several pages or frames, and only the first is read"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_a_large_transparent_picture_is_held_once(tmp_path):
    picture = Image.new("RGBA", (3000, 3000))
    picture.paste("white", (900, 900, 2000, 2000))
    program = """
import re, sys, everspike.inputs, everspike.decoders.images
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
everspike.inputs.ImageFormat().prepare(sys.argv[1])
print(peak() - before)
"""
    path = saved(picture, tmp_path / "a.png", compress_level=1)
    kilobytes = int(subprocess.check_output([sys.executable, "-c", program, path]))
    assert kilobytes * 1024 < 1.4 * 4 * 3000 * 3000
