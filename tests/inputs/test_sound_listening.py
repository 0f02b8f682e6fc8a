"""Streams that need no pause. A stand-in for the network names the tone where a word should end."""

import itertools
import tracemalloc

import numpy as np
import pytest
from sounds import CENTRED, ENDED, tone

from everspike.answers import Prediction
from everspike.inputs.sound import _core
from everspike.inputs.sound.scoring import replay

RATE = 16_000
TONES = {"low": 1500, "high": 4000}


def beep(hertz):
    return tone(hertz, 0.4) * np.hanning(6400) ** 0.25


def matcher(form, threshold=0.6, seen=None):
    def vector(picture):
        loud = np.maximum(picture[0, 12:, :, 0] - 150.0, 0).ravel()
        return loud / (np.linalg.norm(loud) + 1e-9)

    clips = [np.pad(beep(hertz), 4000) for hertz in TONES.values()]
    classes = np.array([vector(form.prepare((clip, RATE))) for clip in clips])

    def classify(pictures):
        scores = [classes @ vector(picture) for picture in pictures]
        if seen is not None:
            seen.extend(scores)
        return [
            Prediction(
                [*TONES][row.argmax()], row.max(), threshold and bool(row.max() >= threshold)
            )
            for row in scores
        ]

    return classify


def scene(seconds, words, talk=0.0):
    """Beeps that start at the given times, over a low buzz that swells like syllables."""
    time = np.arange(round(seconds * RATE)) / RATE
    sound = np.random.default_rng(0).normal(0, 1e-3, len(time))
    sound += talk * np.sin(2 * np.pi * 300 * time) * np.sin(2 * np.pi * 2.3 * time) ** 2
    for start, hertz in words:
        sound[round(start * RATE) :][:6400] += beep(TONES.get(hertz, hertz))
    return sound


def known(form, chunks, **options):
    return [word for word in form.detect(chunks, matcher(form, **options)) if word.known]


@pytest.mark.parametrize("form", [CENTRED, ENDED])
@pytest.mark.parametrize("talk", [0, 0.2])
def test_each_word_is_named_once_with_or_without_pauses(form, talk):
    words = [(0, "low"), (2.03, "high"), (3.51, "high"), (5.37, "low"), (7.6, "high")]
    found = known(form, [(scene(8, words, talk), RATE)])
    assert [word.label for word in found] == [label for _, label in words]
    if not talk:
        times = [(word.start, word.end) for word in found]
        np.testing.assert_allclose(times, [(at, at + 0.4) for at, _ in words], atol=0.06)


@pytest.mark.parametrize("start", np.arange(1, 1.1, 0.02))
def test_a_label_comes_within_four_tenths_of_a_second(start):
    classify = matcher(ENDED)
    sound = scene(3, [(start, "low")], talk=0.2)
    (trigger,), _ = replay(lambda chunks: ENDED.detect(chunks, classify), [(sound, RATE)])
    assert 0 < trigger.given - (start + 0.4) <= 0.4


@pytest.mark.parametrize(("rate", "channels"), [(16_000, 1), (22_050, 2)])
def test_chunk_size_changes_nothing(rate, channels):
    sound = scene(4, [(0.5, 2500), (2, "low"), (3.6, "high")], talk=0.1)
    sound = np.interp(np.arange(4 * rate) * RATE / rate, np.arange(len(sound)), sound)
    sound = sound[:, None] * [1, -0.8][:channels]
    cuts = np.sort(np.random.default_rng(1).integers(0, len(sound), 300))
    whole, *others = (
        list(ENDED.detect(((chunk, rate) for chunk in chunks), matcher(ENDED)))
        for chunks in ([sound], np.array_split(sound, 7), np.split(sound, cuts))
    )
    assert sum(word.known for word in whole) == 2
    assert others == [whole, whole]


@pytest.mark.parametrize("form", [CENTRED, ENDED])
@pytest.mark.parametrize("threshold", [0.6, None])
def test_a_strange_word_between_pauses_gives_one_answer(form, threshold):
    sound = scene(7, [(1, 2500), (3, "low"), (5, 6500)])
    found = list(form.detect([(sound, RATE)], matcher(form, threshold)))
    assert [word.known for word in found] == ([False, True, False] if threshold else [None] * 3)


@pytest.mark.parametrize("form", [CENTRED, ENDED])
@pytest.mark.parametrize("level", [0, 1e-4, 0.1])
def test_a_quiet_or_steady_room_never_runs_the_network(form, level):
    seen, noise = [], np.random.default_rng(0).normal(0.1, level, 10 * RATE + 7)
    assert list(form.detect([(noise, RATE)], matcher(form, seen=seen))) == seen == []


def test_candidates_bound_the_triggers_at_every_threshold():
    rng = np.random.default_rng(2)
    sound = scene(20, zip(rng.uniform(0, 19, 40), rng.choice([1500, 1600, 4000], 40), strict=True))
    windows, seconds = ENDED.triggers((sound, RATE), matcher(ENDED))
    scores = np.array([answer.score for answer in matcher(ENDED)(windows)])
    assert seconds == 20
    for threshold in np.quantile(scores, [0.1, 0.5, 0.9]):
        assert (
            0 < len(known(ENDED, [(sound, RATE)], threshold=threshold)) <= sum(scores >= threshold)
        )


def test_peaks_worked_by_hand():
    listener = _core.start(ENDED.core)
    windows = [(0, 0.3), (0, 0.6), (0, 0.8), (0, 0.7), (1, 0.75), (0, 0.9), (1, 0.95), None, None]
    ages = [
        _core.offer(listener, *(() if window is None else (*window, window[1] > 0.5)))
        for window in windows
    ]
    # 0.8 is a peak. 0.75 is lower and too soon, and 0.9 repeats its label. 0.95 is a new word.
    assert ages == [None, None, None, 1, None, None, None, 1, None]


def test_memory_does_not_grow():
    chunks, classify = itertools.repeat((scene(1, [(0.3, "low")]), RATE), 100), matcher(ENDED)
    tracemalloc.start()
    try:
        assert sum(1 for _ in ENDED.detect(chunks, classify)) == 100
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()
