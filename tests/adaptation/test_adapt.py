"""`adapt` repairs a drifted sensor, declines what would do harm, and is undone exactly."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import soundfile
from PIL import Image, ImageDraw
from samples import (
    as_safa,
    changed,
    drawing,
    drawings,
    refusal,
    saved,
    succeed,
    tune,
    untrained_model,
    with_base,
)

import everspike
from everspike import InputError, Model
from everspike.adaptation import regulation
from everspike.adaptation.evidence import Judge
from everspike.adaptation.regulation import Adaptation
from everspike.engine import Engine, reference
from everspike.inputs import SoundFormat

SHAPES = range(8)
MIXED = [drawing(shape, take) for shape in SHAPES for take in range(8)]
PROBES = [drawing(shape, take) for shape in SHAPES for take in range(50, 55)]


def faded(pictures, share=0.2):
    return [np.rint(255 - share * (255 - picture)).astype(np.uint8) for picture in pictures]


@cache
def _state(method, burst):
    """Eight base classes, with the rates that they cause."""
    classes = {str(shape): drawings(shape, range(100, 110)) for shape in SHAPES}
    model = with_base(untrained_model(burst=burst), classes)
    rates = model.extractor.rates(map(model.state.format.prepare, MIXED))
    model = changed(model, base_rates=rates.astype(np.float32))
    return (as_safa(model) if method == "safa" else model).state


def fresh(method="whitened", burst=1):
    return Model(_state(method, burst))


def accuracy(model, pictures):
    labels = [prediction.label for prediction in model.predict(pictures)]
    return np.mean(np.equal(labels, np.repeat(SHAPES, 5).astype(str)))


@pytest.mark.parametrize(("method", "burst"), [("whitened", 1), ("whitened", 4), ("safa", 1)])
def test_faded_ink_is_repaired_and_reset_undoes_it_exactly(method, burst, tmp_path):
    model = fresh(method, burst)
    original, scores, clean = saved(model, tmp_path), model.scores(PROBES), accuracy(model, PROBES)
    assert accuracy(model, faded(PROBES)) < clean - 0.2
    assert model.adapt(faded(MIXED)) == 64
    assert model.state.adaptation.gain == pytest.approx(1 / 0.2, rel=0.05)
    assert accuracy(model, faded(PROBES)) >= clean - 0.03
    saved(model, tmp_path)
    loaded = everspike.load(tmp_path / "saved.espk")
    np.testing.assert_array_equal(loaded.scores(PROBES), model.scores(PROBES))
    loaded.reset_adaptation()
    np.testing.assert_array_equal(loaded.scores(PROBES), scores)
    assert saved(loaded, tmp_path) == original


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (faded(MIXED[:39]), "too few"),
        (faded(MIXED[::8]) * 25, "not 8"),
        (drawings(2, range(64)), "only a few classes"),
        (drawings(30, range(64)), "only a few classes"),
        (drawings(0, range(32)) + drawings(5, range(32)), "not adapted"),
        (MIXED, "no drift"),
    ],
)
def test_samples_that_cannot_help_are_declined_with_the_reason(samples, reason, tmp_path):
    model = fresh()
    before = saved(model, tmp_path)
    with pytest.raises(InputError, match=reason):
        model.adapt(samples)
    assert saved(model, tmp_path) == before


def test_each_call_starts_from_the_trained_network_whatever_the_order(tmp_path):
    once, twice = fresh(), fresh()
    once.adapt(faded(MIXED))
    twice.adapt(faded(MIXED, 0.4))
    twice.adapt(faded(MIXED)[::-1])
    assert saved(twice, tmp_path) == saved(once, tmp_path)
    with pytest.raises(InputError, match="already"):
        twice.adapt(faded(MIXED))


def test_an_adaptation_goes_when_the_drift_has_passed(tmp_path):
    model = fresh()
    model.adapt(faded(MIXED, 0.15))
    assert model.adapt(MIXED) == 0
    assert saved(model, tmp_path) == saved(fresh(), tmp_path)


def test_classes_hold_whether_taught_before_the_drift_or_after_the_repair(tmp_path):
    model = fresh()
    model.learn("before", drawings(20))
    model.adapt(faded(MIXED))
    adapted = saved(model, tmp_path)
    model.learn("after", faded(drawings(21)))
    probes, undone = [drawing(20, 9), drawing(21, 9)], Model(model.state)
    assert [each.label for each in model.predict(faded(probes))] == ["before", "after"]
    undone.reset_adaptation()
    assert [each.label for each in undone.predict(probes)] == ["before", "after"]
    model.forget("after")
    assert saved(model, tmp_path) == adapted


def test_a_class_taught_under_a_shift_is_stored_with_it():
    state = fresh().state
    shift = np.arange(state.network.feature_count) * 900
    adaptation = replace(Adaptation.neutral(state.network, 50), shift=shift)
    model, picture = Model(replace(state, adaptation=adaptation)), drawing(20, 0)
    model.learn("new", [picture])
    plain = reference.run(state.network, state.format.prepare(picture)[None]).products[0]
    np.testing.assert_array_equal(model.state.bank["new"].total(), plain + shift)
    gain = state.bank.calibration.gain(1)
    assert model.predict([picture])[0].score == pytest.approx(gain, abs=2e-3)


def test_a_common_offset_is_found_only_among_most_of_the_classes():
    random = np.random.default_rng(0)
    means, offset = random.normal(size=(20, 64)), random.normal(0, 0.4, 64)
    features = means[np.arange(200) % 20] + random.normal(0, 0.5, (200, 64))
    judge = Judge(means, None)
    np.testing.assert_allclose(judge.offset(features + offset), offset, atol=0.15)
    assert judge.offset(features) is None
    assert judge.offset(features[np.arange(200) % 20 < 3] + offset) is None
    assert Judge(means[:3], None).offset(features[np.arange(200) % 20 < 3] + offset) is None


def test_regulation_returns_each_channel_to_its_rate():
    state = fresh(burst=4).state
    network, inputs = state.network, np.stack([*map(state.format.prepare, MIXED)])
    upset = network.with_thresholds(np.random.default_rng(0).uniform(0.5, 2, 24))

    def rates(variant, depth=2):
        return Engine(variant).run(inputs, count=True).spikes.mean(0) / variant.capacity

    *_, last = regulation.stages(upset, state.base_rates, lambda n, d: rates(n)[: 12 * d], 64)
    start, end = (abs(rates(each) - state.base_rates).mean() for each in (upset, last.apply(upset)))
    assert end < start / 10


def test_a_long_recording_counts_as_its_words(tmp_path):
    model = untrained_model(form=SoundFormat())
    with pytest.raises(everspike.ModelError, match="at least two"):
        model.adapt([])
    model.learn_classes({str(word): [(tune(word, 0), 16_000)] for word in range(2)})
    parts = [part for word in range(3) for part in (np.zeros(16_000), tune(word, 1))]
    soundfile.write(tmp_path / "long.wav", np.concatenate(parts), 16_000)
    with pytest.raises(InputError, match="not 3"):
        model.adapt([tmp_path / "long.wav"])


def test_the_command(tmp_path):
    original, file, folder = saved(fresh(), tmp_path), tmp_path / "saved.espk", tmp_path / "dusk"
    folder.mkdir()
    for number, picture in enumerate(faded(MIXED)):
        Image.fromarray(picture).save(folder / f"{number}.png")
    for arguments, expected in [
        ((), "either"),
        ((folder, "--reset"), "either"),
        ((folder / "0.png",), "too few"),
        ((folder, tmp_path / "gone.png"), "gone.png"),
    ]:
        assert expected in refusal("adapt", file, *arguments)
    succeed("adapt", file, folder, "-o", tmp_path / "other.espk")
    assert file.read_bytes() == original
    assert "64 samples" in succeed("adapt", file, folder)
    assert file.read_bytes() == (tmp_path / "other.espk").read_bytes()
    assert json.loads(succeed("info", file, "--json"))["adaptation"]["samples"] == 64
    succeed("adapt", file, "--reset")
    assert file.read_bytes() == original


def scribbles(shape, takes, corners):
    outline = np.random.default_rng(shape).uniform(20, 76, (corners, 2))
    for take in range(takes):
        picture = Image.new("L", (96, 96), 255)
        points = outline + np.random.default_rng([shape, take]).normal(0, 1.5, outline.shape)
        ImageDraw.Draw(picture).line([*map(tuple, points)], 0, 2)
        yield picture


def test_clean_samples_of_untaught_classes_are_declined():
    """Busier symbols fire the network more, as a drifted sensor would."""
    model = everspike.new("symbols")
    model.learn_classes({str(shape): scribbles(shape, 3, corners=3) for shape in range(15)})
    with pytest.raises(InputError, match="do not resemble the model's classes"):
        model.adapt([each for shape in range(100, 125) for each in scribbles(shape, 4, corners=12)])
