import numpy as np
import pytest
from samples import drawing, drawings, reference_features, saved, untrained_model

import everspike

PROBES = [drawing(shape, 50) for shape in range(8)]


def by_class(model):
    return dict(zip(model.classes, model.scores(PROBES).T.tolist(), strict=True))


def test_a_score_is_the_cosine_to_the_class_mean_times_its_gain(model):
    model.learn("new", drawings(5))
    mean, probes = reference_features(model, drawings(5)).mean(0), reference_features(model, PROBES)
    cosines = probes @ mean / np.linalg.norm(probes, axis=1) / np.linalg.norm(mean)
    np.testing.assert_allclose(by_class(model)["new"], cosines * (1 + 0.01 / 5) ** 0.5, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_learning_is_exact_in_any_order_and_forgetting_undoes_it(seed, tmp_path):
    random = np.random.default_rng(seed)
    together, singly = untrained_model(), untrained_model()
    scores, original = by_class(together), saved(together, tmp_path)
    names = [f"new {number}" for number in range(70)]
    lessons = {name: drawings(10 + n, range(random.integers(1, 4))) for n, name in enumerate(names)}
    together.learn_classes(lessons)
    assert scores.items() <= by_class(together).items()

    pairs = [(name, picture) for name in names for picture in lessons[name]]
    for index in random.permutation(len(pairs)):
        singly.learn(pairs[index][0], [pairs[index][1]])
    assert by_class(singly) == by_class(together)
    assert saved(singly, tmp_path) == saved(together, tmp_path)

    gone = random.permutation(names).tolist()
    singly.forget(*gone[:30])
    assert by_class(singly).items() <= by_class(together).items()
    singly.forget(*gone[30:])
    assert by_class(singly) == scores
    assert saved(singly, tmp_path) == original


def test_a_tie_goes_the_same_way_whichever_class_came_first():
    for names in (("a", "b"), ("b", "a")):
        model = untrained_model()
        for name in names:
            model.learn(name, [PROBES[6]])
        assert model.predict([PROBES[6]])[0].label == "a"


@pytest.mark.parametrize("method", ["whitened", "safa"])
def test_repeating_a_lesson_adds_nothing(method, tmp_path):
    model = untrained_model(method)
    assert model.learn("new", drawings(5) * 2) == 5
    before = saved(model, tmp_path)
    again = everspike.load(tmp_path / "saved.espk")
    assert again.learn("new", drawings(5)) == 0
    assert saved(again, tmp_path) == before
    assert again.learn("new", drawings(5, range(7))) == 2


@pytest.mark.parametrize("method", ["whitened", "safa"])
def test_a_failed_lesson_changes_nothing(method, tmp_path):
    model = untrained_model(method)
    before, scores = saved(model, tmp_path), by_class(model)
    with pytest.raises(everspike.InputError, match=r"missing\.png"):
        model.learn_classes({"good": drawings(4), "bad": [*drawings(5), tmp_path / "missing.png"]})
    assert (saved(model, tmp_path), by_class(model)) == (before, scores)


def test_a_base_class_gains_examples_and_can_lose_just_those(model):
    before = by_class(model)
    model.learn("shape 0", drawings(6))
    assert model.info()["examples"]["shape 0"] == 25
    assert by_class(model)["shape 0"] != before["shape 0"]
    with pytest.raises(everspike.ModelError, match="--base"):
        model.forget("shape 0")
    model.forget("shape 0", taught_only=True)
    assert by_class(model) == before
    model.forget("shape 0", base=True)
    del before["shape 0"]
    assert by_class(model) == before


def test_forgetting_an_unknown_class_forgets_no_other(model):
    model.learn("new", drawings(5))
    with pytest.raises(everspike.ModelError, match="no class named 'horse'"):
        model.forget("new", "horse")
    assert "new" in model.classes


def test_a_model_with_no_classes_says_so_and_learns_again(model, tmp_path):
    model.forget(*model.classes, base=True)
    saved(model, tmp_path)
    empty = everspike.load(tmp_path / "saved.espk")
    with pytest.raises(everspike.ModelError, match="no classes"):
        empty.predict(PROBES)
    empty.learn("new", drawings(5))
    assert empty.predict(PROBES[:1])[0].label == "new"


@pytest.mark.parametrize("code", ["direct", "rate", "latency", "phase"])
def test_prediction_leaves_no_trace(code, tmp_path):
    model, other = untrained_model(code=code), untrained_model("safa")
    before, alone = saved(model, tmp_path), other.predict(PROBES)
    first = model.predict(PROBES[:7])
    assert model.predict(PROBES[3:4]) == first[3:4]
    assert other.predict(PROBES) == alone
    assert model.predict(PROBES[:7]) == first
    assert saved(model, tmp_path) == before


def test_learn_save_load_and_learn_again_without_stating_a_class_count(model_file):
    for shape in range(3, 6):
        with everspike.editing(model_file) as model:
            model.learn(f"shape {shape}", drawings(shape))
    assert everspike.load(model_file).classes == [f"shape {shape}" for shape in range(6)]


def test_accents_name_one_class_however_they_are_composed(model):
    model.learn("cafe\u0301", drawings(5))
    assert model.learn("caf\u00e9", drawings(5)) == 0
    model.forget("cafe\u0301")
    assert len(model.classes) == 3


@pytest.mark.parametrize(
    "samples", ["a.png", PROBES[0], np.zeros((16, 16, 3), np.uint8), [PROBES[0] / 255], [], None]
)
def test_what_is_not_a_list_of_images_is_refused(model, samples):
    with pytest.raises(everspike.InputError):
        model.learn("new", samples)


def test_total_accuracy_is_the_weighted_mean_with_every_class_a_candidate(model):
    model.learn("shape 3", drawings(3))
    test = {"shape 0": drawings(0, range(100, 107)), "shape 3": drawings(3) + drawings(1)}
    labels = {name: [p.label for p in model.predict(group)] for name, group in test.items()}
    base, new = (found.count(name) / len(found) for name, found in labels.items())
    assert "shape 1" in labels["shape 3"]
    result = model.evaluate(test)
    assert (result["samples"], result["base_accuracy"], result["new_accuracy"]) == (17, base, new)
    assert result["accuracy"] == pytest.approx((7 * base + 10 * new) / 17)
    assert result["harmonic_mean"] == pytest.approx(2 / (1 / base + 1 / new))
    only_base = model.evaluate({"shape 0": drawings(0)})
    assert only_base["new_accuracy"] is only_base["harmonic_mean"] is None


def test_early_exit_stops_at_the_first_step_or_runs_to_the_end(model):
    assert model.predict(PROBES, early_exit=9) == model.predict(PROBES)
    first_step = next(model.extractor.engine.steps(model.state.format.prepare(PROBES[0])))
    feature = model.state.network.readout.features(4 * first_step)
    early = model.predict(PROBES[:1], early_exit=0)[0]
    tally = model.state.bank[early.label].base
    mean = model.state.network.readout.features(tally.total / tally.count)
    cosine = feature @ mean / np.linalg.norm(feature) / np.linalg.norm(mean)
    assert early.score == pytest.approx(cosine, abs=2e-3)


def test_a_model_grows_to_ten_thousand_classes(model, tmp_path):
    pictures = np.random.default_rng(0).integers(0, 256, (10_000, 1, 16, 16), np.uint8)
    model.learn_classes({f"class {n}": list(picture) for n, picture in enumerate(pictures)})
    saved(model, tmp_path)
    grown = everspike.load(tmp_path / "saved.espk")
    assert len(grown.classes) == 10_003
    found = grown.predict(list(pictures[::500, 0]))
    assert [prediction.label for prediction in found] == [
        f"class {n}" for n in range(0, 10_000, 500)
    ]
