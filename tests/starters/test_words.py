import numpy as np
import pytest
from voices import RATE, said

import everspike
from everspike.starters import PACKAGED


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
