from dataclasses import replace

import numpy as np
import pytest
from samples import drawings, untrained_model

from everspike import Model
from everspike.engine import reference
from everspike.fewshot import calibration, safa, whitening
from everspike.fewshot.prototypes import Prototypes, normalise
from everspike.fewshot.safa import SafaSettings


def test_scores_equal_exact_integer_arithmetic():
    random = np.random.default_rng(0)
    means, features = random.normal(size=(40, 1024)), random.normal(size=(9, 1024))
    features[0] = means[0]
    prototypes = Prototypes(1024, room=1)
    for number, mean in enumerate(means):
        prototypes.set(f"{number:02}", mean, gain=1)
    whole = [np.rint(normalise(part) * 2048).astype(np.int64) for part in (features, means)]
    assert np.array_equal(prototypes.scores(features).astype(float) * 2**22, whole[0] @ whole[1].T)


@pytest.mark.parametrize("classes", [5, 30])
def test_projection_follows_the_pseudo_inverse_formula(classes):
    random = np.random.default_rng(classes)
    means, mean = random.normal(size=(classes, 12)), random.normal(size=12) * 9
    base, centre = normalise(means), normalise(mean)
    projected = safa.prepare(SafaSettings(alpha=0.3), means, [4], 0).project(mean)
    expected = 0.7 * centre + 0.3 * centre @ np.linalg.pinv(base) @ base
    np.testing.assert_allclose(projected, expected, atol=1e-6)
    assert np.allclose(projected, centre, atol=1e-6) == (classes >= 12)


def test_each_layer_has_its_share_of_adaptive_channels():
    masks = [
        safa.prepare(SafaSettings(eta=0.25), np.eye(2), [8, 40], s).adaptive for s in (0, 0, 1)
    ]
    assert (masks[0][:8].sum(), masks[0][8:].sum()) == (2, 10)
    assert np.array_equal(masks[0], masks[1])
    assert not np.array_equal(masks[0], masks[2])


def test_regulation_raises_the_threshold_of_a_channel_that_fires_more():
    rule = safa.Safa(SafaSettings(), np.array([True, False, True]), np.eye(1))
    change = rule.regulate(np.array([0.5, 0.5, 0.0]), np.array([0.2, 0.2, 0.1]))
    np.testing.assert_allclose(change, [0.03, 0.003, -0.01])


def test_an_increment_regulates_once_and_then_averages_and_projects():
    model = untrained_model("safa")
    state, lessons = model.state, {"a": drawings(5), "b": drawings(6, range(3))}
    frames = np.stack([state.format.prepare(p) for group in lessons.values() for p in group])
    traces = [reference.trace(state.network, sample) for sample in frames]
    rates = np.concatenate([np.mean(layer, (0, 1, 2, 3)) for layer in zip(*traces, strict=True)])
    change = np.where(state.safa.adaptive, 0.1, 0.01) * (rates - state.base_rates)
    model.learn_classes(lessons)
    assert abs(change).max() > 1e-4
    np.testing.assert_allclose(model.state.offsets, change, atol=1e-7)

    network = state.network.with_thresholds(state.network.thresholds + model.state.offsets)
    features = network.readout.features(reference.run(network, frames).products)
    totals = np.array([tally.total / tally.count for tally in state.base.values()])
    base, centre = normalise(network.readout.features(totals)), normalise(features[:5].mean(0))
    prototype = normalise(centre + centre @ np.linalg.pinv(base) @ base)
    scores = model.scores(lessons["b"])[:, model.classes.index("a")]
    np.testing.assert_allclose(scores, normalise(features[5:]) @ prototype, atol=1e-3)


def test_regulation_keeps_thresholds_positive():
    state = untrained_model("safa").state
    harsh = replace(state.safa, settings=SafaSettings(adaptive_gain=100, stable_gain=100))
    model = Model(replace(state, safa=harsh, base_rates=np.ones_like(state.base_rates)))
    model.learn("a", drawings(5))
    np.testing.assert_allclose(
        model.engine.network.thresholds, 0.05 * state.network.thresholds, 1e-4
    )


def clusters(random, classes, each, spread):
    labels = np.repeat(np.arange(classes), each)
    means = random.normal(size=(classes, len(spread)))
    return means[labels] + random.normal(size=(len(labels), len(spread))) * spread, labels, means


def test_whitening_centres_and_evens_out_the_scatter_within_classes(monkeypatch):
    monkeypatch.setattr(whitening, "SHRINKAGE", 0)
    spikes, labels, means = clusters(np.random.default_rng(0), 6, 2000, np.array([0.1, 1, 3, 0.5]))
    weight, bias = whitening.fit(spikes + 7, labels, features=4)
    np.testing.assert_allclose(((spikes + 7) @ weight + bias).mean(0), 0, atol=1e-9)
    np.testing.assert_allclose(np.cov(((spikes - means[labels]) @ weight).T), np.eye(4), atol=0.02)


def test_whitening_survives_silent_neurons_and_fewer_samples_than_inputs():
    weight, bias = whitening.fit(np.zeros((6, 20), np.float32), np.arange(6) % 2, features=8)
    assert np.isfinite(weight).all()
    assert np.isfinite(bias).all()


def test_the_gain_lifts_a_five_shot_prototype_to_the_level_of_a_full_one():
    random = np.random.default_rng(0)
    features, labels, means = clusters(random, 100, 25, np.full(200, 1.5))
    fitted = calibration.fit(features, labels, means, np.full(100, 10**6), by_count=True)
    assert fitted.noise == pytest.approx(1.5**2, rel=0.05)
    groups = features.reshape(100, 25, 200)
    few, full = (
        np.einsum("cd,csd->", normalise(prototype), normalise(groups[:, 5:]))
        for prototype in (groups[:, :5].mean(1), means)
    )
    assert few / full < 0.85
    assert few * fitted.gain(5) / full == pytest.approx(1, abs=0.02)
    assert fitted.gain(1) == fitted.gain(2) == pytest.approx(2**0.5)


def test_known_separates_taught_from_untaught_classes_once_there_is_enough_data():
    features, labels, means = clusters(np.random.default_rng(0), 40, 20, np.full(60, 1.6))
    taught, counts = labels < 20, np.full(20, 100)
    least = calibration.fit(features[taught], labels[taught], means[:20], counts, False).known_score
    known = (normalise(features) @ normalise(means[:20]).T).max(1) >= least
    assert known[taught].mean() > 0.9
    assert known[~taught].mean() < 0.1
    assert (
        calibration.fit(features[:29], labels[:29], means[:20], counts, False).known_score is None
    )
