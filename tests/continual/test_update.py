import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from samples import drawings, everspike, refusal, succeed, write_drawings

from everspike import load
from everspike.continual.update import drift, rebuilding, retraining, update
from everspike.errors import InputError, ModelError
from everspike.fewshot.homeostasis import Adaptation
from everspike.model import Model
from everspike.nn import backbones
from everspike.training import Recipe, loop, train
from everspike.training.feed import as_activity

BASE, TAUGHT, NEW = range(4), [4], [5, 6]


def shapes(numbers, takes):
    return {f"shape {number}": drawings(number, takes) for number in numbers}


def accuracy(model, numbers):
    tests = shapes(numbers, range(200, 210)).items()
    return np.mean([p.label == name for name, pictures in tests for p in model.predict(pictures)])


@pytest.fixture(scope="module", autouse=True)
def small_and_quick():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(backbones.PLANS, "tiny", backbones.Plan(((16,), (16,)), 4, 32))
        patch.setattr(retraining, "STATISTICS_SAMPLES", 32)
        patch.setattr(retraining, "EPOCHS", 2)
        yield


@pytest.fixture(scope="module")
def shipped(tmp_path_factory, small_and_quick):
    path = tmp_path_factory.mktemp("shipped") / "model.espk"
    model = train(shapes(BASE, range(16)), path, Recipe(backbone="tiny", epochs=4, batch_size=16))
    model.learn_classes(shapes(TAUGHT, range(5)))
    model.save(path)
    return path


@pytest.fixture(scope="module")
def new():
    return shapes(NEW, range(26))


def test_the_command_adds_classes_keeps_the_old_and_stores_samples_only_if_asked(shipped, tmp_path):
    data = write_drawings(tmp_path / "data", NEW, range(26))
    old = write_drawings(tmp_path / "old", BASE, range(10))
    first, second, before = tmp_path / "1.espk", tmp_path / "2.espk", shipped.read_bytes()
    shown = succeed("update", shipped, data, "-o", first, "--old", old)
    assert "1 old class without samples" in shown and "7 classes" in shown
    model = load(first)
    assert min(accuracy(model, group) for group in (BASE, TAUGHT, NEW)) >= 0.9
    assert not np.array_equal(*(m.state.network.layers[1].weight for m in (model, load(shipped))))
    assert list(model.state.taught) == ["shape 4"] and not model.state.kept
    assert model.state.examples("shape 0") == load(shipped).state.examples("shape 0")
    assert shipped.read_bytes() == before

    more = write_drawings(tmp_path / "more", [7], range(50))
    assert "15 samples" in succeed("update", first, more, "-o", second, "--old", old, "--keep", 3)
    assert json.loads(succeed("info", second, "--json"))["kept_samples"]["shape 7"] == 3
    assert "15 old ones" in everspike("update", second, data, "-o", first, "--force").err
    assert load(first).state.kept.keys() == load(second).state.kept.keys()
    assert accuracy(load(first), range(8)) >= 0.9


def test_der_is_the_default_once_every_old_class_has_samples(shipped, new, tmp_path):
    model = update(shipped, new, tmp_path / "after", old=shapes(range(5), range(3)), epochs=1)
    assert model.state.training["update"]["method"].startswith("der++:")


@pytest.mark.parametrize("method", retraining.OFFERED)
def test_every_offered_method_gives_a_working_model(method, shipped, new, tmp_path):
    text = f"{method}:samples=2" if method in ("ewc", "mas") else method
    model = update(
        shipped, new, tmp_path / "m", old=shapes(range(5), range(3)), method=text, epochs=1
    )
    assert accuracy(model, range(7)) >= 0.85


def test_a_seed_gives_the_same_file_and_old_shots_refresh_their_class_exactly(
    shipped, new, tmp_path
):
    shots = shapes(TAUGHT, range(5))
    for name in "ab":
        model = update(shipped, new, tmp_path / name, old=shots, epochs=1)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert model.state.training["update"]["method"].startswith("replay:")
    carried = model.state.taught["shape 4"]
    model.forget("shape 4")
    model.learn_classes(shots)
    assert np.array_equal(carried.total, model.state.taught["shape 4"].total)
    assert carried.digests == model.state.taught["shape 4"].digests


def test_training_starts_from_what_the_device_runs(shipped, new, tmp_path, monkeypatch):
    model, test = load(shipped), drawings(0, range(200, 216))
    model.feedback(drawings(1), "shape 0", right=True)
    neutral = Adaptation.neutral(model.state.network, 50)
    changed = replace(neutral, gain=1.3, factors=neutral.factors * 1.2, shift=neutral.shift + 500)
    calibrated = replace(model.state.calibration, known_score=0.5)
    model = Model(replace(model.state, adaptation=changed, calibration=calibrated))
    frames = np.stack([model.state.format.prepare(picture) for picture in test])
    activity = as_activity(torch.from_numpy(frames).float(), model.state.encoder)
    twin = retraining.twin(model.engine.network, retraining.recipe_of(model.state, ""), activity)
    wanted = model.engine.network.readout.features(model.run(frames).products)
    assert np.abs(twin(activity).mean(0).detach().numpy() - wanted).mean() < 0.01 * wanted.std()

    # With no training in between, the old classes score as they did, feedback and all.
    model.save(tmp_path / "adapted")
    monkeypatch.setattr(loop, "fit", lambda *_: None)
    after = update(tmp_path / "adapted", new, tmp_path / "after")
    assert after.state.adaptation is None and list(after.state.feedback) == ["shape 0"]
    assert after.state.calibration.known_score == pytest.approx(0.5, abs=0.03)
    np.testing.assert_allclose(after.scores(test)[:, :4], model.scores(test)[:, :4], atol=0.04)


@pytest.mark.parametrize("kind", ["starter", "safa"])
def test_a_model_without_classes_and_a_safa_model_can_be_updated(kind, shipped, new, tmp_path):
    if kind == "safa":
        recipe = Recipe("safa", "tiny", steps=2, epochs=4, batch_size=16)
        train(shapes(BASE, range(16)), tmp_path / "model", recipe)
    else:
        Model(replace(load(shipped).state, base={}, taught={})).save(tmp_path / "model")
    old = shapes(BASE, range(3)) if kind == "safa" else None
    model = update(tmp_path / "model", new, tmp_path / "after", old=old, epochs=1)
    assert accuracy(model, NEW) >= 0.8
    assert model.state.safa is None if kind == "starter" else len(model.state.safa.basis) == 6


@pytest.mark.parametrize("old", [None, shapes(BASE, range(40))], ids=["without", "with"])
def test_an_update_that_would_lose_old_classes_is_refused(old, shipped, new, tmp_path, monkeypatch):
    def ruined(*given, retrain=retraining.retrain):
        backbone = retrain(*given)
        backbone.blocks[-1].offset.data -= 100
        return backbone

    monkeypatch.setattr(loop, "fit", lambda *_: None)
    monkeypatch.setattr(retraining, "retrain", ruined)
    with pytest.raises(ModelError, match=r"not updated: .* points.* with --old"):
        update(shipped, new, tmp_path / "after", old=old)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("module", "name"), [(loop, "fit"), (rebuilding, "rebuild"), ("os", "fsync")]
)
def test_an_interrupted_update_changes_no_file(module, name, shipped, new, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = shipped.read_bytes()
    (tmp_path / "after").write_bytes(b"an earlier result")
    monkeypatch.setattr(loop, "fit", lambda *_: None)
    monkeypatch.setattr(f"{getattr(module, '__name__', module)}.{name}", interrupt)
    with pytest.raises(KeyboardInterrupt):
        update(shipped, new, tmp_path / "after", force=True)
    assert shipped.read_bytes() == before
    assert (tmp_path / "after").read_bytes() == b"an earlier result"
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".lock"] == ["after"]


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"method": "progressive"}, "needs each sample's task"),
        ({"method": "replay+si"}, "cannot use si"),
        ({"method": "der++"}, "needs old samples"),
        ({"old": shapes([9], range(2))}, "'shape 9' is among the old samples"),
        ({"data": shapes(NEW, range(4))}, "'shape 5' has 4"),
        ({"data": shapes(NEW, range(6))}, "use learn"),
        ({"data": {"same": drawings(5, [0] * 60)}}, "copies"),
        ({"keep": -1}, "at least 0"),
    ],
)
def test_what_cannot_work_is_refused_before_training(
    options, fault, shipped, new, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "fit", None)
    with pytest.raises(InputError, match=fault):
        update(shipped, **{"data": new, "output": tmp_path / "after", **options})
    assert not list(tmp_path.iterdir())


def test_unsuitable_models_and_outputs_are_refused(shipped, tmp_path):
    state, other = load(shipped).state, tmp_path / "other"
    for training, fault in (
        ({"origin": {"name": "resnet18"}}, "converted from a pretrained network"),
        ({"recipe": {**asdict(Recipe()), "backbone": "huge"}}, "unknown backbone"),
    ):
        Model(replace(state, training=training)).save(other)
        assert fault in refusal("update", other, tmp_path, "-o", tmp_path / "after")
    assert "already exists" in refusal("update", shipped, tmp_path, "-o", other)
    assert "a file of its own" in refusal("update", shipped, tmp_path, "-o", shipped, "--force")


def test_the_drift_map_finds_a_linear_change_and_only_scales_unseen_directions():
    random = np.random.default_rng(0)
    old = random.normal(size=(20_000, 6)) * [1, 1, 1, 1, 1, 0]
    change = np.eye(6) / 2 + 0.3 * random.normal(size=(6, 6))
    found = drift.fit(old, old @ change + 2)
    np.testing.assert_allclose(found(old[:5]), old[:5] @ change + 2, atol=0.01)
    scaling = change.diagonal()[:5].mean()
    np.testing.assert_allclose(found.weight[5], scaling * np.eye(6)[5], atol=0.01)
