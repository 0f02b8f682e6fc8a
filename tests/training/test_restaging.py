from contextlib import closing

import numpy as np
import pytest
import soundfile
from sounds import CENTRED, ENDED, tone, word

from everspike.errors import InputError
from everspike.inputs import SoundFormat
from everspike.training import Recipe, restaging, train, waveforms

RATE = 16_000
WORDS = [((word(), RATE), 0), ((word(before=0.4)[::-1], RATE), 1)]


@pytest.mark.parametrize("speed", waveforms.SPEEDS)
def test_speed_moves_pitch_and_duration_together(speed):
    heard = waveforms.distort(tone(1000), RATE, np.random.default_rng(1), speed)
    assert len(heard) == pytest.approx((1 / speed + waveforms.ECHO_SECONDS) * RATE, abs=1)
    assert np.abs(np.fft.rfft(heard, 2 * RATE)).argmax() / 2 == pytest.approx(1000 * speed, abs=3)


@pytest.mark.parametrize("slope", [0, 1, 2])
def test_noise_falls_three_decibels_an_octave_for_each_unit_of_slope(slope):
    noise = waveforms.coloured_noise(50_001, slope, np.random.default_rng(0))
    power = np.abs(np.fft.rfft(noise * np.hanning(len(noise)))) ** 2
    fall = 10 * np.log10(power[4000:8000].mean() / power[8000:16000].mean())
    assert (len(noise), noise.std()) == (50_001, pytest.approx(1, abs=1e-4))
    assert fall == pytest.approx(3 * slope, abs=0.5)


@pytest.mark.parametrize("form", [CENTRED, ENDED, SoundFormat(), SoundFormat(continuous=True)])
def test_a_copy_depends_on_seed_take_and_epoch_alone(form, tmp_path):
    first, second, other = (restaging.Restaged(form, WORDS, (), s, tmp_path) for s in (0, 0, 1))
    with closing(first), closing(second), closing(other):
        both = first.read(np.array([0, 1]), 3)
        assert both.shape == (2, *form.shape) and first.labels.tolist() == [0, 1]
        assert (second.read(np.array([1, 0, 1]), 3) == both[[1, 0, 1]]).all()
        assert (first.read(np.array([0, 1]), 3 + restaging.COPIES) == both).all()
        assert (first.read(np.array([0, 1]), 4) != both).any()
        assert (other.read(np.array([0, 1]), 3) != both).any()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("form", [CENTRED, ENDED])
def test_the_word_lies_where_predict_puts_it(form, tmp_path):
    def middle(picture):
        weights = np.maximum(picture[0, :, :, 0].max(0) - 200.0, 0)
        return weights @ np.arange(form.width) / weights.sum()

    with closing(restaging.Restaged(form, WORDS, (), 0, tmp_path)) as copies:
        middles = [middle(copies.read(np.array([0]), epoch)[0]) for epoch in range(16)]
    assert np.median(middles) == pytest.approx(middle(form.prepare(WORDS[0][0])), abs=3)


def test_the_background_is_heard_in_some_copies(tmp_path):
    whistle = tone(6000, 0.3), RATE
    band = CENTRED.prepare(whistle)[0, :, :, 0].max(1).argmax()

    def whistling(background):
        with closing(restaging.Restaged(CENTRED, WORDS, background, 0, tmp_path)) as copies:
            pictures = [copies.read(np.array([0]), epoch)[0, 0, :, :, 0] for epoch in range(16)]
        return sum(np.median(each[band] - each[band - 4].astype(int)) > 50 for each in pictures)

    assert whistling([]) == 0
    assert 3 <= whistling([whistle]) <= 13


def test_train_reads_a_folder_of_background_and_names_a_bad_file(tmp_path):
    (tmp_path / "room").mkdir()
    soundfile.write(tmp_path / "room/fan.wav", tone(200), RATE)
    classes = {str(n): [(s * k, RATE) for k in np.linspace(0.5, 1, 6)] for (s, _), n in WORDS}
    options = {"kind": "sound", "background": [tmp_path / "room"]}
    recipe = Recipe(backbone="tiny", epochs=1)
    assert train(classes, tmp_path / "a.espk", recipe, **options).classes == ["0", "1"]
    (tmp_path / "room/broken.wav").write_bytes(b"RIFF")
    with pytest.raises(InputError, match=r"broken\.wav"):
        train(classes, tmp_path / "b.espk", recipe, **options)
