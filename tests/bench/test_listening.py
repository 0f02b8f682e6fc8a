import numpy as np
import pytest
from samples import changed, tune, untrained_model
from sounds import ENDED, tone

from everspike.bank import Calibration
from everspike.bench import harness, talk
from everspike.bench.experiments import listening

soundfile = pytest.importorskip("soundfile")


def decibels(samples):
    return 10 * np.log10(samples.var())


@pytest.mark.parametrize(("kind", "below"), [("pauses", 40), ("under", 14), ("beside", 0)])
def test_a_scene_has_the_word_and_the_talk_at_the_stated_levels(kind, below):
    voice = talk.unbroken([np.pad(tone(300, 4), 16_000)] * 2)
    clip = np.pad(tone(1000, 0.5), 4000)
    samples, start, end = talk.scene(kind, clip, voice, np.random.default_rng(0))
    assert end - start == pytest.approx(0.5, abs=0.04)
    first, last = round(start * 16_000), round(end * 16_000)
    assert decibels(samples[first + 800 : last - 800]) == pytest.approx(
        decibels(tone(1000)), abs=0.3
    )
    for around in (samples[first - 3200 : first], samples[last : last + 3200]):
        assert decibels(tone(1000)) - decibels(around) == pytest.approx(below, abs=1)


def test_the_experiment_counts_hits_and_false_triggers(tmp_path, monkeypatch):
    pytest.importorskip("jinja2")
    monkeypatch.setattr(listening, "WORDS", 2)
    monkeypatch.setattr(listening, "_speed", lambda *_: {"Talk": 1})
    for place in ("train/a/1_0", "train/b/2_1", "test/a/3_0", "test/b/3_1"):
        (path := tmp_path / "words" / f"{place}.wav").parent.mkdir(parents=True)
        soundfile.write(path, tune(int(place[-1]), 0), 16_000)
    for folder, word in (("talk", 7), ("noise", 8)):
        (tmp_path / folder).mkdir()
        soundfile.write(tmp_path / folder / "a.wav", np.tile(tune(word, 0), 18), 16_000)

    def run(threshold):
        model = changed(untrained_model(form=ENDED), calibration=Calibration(0, threshold))
        model.save(path := tmp_path / f"{threshold}.espk")
        folders = {"talk": [tmp_path / "talk"], "noise": [tmp_path / "noise"]}
        settings = {"data": tmp_path / "words", "model": str(path), "draws": 1, "per_hour": 500}
        return harness.run("listening", tmp_path / f"out {threshold}", **folders, **settings)

    lenient = run(-1.0)
    assert (lenient["hours"], lenient["scenes"]["pauses"]["hits"]) == (0.01, 2)
    assert len(lenient["draws"][0]["false"]) >= 36
    assert 0 < len(run(lenient["threshold_for_rate"])["draws"][0]["false"]) <= 5
