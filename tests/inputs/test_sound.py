import dataclasses
import json

import numpy as np
import pytest
from sounds import CENTRED, ENDED, tone, word

from everspike.answers import Prediction
from everspike.errors import InputError, ModelError
from everspike.inputs.sound import SoundFormat

soundfile = pytest.importorskip("soundfile")
pytest.importorskip("soxr")

WORDS = SoundFormat()
EVERY_KIND = pytest.mark.parametrize("form", [WORDS, CENTRED, ENDED], ids=["spread", "hop", "tail"])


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
    assert SoundFormat.fit([(word(44_100), 44_100)]) == CENTRED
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
        window -= window % 8
        sound = SoundFormat(bands, width, length, window, rate, 0, 4000, 50, rng.random() < 0.3)
        hop, tail, step = rng.integers((1, 0, 1), (window, width // 2 + 1, 20)).tolist()
        if not sound.continuous and rate / 10 <= (length := window + (width - 1) * hop) <= 2 * rate:
            sound = dataclasses.replace(sound, length=length, hop=hop, tail=tail, step=step)
        pair = rng.normal(0, 0.3, int(160 * 100 ** rng.random())), 16_000
        assert sound.prepare(pair).shape == sound.shape
        assert all(segment.frames.shape == sound.shape for segment in sound.segments([pair]))
        assert all(part.shape == sound.shape for part in sound.examples(pair))
        for found in sound.detect([pair], lambda parts: [Prediction("a", 1, True) for _ in parts]):
            assert 0 <= found.start <= found.end <= len(pair[0]) / 16_000 + 0.001


def test_bad_files_are_refused_by_name(tmp_path):
    assert refusal(tmp_path / "a.wav") == "no such file"
    assert refusal(tmp_path / "a.png") == "is an image, but this model takes sounds"
    assert refusal(tmp_path) == "is a folder, not a file"
    path = tmp_path / "a.wav"
    assert refusal(saved(path, np.zeros(0))) == "the recording is empty"
    assert refusal(saved(path, np.full(9000, 0.2), 44_100)) == "the recording is silent"
    assert refusal(saved(path, np.ones(601_000), 1000)).startswith("is too long")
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


def room(seconds, level=1e-4):
    return np.random.default_rng(3).normal(0, level, round(seconds * 16_000))


def thump(seconds=0.5, hertz=35):
    return 3 * tone(hertz, seconds) * np.hanning(round(seconds * 16_000))


@EVERY_KIND
@pytest.mark.parametrize(
    "noise",
    [thump(), thump(0.3, 80), 0.9 * np.exp(-np.arange(4000) / 300), room(0.01, 0.5)],
    ids=["thump", "knock", "start-up", "click"],
)
def test_a_louder_thump_does_not_hide_the_word(form, noise):
    samples = word(before=1.8, after=0.7) / 10
    clean = form.prepare((samples, 16_000))
    samples[: len(noise)] += noise
    assert np.abs(form.prepare((samples, 16_000)).astype(int) - clean).mean() < 0.1


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.97), (-0.2, 1), (0, 1), (1, -1, -1, 1)])
def test_an_inverted_channel_does_not_cancel(gains):
    channels = word()[:, None] * gains + room(len(gains)).reshape(16_000, -1)
    assert distance_from_clean((channels, 16_000)) < 0.1


def test_unrelated_channels_are_averaged():
    left, right = word(), tone(3000) / 10
    mixed = WORDS.prepare((np.stack([left, right], axis=1), 16_000)).astype(int)
    assert np.abs(mixed - WORDS.prepare((left + right, 16_000))).max() <= 1


@EVERY_KIND
@pytest.mark.parametrize(("count", "pause"), [(5, 1.5), (5, 0.4), (3, 0.5)])
def test_each_take_is_an_example(tmp_path, form, count, pause):
    samples = np.concatenate([np.tile(word(before=0, after=pause), count), np.zeros(16_000)])
    samples[-8000:-7900] = room(100 / 16_000, 0.3)  # The click of the stop button.
    for sample in (saved(tmp_path / "a.wav", samples), (samples * 32768, 16_000)):
        takes = np.array(list(form.examples(sample)), int)
        assert len(takes) == count
        assert np.abs(takes - form.prepare((word(), 16_000))).mean() < 3


@EVERY_KIND
def test_one_take_is_one_example_even_if_faint(form):
    for samples in (word(), word(before=2, after=6), word(before=2, after=6) / 2000):
        examples = list(form.examples((samples, 16_000)))
        np.testing.assert_array_equal(examples, [form.prepare((samples, 16_000))])
    with pytest.raises(InputError, match="silent"):
        list(form.examples((np.zeros(160_000), 16_000)))


@pytest.mark.parametrize("form", [WORDS, CENTRED, SoundFormat(continuous=True)])
@pytest.mark.parametrize("level", [1e-3, 0.2])
def test_a_long_steady_sound_gives_an_example_for_each_window(form, level):
    assert len(list(form.examples((room(8, level), 16_000)))) == 8


def test_fit_measures_a_take_and_not_the_recording():
    form = SoundFormat.fit([(np.tile(word(after=1), 5), 16_000)])
    assert form.length == pytest.approx(16_000, rel=0.1)


def test_int16_values_at_another_scale_are_named():
    values = np.rint(np.tile(word(), 3) * 32767)
    assert "2**31" in refusal((values.astype(np.int32), 16_000))
    for kind, scale in ((np.float32, "full scale of 1"), (np.int32, r"2\*\*31")):
        with pytest.raises(InputError, match=scale):
            list(WORDS.segments((part, 16_000) for part in np.split(values.astype(kind), 100)))
    for right in (values.astype(np.int16), values.astype(np.int32) << 16):
        assert len(list(WORDS.segments((part, 16_000) for part in np.split(right, 100)))) == 3
