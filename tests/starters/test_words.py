import numpy as np
import pytest

import everspike
from everspike.starters import PACKAGED

RATE = 16_000
FORMANTS = {"a": (750, 1200, 2600), "i": (290, 2250, 3000), "u": (320, 800, 2300)}


def said(vowels, pitch, pace, random):
    """Syllables of a buzz through formants that glide, in faint noise."""
    count = round(0.22 * len(vowels) * pace * RATE)
    places = np.linspace(-0.5, len(vowels) - 0.5, count)
    formants = [np.interp(places, range(len(vowels)), f) for f in zip(*map(FORMANTS.get, vowels))]  # noqa: B905
    hertz = np.arange(1, 30)[:, None] * pitch * np.linspace(1.1, 0.9, count)
    gains = sum(0.4**n / (1 + ((hertz - f) / 80) ** 2) for n, f in enumerate(formants))
    sound = (gains * np.sin(2 * np.pi * hertz.cumsum(1) / RATE)).sum(0) * np.cos(
        np.pi * places
    ) ** 2
    return 0.1 * np.pad(sound, 3000) + random.normal(0, 3e-4, count + 6000), RATE


@pytest.mark.parametrize(("name", "most"), [("words", 1_000_000), ("words-tiny", 180_000)])
def test_a_starter_is_small_calibrated_and_credits_its_data(name, most):
    card = everspike.new(name).info()
    assert PACKAGED[name].stat().st_size < most
    assert 0 < card["threshold"] < 1
    assert card["training"]["data"]["notice"] == PACKAGED[name].with_suffix(".NOTICE").read_text()


@pytest.mark.parametrize("name", ["words", "words-tiny"])
def test_it_names_words_in_another_voice_and_does_not_know_noise(name):
    model, random, words = (
        everspike.new(name),
        np.random.default_rng(0),
        ["aiu", "uia", "iai", "ua"],
    )
    model.learn_classes(
        {w: [said(w, pitch, 1, random) for pitch in (100, 125, 150)] for w in words}
    )
    assert [
        each.label for each in model.predict(said(w, 190, 1.15, random) for w in words)
    ] == words
    assert not model.predict([(random.normal(0, 0.1, RATE), RATE)])[0].known
