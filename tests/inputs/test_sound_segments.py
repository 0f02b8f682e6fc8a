import itertools
import tracemalloc

import numpy as np
import pytest
from sounds import tone, word

from everspike.errors import InputError
from everspike.inputs.sound import SoundFormat

RATE = 16_000
WORDS = SoundFormat()


def pause(seconds, level=0.0, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE))


def found(*parts, sound=WORDS):
    return list(sound.segments((part, RATE) for part in parts))


def times(segments):
    return np.array([(segment.start, segment.end) for segment in segments])


@pytest.mark.parametrize("room", [0, 1e-4, 3e-3])
@pytest.mark.parametrize("hiss", [0, 1e-3])
def test_each_word_is_found_timed_and_matches_its_clip(room, hiss):
    rng = np.random.default_rng(0)
    clips = [word() * rng.uniform(0.5, 2) + pause(1, hiss, seed) for seed in range(8)]
    pauses = [pause(rng.uniform(0.4, 2), room, seed) for seed in range(8)]
    segments = found(*itertools.chain(*zip(pauses, clips, strict=True)))
    starts = np.cumsum([len(gap) / RATE + 1 for gap in pauses]) - 0.8
    np.testing.assert_allclose(times(segments), starts[:, None] + [0.04, 0.46], atol=0.05)
    for segment, clip in zip(segments, clips, strict=True):
        # The loudest room is within the picture's range, and shows beyond the clip's ends.
        difference = np.abs(segment.frames.astype(int) - WORDS.prepare((clip, RATE))).mean()
        assert difference < (2 if room > 1e-3 else 0.1)


def test_a_soft_level_vowel_after_a_loud_word_is_not_noise():
    assert len(found(word() * 3, pause(1), tone(300, 0.5) / 10, pause(1))) == 2


def test_a_faint_blip_does_not_join_a_later_word():
    samples = pause(3, 0.01) + word(before=1.8, after=0.7)
    samples[RATE : RATE + 1600] += tone(500, 0.1) / 6
    np.testing.assert_allclose(times(found(samples)), [[1.84, 2.26]], atol=0.05)


def test_a_word_may_open_and_close_the_stream():
    np.testing.assert_allclose(times(found(word(before=0, after=0))), [[0.04, 0.46]], atol=0.06)


def test_a_lull_inside_a_word_does_not_split_it():
    assert len(found(pause(1), tone(400, 0.2), pause(0.2), tone(700, 0.2), pause(1))) == 1


@pytest.mark.parametrize("rate", [16_000, 11_025])
def test_chunk_size_changes_nothing(rate):
    samples = np.tile(word(rate), 2)
    whole = list(WORDS.segments([(samples, rate)]))
    assert len(whole) == 2
    cuts = np.sort(np.random.default_rng(1).integers(0, len(samples), 90))
    for chunks in (samples[:, None], np.array_split(samples, 7), np.split(samples, cuts)):
        segments = list(WORDS.segments((chunk, rate) for chunk in chunks))
        assert np.array_equal(times(segments), times(whole))
        assert np.array_equal([s.frames for s in segments], [s.frames for s in whole])


def test_a_word_is_yielded_within_half_a_second():
    chunks = iter(np.split(word(before=1, after=3.5), 100))
    segment = next(WORDS.segments((chunk, RATE) for chunk in chunks))
    assert 5 - 0.05 * len(list(chunks)) - segment.end < 0.5


@pytest.mark.parametrize("level", [0, 1e-4, 1e-3, 2e-2])
def test_pauses_are_quiet(level):
    assert found(pause(10, level)) == []
    assert found(pause(2), pause(4, level), pause(2), pause(3, level / 10)) == []
    assert found(np.convolve(pause(10, level), 0.95 ** np.arange(200), "valid") / 3) == []


def test_a_long_sound_is_tiled():
    expected = [[1, 2], [2, 3], [3, 4], [4, 4.6]]
    np.testing.assert_allclose(
        times(found(pause(1), tone(500, 3.6), pause(1))), expected, atol=0.04
    )


def test_a_continuous_model_hears_steady_noise():
    hum = SoundFormat.fit([(pause(1, 1e-3), RATE)])
    noise = pause(2, 1e-3)
    segments = found(noise, pause(1), pause(0.75, 1e-3), sound=hum)
    assert times(segments).tolist() == [[0, 1], [1, 2], [3, 3.75]]
    assert np.array_equal(segments[1].frames, hum.prepare((noise[RATE:], RATE)))


@pytest.mark.parametrize("second", [pause(1, 1e-3), tone(500)])
def test_memory_does_not_grow(second):
    tracemalloc.start()
    try:
        for _ in WORDS.segments(itertools.repeat((second, RATE), 40)):
            pass
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_a_change_of_rate_is_refused():
    with pytest.raises(InputError, match="changed from 16000 to 8000"):
        list(WORDS.segments([(word(), 16_000), (word(), 8_000)]))
