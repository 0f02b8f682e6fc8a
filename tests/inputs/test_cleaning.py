"""Examples are taught without the steady noise around their words."""

import numpy as np
import pytest
from samples import untrained_model
from sounds import CENTRED, LATE, tone, word

from everspike import InputError
from everspike.inputs.sound import SoundFormat


def hissing(samples, level, seed=0):
    return samples + np.random.default_rng(seed).normal(0, level, len(samples)), 16_000


def test_a_floor_worked_by_hand():
    # One level is 0.2 dB, so cells within 25 levels of the floor lose ten for each that they lack.
    form, picture = SoundFormat(range_db=51), np.full((1, 32, 48, 1), 100, np.uint8)
    picture[0, :, 20:26], picture[0, 0, 20:26] = 200, 120
    (cleaned,) = form.views(picture)
    assert cleaned[0, 0, 19:23, 0].tolist() == [0, 120 - 100, 120 - 50, 120 - 50]
    assert cleaned[0, 1, 18:22, 0].tolist() == [0, 100, 200, 200]
    assert picture[0, 0, 0] == 100


@pytest.mark.parametrize("form", [CENTRED, LATE])
@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_example_comes_nearer_to_the_clean_one(form, seed):
    clean = form.prepare((word(), 16_000)).astype(int)
    noisy = form.prepare(hissing(word(), 0.03, seed))
    cleaned, _ = form.cleaned(noisy)
    assert np.abs(cleaned - clean).mean() < 0.3 * np.abs(noisy - clean).mean()
    assert (cleaned[clean > 230] == noisy[clean > 230]).mean() > 0.95


@pytest.mark.parametrize(
    "sample",
    [
        hissing(word(), 1e-4),
        (word(before=0, after=0), 16_000),
        hissing(np.zeros(32_000), 0.1),
        hissing(tone(500, 2), 0.05),
    ],
    ids=["quiet", "trimmed", "rain", "hum"],
)
def test_what_has_no_noise_or_is_steady_itself_stays(sample):
    picture = LATE.prepare(sample)
    np.testing.assert_array_equal(LATE.cleaned(picture)[0], picture)


def test_a_varied_example_is_heard_earlier_later_and_under_a_hiss():
    picture = LATE.prepare((word(), 16_000))
    earlier, later, covered = LATE.views(picture)
    margin = [(0, 0), (0, 0), (2, 2), (0, 0)]
    np.testing.assert_array_equal(earlier, np.pad(picture, margin)[:, :, 4:])
    np.testing.assert_array_equal(later, np.pad(picture, margin)[:, :, :-4])
    level = 255 - 29 * 255 // LATE.range_db
    assert set(covered[picture < level - 6]) == set(range(level - 6, level + 7))
    assert (covered == picture)[picture > level + 6].all()
    assert len(CENTRED.views(CENTRED.prepare((word(), 16_000)))) == 1


def test_a_class_in_loud_noise_is_refused_if_it_would_harm_others(caplog):
    model = untrained_model(form=LATE, burst=4)
    loud, faint = ([hissing(word(), level, seed) for seed in range(2)] for level in (0.08, 0.01))
    model.learn("first", loud)
    assert "an example and 1 other example: steady noise hides" in caplog.text
    before = model.state
    with pytest.raises(InputError, match=r"steady noise hides .* 'second' would attract"):
        model.learn_classes({"fine": faint, "second": [*loud, faint[0]]})
    assert model.state is before
    assert model.learn("third", [*loud, *faint]) == 4 and model.learn("fourth", loud, noisy=True)
    assert model.forget_examples(loud) == {"first": 2, "third": 2, "fourth": 2}
