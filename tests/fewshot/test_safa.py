import numpy as np
import pytest
from samples import as_safa, changed, drawings, reference_features, untrained_model

from everspike import ModelError, fewshot
from everspike.engine import reference
from everspike.fewshot import normalise
from everspike.fewshot.safa import Safa, SafaSettings

NETWORK = untrained_model().state.network


@pytest.mark.parametrize("classes", [5, 30])
def test_projection_follows_the_pseudo_inverse_formula(classes):
    random = np.random.default_rng(classes)
    means, mean = random.normal(size=(classes, 12)), random.normal(size=12) * 9
    base, centre = normalise(means), normalise(mean)
    projected = Safa(SafaSettings(alpha=0.3)).with_base(means, NETWORK).prototype(centre)
    expected = 0.7 * centre + 0.3 * centre @ np.linalg.pinv(base) @ base
    np.testing.assert_allclose(projected, expected, atol=1e-6)
    assert np.allclose(projected, centre, atol=1e-6) == (classes >= 12)


def test_each_layer_has_its_share_of_adaptive_channels():
    methods = (Safa(SafaSettings(eta=0.25), seed) for seed in (0, 0, 1))
    masks = [method.with_base(np.eye(2), NETWORK).adaptive for method in methods]
    assert (masks[0][:12].sum(), masks[0][12:].sum()) == (3, 3)
    assert np.array_equal(masks[0], masks[1])
    assert not np.array_equal(masks[0], masks[2])


def test_regulation_raises_the_threshold_of_a_channel_that_fires_more():
    rule = Safa(adaptive=np.tile([True, False, True], 8), offsets=np.zeros(24, np.float32))
    moved = rule.increment(NETWORK, lambda: np.tile([0.3, 0.3, -0.1], 8))
    np.testing.assert_allclose(moved.network(NETWORK).thresholds[:3], [1.03, 1.003, 0.99], 1e-6)


def test_an_increment_regulates_once_and_then_averages_and_projects():
    model = untrained_model("safa")
    state, lessons = model.state, {"a": drawings(5), "b": drawings(6, range(3))}
    frames = np.stack([state.format.prepare(p) for group in lessons.values() for p in group])
    traces = [reference.trace(state.network, sample) for sample in frames]
    rates = np.concatenate([np.mean(layer, (0, 1, 2, 3)) for layer in zip(*traces, strict=True)])
    change = np.where(state.bank.method.adaptive, 0.1, 0.01) * (rates - state.base_rates)
    model.learn_classes(lessons)
    assert abs(change).max() > 1e-4
    np.testing.assert_allclose(model.state.bank.method.offsets, change, atol=1e-7)

    features = reference_features(model, [*lessons["a"], *lessons["b"]])
    totals = np.array([each.total() / each.count for each in state.bank.classes.values()])
    base = normalise(state.network.readout.features(totals))
    centre = normalise(features[:5].mean(0))
    prototype = normalise(centre + centre @ np.linalg.pinv(base) @ base)
    scores = model.scores(lessons["b"])[:, model.classes.index("a")]
    np.testing.assert_allclose(scores, normalise(features[5:]) @ prototype, atol=1e-3)


def test_regulation_keeps_thresholds_positive():
    model = as_safa(untrained_model(), settings=SafaSettings(adaptive_gain=100, stable_gain=100))
    model = changed(model, base_rates=np.ones(24, np.float32))
    model.learn("a", drawings(5))
    np.testing.assert_allclose(model.extractor.engine.network.thresholds, 0.05, 1e-4)


def test_a_method_is_found_by_the_name_of_its_file():
    assert fewshot.find("safa") is Safa
    for name in ("method", "missing", "os.path", None):
        with pytest.raises(ModelError, match="no method named"):
            fewshot.find(name)
