import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from graphs import random_mobilenet
from samples import changed, drawings, everspike, refusal, succeed, write_drawings

from everspike import load
from everspike import new as starter
from everspike.adaptation.regulation import Adaptation
from everspike.assemble import measured
from everspike.continual.update import judging, rebuilding, retraining, update
from everspike.errors import InputError, ModelError
from everspike.model import Model
from everspike.training import Recipe, loop, train

BASE, TAUGHT, NEW = range(4), [4], [5, 6]


def shapes(numbers, takes):
    return {f"shape {number}": drawings(number, takes) for number in numbers}


def accuracy(model, numbers):
    tests = shapes(numbers, range(200, 210)).items()
    return np.mean([p.label == name for name, pictures in tests for p in model.predict(pictures)])


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    path = tmp_path_factory.mktemp("shipped") / "model.espk"
    model = train(shapes(BASE, range(16)), path, Recipe(backbone="tiny", epochs=8, batch_size=16))
    model.learn_classes(shapes(TAUGHT, range(5)))
    model.save(path)
    return path


@pytest.fixture(scope="module")
def new():
    return shapes(NEW, range(26))


@pytest.fixture
def unstressed(monkeypatch):
    """Two toy classes are too few to fit a map on, so the stress test's verdict is a toss-up."""
    monkeypatch.setattr(judging, "MOST_LOSS", 1)


@pytest.mark.usefixtures("unstressed")
def test_the_command_adds_classes_keeps_the_old_and_stores_samples_only_if_asked(shipped, tmp_path):
    data = write_drawings(tmp_path / "data", NEW, range(26))
    old = write_drawings(tmp_path / "old", BASE, range(10))
    first, second, before = tmp_path / "1.espk", tmp_path / "2.espk", shipped.read_bytes()
    shown = succeed("update", shipped, data, "-o", first, "--old", old)
    assert "1 old class without samples" in shown and "7 classes" in shown
    model = load(first)
    assert min(accuracy(model, group) for group in (BASE, TAUGHT, NEW)) >= 0.9
    assert not np.array_equal(*(m.state.network.nodes[0].weight for m in (model, load(shipped))))
    card = model.info()
    assert card["new_classes"] == ["shape 4"] and not card["kept_samples"]
    assert card["examples"]["shape 0"] == load(shipped).info()["examples"]["shape 0"]
    # Only what was held out is new to learn.
    assert model.learn_classes(data) == {"shape 5": 2, "shape 6": 2}
    assert shipped.read_bytes() == before

    more = write_drawings(tmp_path / "more", [7], range(50))
    assert "15 samples" in succeed("update", first, more, "-o", second, "--old", old, "--keep", 3)
    assert json.loads(succeed("info", second, "--json"))["kept_samples"]["shape 7"] == 3
    assert "15 old ones" in everspike("update", second, data, "-o", first, "--force").err
    assert load(first).info()["kept_samples"] == load(second).info()["kept_samples"]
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


@pytest.mark.usefixtures("unstressed")
def test_a_seed_gives_the_same_file_and_old_shots_refresh_their_class_exactly(
    shipped, new, tmp_path
):
    shots = shapes(TAUGHT, range(5))
    for name in "ab":
        model = update(shipped, new, tmp_path / name, old=shots, epochs=1)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert model.state.training["update"]["method"].startswith("replay:")
    carried = model.state.bank["shape 4"].examples
    model.forget("shape 4")
    model.learn_classes(shots)
    np.testing.assert_equal(carried, model.state.bank["shape 4"].examples)


def test_training_starts_from_what_the_device_runs(shipped, new, tmp_path, monkeypatch, caplog):
    model, test = load(shipped), drawings(0, range(200, 216))
    model.feedback(drawings(1), "shape 0", right=True)
    model.calibrate(shapes(range(20, 24), range(6)))
    bank, neutral = model.state.bank, Adaptation.neutral(model.state.network, 50)
    drifted = replace(neutral, gain=1.3, factors=neutral.factors * 1.2, shift=neutral.shift + 500)
    head = bank.head.damped(np.eye(2, bank.head.size), np.array([0.5, 0.2]))
    head = replace(head, rivals=bank.prototypes.directions[:1])
    calibration = replace(bank.calibration, known_score=0.5, rival_weight=0.2)
    model = changed(model, adaptation=drifted, head=head, calibration=calibration)
    frames = torch.from_numpy(np.stack([model.state.format.prepare(each) for each in test]))
    found = retraining.Body(model.state)(frames / 255).detach().numpy() / retraining.LENGTH
    assert (found * model.features(test)).sum(1).min() > 0.995

    # With no training in between, the old classes score as they did, feedback and all.
    model.save(tmp_path / "adapted")
    (tmp_path / "adapted").chmod(0o600)
    monkeypatch.setattr(loop, "fit", lambda *_: None)
    after = update(tmp_path / "adapted", new, tmp_path / "after")
    assert "becomes a permanent part" in caplog.text
    assert (tmp_path / "after").stat().st_mode & 0o777 == 0o600
    card = after.info()
    assert card["adaptation"] is None and card["feedback"] == {"shape 0": 5}
    assert card["negatives"] == 24 and card["threshold"] == pytest.approx(0.5, abs=0.03)
    np.testing.assert_allclose(after.scores(test)[:, :5], model.scores(test), atol=0.04)


@pytest.mark.usefixtures("unstressed")
def test_examples_that_a_class_was_taught_do_not_count_again(shipped, new, tmp_path):
    model = update(shipped, new | shapes(TAUGHT, range(5)), tmp_path / "after", epochs=1)
    assert model.info()["examples"]["shape 4"] == 5


def test_a_safa_model_can_be_updated(new, tmp_path):
    recipe = Recipe("safa", "tiny", steps=2, epochs=8, batch_size=16)
    train(shapes(BASE, range(16)), tmp_path / "model", recipe)
    model = update(
        tmp_path / "model", new, tmp_path / "after", old=shapes(BASE, range(3)), epochs=1
    )
    assert accuracy(model, NEW) >= 0.8 and len(model.state.bank.method.basis) == 6


def test_a_starter_can_be_updated(new, tmp_path):
    starter("symbols").save(tmp_path / "model")
    assert accuracy(update(tmp_path / "model", new, tmp_path / "after", epochs=1), NEW) >= 0.9


def test_a_network_that_no_recipe_made_learns_in_an_update(shipped, tmp_path):
    state, data = load(shipped).state, shapes(range(4), range(40))
    network = random_mobilenet(0, state.network.input)
    typical = [state.format.prepare(each) for each in drawings(0)]
    Model(measured(state.format, state.encoder, network, typical, {})).save(tmp_path / "model")
    taught = load(tmp_path / "model")
    taught.learn_classes(data)
    updated = update(tmp_path / "model", data, tmp_path / "after", epochs=10)
    assert accuracy(updated, range(4)) > accuracy(taught, range(4)) + 0.1


@pytest.mark.parametrize("old", [None, shapes(BASE, range(40))], ids=["without", "with"])
def test_an_update_that_would_lose_old_classes_is_refused(old, shipped, new, tmp_path, monkeypatch):
    def ruined(*given, retrain=retraining.retrain):
        network = retrain(*given)
        return network.with_thresholds(1000 * network.thresholds)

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
    assert [path.name for path in tmp_path.iterdir()] == ["after"]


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


def test_unsuitable_outputs_are_refused(shipped, tmp_path):
    (other := tmp_path / "other").write_bytes(b"a photo")
    assert "already exists" in refusal("update", shipped, tmp_path, "-o", other)
    assert "a file of its own" in refusal("update", shipped, tmp_path, "-o", shipped, "--force")
