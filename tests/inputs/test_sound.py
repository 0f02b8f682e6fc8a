import dataclasses
import json

import numpy as np
import pytest
from sounds import tone, word

from everspike.errors import InputError, ModelError
from everspike.inputs.sound import SoundFormat

soundfile = pytest.importorskip("soundfile")
pytest.importorskip("soxr")

WORDS = SoundFormat()


def saved(path, samples, rate=16_000, **options):
    soundfile.write(path, samples, rate, **options)
    return path


def distance_from_clean(sample):
    return np.abs(WORDS.prepare(sample).astype(int) - WORDS.prepare((word(), 16_000))).mean()


def refusal(sample):
    with pytest.raises(InputError) as caught:
        WORDS.prepare(sample)
    message = str(caught.value)
    assert "\n" not in message
    return message.partition(": ")[2] if message.startswith(f"{sample}: ") else message


@pytest.mark.parametrize("band", [3, 12, 30])
def test_a_tone_lands_in_its_mel_band(band):
    low, high = 2595 * np.log10(1 + np.array([60, 7200]) / 700)
    hertz = 700 * (10 ** ((low + (high - low) * (band + 1) / 33) / 2595) - 1)
    picture = WORDS.prepare((tone(hertz), 16_000))
    assert (picture.shape, picture.dtype) == ((1, 32, 48, 1), np.uint8)
    assert picture[0, :, 24, 0].argmax() == band
    assert (picture[0, band, 24, 0], picture[0, band - 3, 24, 0]) == (255, 0)


def test_twenty_decibels_are_two_fifths_of_the_range():
    step = tone(1000) * np.repeat([1, 0.1], 8000)
    picture = SoundFormat(continuous=True).prepare((step, 16_000))
    assert picture[0, :, [10, 40], 0].max(axis=1).tolist() == [255, 153]


def test_the_word_is_centred():
    energy = WORDS.prepare((word(before=0, after=2), 16_000)).sum(axis=(0, 1, 3))
    assert np.average(np.arange(48), weights=energy) == pytest.approx(23.5, abs=0.5)


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "tolerance"),
    [
        ("a.wav", 8_000, "PCM_16", 0.1),
        ("a.WAV", 44_100, "PCM_24", 0.1),
        ("a.wav", 96_000, "FLOAT", 0.1),
        ("a.flac", 22_050, "PCM_16", 0.1),
        ("a.aiff", 11_025, "PCM_16", 0.1),
        ("a.ogg", 48_000, "VORBIS", 1),
        ("a.mp3", 44_100, "MPEG_LAYER_III", 1),
    ],
)
def test_stereo_files_of_any_rate_give_the_clean_result(tmp_path, name, rate, subtype, tolerance):
    stereo = word(rate)[:, None] * [1, 0.5]
    assert distance_from_clean(saved(tmp_path / name, stereo, rate, subtype=subtype)) < tolerance


def test_gain_offset_and_silence_do_not_matter():
    rng = np.random.default_rng(0)
    for _ in range(20):
        before, after = rng.choice([0, 0.013, 1, 2.71], 2)
        samples = word(before=before, after=after) + rng.normal(0, 0.05)
        samples += rng.normal(0, rng.choice([0, 3e-4]), len(samples))
        assert distance_from_clean((samples * 10 ** rng.uniform(-2, 4), 16_000)) < 0.2
    assert distance_from_clean(((word() * 32767).astype(np.int16), 16_000)) < 0.1


def test_a_short_continuous_sound_fills_the_clip():
    picture = SoundFormat(continuous=True).prepare((tone(1000, 0.3), 16_000))
    assert picture[0].max(axis=0).min() > 230


def test_fit_reads_the_clips():
    assert SoundFormat.fit([(word(44_100), 44_100)]) == WORDS
    assert SoundFormat.fit([(word(), 16_000)], size=40).shape == (1, 40, 48, 1)
    assert SoundFormat.fit([(word(after=1.3), 16_000)]).shape == (1, 32, 96, 1)
    hum = SoundFormat.fit([(tone(300, 12), 16_000)])
    assert (hum.continuous, hum.length, hum.width) == (True, 80_000, 128)
    assert hum.window > hum.length / hum.width
    assert SoundFormat(**json.loads(json.dumps(dataclasses.asdict(hum)))) == hum


@pytest.mark.parametrize("field", [field.name for field in dataclasses.fields(SoundFormat)])
@pytest.mark.parametrize("value", [-1, 10**9, 64.0, "64", None])
def test_bad_fields_are_refused(field, value):
    with pytest.raises(ModelError, match=field):
        SoundFormat(**{field: value})


@pytest.mark.filterwarnings("error")
def test_any_valid_fields_work_on_any_length():
    rng = np.random.default_rng(1)
    for _ in range(30):
        rate = int(rng.integers(8_000, 48_000))
        bands, width, length, window = rng.integers(
            (1, 1, rate // 10, 64), (128, 256, rate, 800)
        ).tolist()
        sound = SoundFormat(bands, width, length, window, rate, 0, 4000, 50, rng.random() < 0.5)
        pair = rng.normal(0, 0.3, int(160 * 100 ** rng.random())), 16_000
        assert sound.prepare(pair).shape == sound.shape
        assert all(segment.frames.shape == sound.shape for segment in sound.segments([pair]))


@pytest.mark.parametrize("suffix", [".wav", ".rf64", ".aiff", ".au", ".flac", ".ogg", ".mp3"])
def test_a_cut_file_is_refused(tmp_path, suffix):
    path = saved(tmp_path / f"a{suffix}", np.random.default_rng(2).normal(0, 0.1, 64_000))
    whole = path.read_bytes()
    for share in (0.001, 0.31, 0.9):
        path.write_bytes(whole[: int(share * len(whole))])
        assert any(cause in refusal(path) for cause in ("cut short", "damaged", "empty"))


def test_a_wav_written_to_a_pipe_is_not_cut(tmp_path):
    path = saved(tmp_path / "a.wav", word())
    data = bytearray(path.read_bytes())
    data[4:8] = data[40:44] = b"\xff\xff\xff\x7f"
    path.write_bytes(data)
    assert distance_from_clean(path) < 0.1


def test_an_mp3_that_states_no_length_is_not_cut(tmp_path):
    options = {"bitrate_mode": "CONSTANT", "compression_level": 0.5}
    path = saved(tmp_path / "a.mp3", word(44_100, after=3), 44_100, **options)
    path.write_bytes(path.read_bytes().replace(b"Info", bytes(4)))
    assert distance_from_clean(path) < 1


def test_bad_files_are_refused_by_name(tmp_path):
    assert refusal(tmp_path / "a.wav") == "no such file"
    assert refusal(tmp_path / "a.png") == "is an image, but this model takes sounds"
    assert refusal(tmp_path) == "is a folder, not a file"
    path = tmp_path / "a.wav"
    assert refusal(saved(path, np.zeros(0))) == "the recording is empty"
    assert refusal(saved(path, np.full(9000, 0.2), 44_100)) == "the recording is silent"
    assert refusal(saved(path, np.ones(601_000), 1000)).startswith("lasts 601 s")
    assert refusal(saved(path, np.full(900, np.nan), subtype="FLOAT")).startswith("has samples")


@pytest.mark.parametrize(
    "sample",
    [
        word(),
        (16_000, word()),
        (word(), 0),
        (word(), 44.1),
        (word(), "16000"),
        (np.stack([word(), word()]), 16_000),
        (np.arange(9000, dtype=np.int64), 16_000),
        (np.zeros(0), 16_000),
        (np.zeros(9000), 16_000),
    ],
)
def test_ambiguous_and_empty_arrays_are_refused(sample):
    refusal(sample)


@pytest.mark.parametrize("suffix", [".wav", ".mp3"])
def test_chunks_join_up_to_the_whole_file(tmp_path, suffix):
    path = saved(tmp_path / f"a{suffix}", tone(437, 20))
    chunks = [samples for samples, _ in WORDS.chunks(path)]
    assert len(chunks) > 1
    np.testing.assert_allclose(np.concatenate(chunks), soundfile.read(path)[0], atol=1e-5)
    assert WORDS.is_long(path)
    assert not WORDS.is_long(saved(path, tone(437, 3)))
