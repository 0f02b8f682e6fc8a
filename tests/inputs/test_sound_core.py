"""The front end in C, against NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from sounds import CENTRED, ENDED, LATE, tone, word

from everspike.inputs.sound import SoundFormat


def oracle(form, clip):
    starts = np.linspace(0, len(clip) - form.window, form.width).round().astype(int)
    frames = clip[starts[:, None] + np.arange(form.window)] * np.hanning(form.window + 1)[:-1]
    mel = np.linspace(*np.log10(1 + np.array([form.low_hz, form.high_hz]) / 700), form.bands + 2)
    edges, hertz = 700 * (10**mel - 1), np.fft.rfftfreq(form.window, 1 / form.rate)
    filters = [np.interp(hertz, edges[band : band + 3], (0, 1, 0)) for band in range(form.bands)]
    power = filters @ np.abs(np.fft.rfft(frames)).T ** 2
    return 255 * np.maximum(1 + 10 * np.log10(power / power.max() + 1e-30) / form.range_db, 0)


@pytest.mark.parametrize("window", [64, 72, 400, 512, 640, 896, 1152, 4096])
def test_every_cell_is_the_nearest_level(window):
    rng = np.random.default_rng(window)
    form = SoundFormat(int(rng.integers(8, 64)), window=window, range_db=int(rng.integers(40, 80)))
    clip = word() + tone(5000) / 30 + rng.normal(0, 3e-3, 16_000)
    assert np.abs(form.picture(clip)[0, :, :, 0] - oracle(form, clip)).max() < 0.52


# The word lasts from 2 to 2.5 s, and fades in and out, so that it seems to end at 2.4 s.
@pytest.mark.parametrize(
    ("form", "expected"),
    [
        (CENTRED, 2.25 + 15_962 / 32_000),
        (ENDED, 2.4 + 9 * 0.02 + 0.016),
        (LATE, 2.25 + 20 * 0.02 + 0.016),
        (replace(LATE, centre=5), 2.4 + 3 * 0.02 + 0.016),
    ],
)
def test_a_clip_is_a_window_of_the_recording_with_its_word_in_place(form, expected):
    samples = word(before=2, after=2) + np.random.default_rng(0).normal(0, 1e-3, 72_000)
    picture = form.prepare((samples, 16_000))[0, :, :, 0]
    ends = np.arange(2 * 16_000, len(samples), 1)[:: form.hop] // form.hop * form.hop
    errors = [
        np.abs(picture - oracle(form, samples[end - form.length : end])).max() for end in ends
    ]
    assert min(errors) < 0.52
    assert ends[np.argmin(errors)] / 16_000 == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize("noise", [0, 1e-3, 0.03])
def test_the_word_is_found_in_noise_and_across_a_lull(noise):
    rng = np.random.default_rng(1)
    phrase = np.concatenate([np.zeros(16_000), tone(400, 0.3), np.zeros(3200), tone(900, 0.2)])
    samples = np.pad(phrase, (0, 16_000)) + rng.normal(0, noise, len(phrase) + 16_000)
    np.testing.assert_allclose(np.divide(ENDED.find_word(samples), 16_000), (1, 1.7), atol=0.03)
