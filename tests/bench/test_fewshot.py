import shutil

import numpy as np
import pytest
from PIL import Image
from samples import everspike, succeed, write_drawings
from sklearn.metrics import roc_auc_score

from everspike import load
from everspike.bench.datasets import protocols
from everspike.bench.experiments import fewshot
from everspike.bench.fewshot import measures, networks
from everspike.bench.fewshot.comparison import PAIRINGS, Terms
from everspike.bench.fewshot.gain import Duel
from everspike.bench.report import read
from everspike.training import loop, methods
from everspike.training.methods import alade, bidist, cec, ranpac, teen, warp

OPTIONS = "--backbone", "tiny", "--epochs", 8, "--draws", 2
MARKUP = "<script>$x^$"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = write_drawings(tmp_path_factory.mktemp("data"), range(5), range(15))
    (folder / "shape 0").rename(folder / MARKUP)
    return folder


@pytest.fixture(scope="module")
def out(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cec, "EPISODES", 5)
        patch.setattr(ranpac, "WIDTH", 100)
        patch.setattr(alade, "HEAD_EPOCHS", 10)
        for tuning in (alade, bidist, warp):
            patch.setattr(tuning, "STEPS", 2)
        patch.setattr(fewshot, "SHOT_COUNTS", (2,))
        bench(data, out, *OPTIONS, "--method", "all", "--ablation")
    return out


def bench(data, out, *options, command=succeed):
    return command("bench", "fewshot", "folder", "--data", data, "--out", out, *options)


def test_every_method_learns_and_its_figures_add_up(out):
    result = read(out / "result.json")
    assert list(result["methods"]) == [*(n for n in methods.names() if n != "asp"), *PAIRINGS]
    assert result["classes"] == [3, 1, 1]
    for method in result["methods"].values():
        first, _, last = method["increments"]
        parts = 0.6 * np.array(last["base_accuracy"]) + 0.4 * np.array(last["new_accuracy"])
        assert last["accuracy"] == pytest.approx(parts, abs=2e-4)
        assert last["floor"] == pytest.approx(0.6 * np.array(first["accuracy"]), abs=2e-4)
        assert np.mean(method["gained"]["new_accuracy"]) > 0.3, method["title"]
        plain, gained = (method["validation"][key]["harmonic_mean"] for key in ("plain", "gained"))
        assert sum(gained) >= sum(plain)


def test_a_gain_comes_from_base_training_data_alone(data, out, tmp_path):
    spoiled, protocol = shutil.copytree(data, tmp_path / "data"), protocols.load("folder", data)
    for samples in (*protocol.test.values(), *protocol.pool.values()):
        for path in samples:
            Image.open(path).rotate(90).save(spoiled / path.relative_to(data))
    bench(spoiled, tmp_path / "out", *OPTIONS)
    ours, theirs = (
        read(each / "result.json")["methods"]["whitened"] for each in (out, tmp_path / "out")
    )
    assert ours["validation"] == theirs["validation"] and ours["increments"] != theirs["increments"]


def test_the_pace_that_validates_best_is_the_one_that_is_tested(data, out, tmp_path, monkeypatch):
    def prototypes(self, means):
        return means if self.pace == 0.1 else -means

    monkeypatch.setattr(teen.METHOD, "paces", (1, 0.1, 0.01))
    monkeypatch.setattr(teen.METHOD, "prototypes", prototypes)
    bench(data, tmp_path, *OPTIONS, "--method", "teen")
    found = read(tmp_path / "result.json")["methods"]["teen"]
    means = read(out / "result.json")["methods"]["means"]
    assert found["validation"]["pace"] == 0.1
    assert found["increments"][-1]["accuracy"] == means["increments"][-1]["accuracy"]


def test_a_gain_lifts_new_classes_whatever_the_sign_of_the_scores():
    scores = np.array([[0.5, 0.1, 0.45], [0.5, 0.1, 0.3], [-4, -9, -4.5], [-4, -9, -6]])
    duel = Duel.of(scores, np.array([2, 0, 2, 0]), base_classes=2)
    assert duel.outcome().tolist() == [False, True, False, True]
    assert duel.outcome(1.2).all()


def test_the_figures_are_those_that_a_user_gets(data, out):
    protocol, result = protocols.load("folder", data), read(out / "result.json")
    for name in ("whitened", "safa"):
        model, shots = load(out / f"networks/{name}.espk"), protocol.draw(1)
        for names in protocol.increments:
            model.learn_classes({each: shots[each] for each in names})
        figures, last = model.evaluate(protocol.test), result["methods"][name]["increments"][-1]
        assert last["accuracy"][1] == pytest.approx(figures["accuracy"], abs=1e-4)
        joules = figures["energy"]["prediction"]["joules"]
        assert last["microjoules"][1] == pytest.approx(1e6 * joules, abs=1e-3)


def test_the_ablation_with_everything_on_is_safa(out):
    result = read(out / "result.json")
    rows = {tuple(row["on"]): row for row in result["ablation"]["safa"]["rows"]}
    assert len(rows) == 8
    last = result["methods"]["safa"]["increments"][-1]
    assert rows[True, True, True]["accuracy"] == last["accuracy"]
    assert last["adaptive_threshold"] != last["stable_threshold"]


def test_the_report_stands_alone_and_names_stay_text(out):
    page = (out / "report.html").read_text("utf-8")
    assert MARKUP not in page and "&lt;script&gt;$x^$" in page
    assert page.count("src=") == page.count('src="data:') >= 3


def test_finished_runs_are_skipped_and_a_taught_copy_stays(data, out, tmp_path, monkeypatch):
    again = shutil.copytree(out, tmp_path / "out")
    monkeypatch.delattr(networks, "obtain")
    succeed("learn", again / "networks/whitened.espk", write_drawings(tmp_path / "more", [9]))
    assert "Everspike" in bench(data, again, *OPTIONS)
    assert "shape 9" in load(again / "networks/whitened.espk").classes


def test_an_interrupted_run_goes_on_to_the_same_result(data, out, tmp_path, monkeypatch):
    def interrupt_late(*arguments, learn_batch=loop.learn_batch):
        if arguments[-1] > 0:
            raise KeyboardInterrupt
        return learn_batch(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "learn_batch", interrupt_late)
        assert bench(data, tmp_path, *OPTIONS, command=everspike)[0] != 0
    assert list(tmp_path.glob("runs/*/*.checkpoint"))
    bench(data, tmp_path, *OPTIONS)
    resumed, whole = (read(each / "result.json")["methods"]["whitened"] for each in (tmp_path, out))
    assert resumed["increments"] == whole["increments"]


def test_the_paper_preset_is_the_papers_recipe_and_runs(data, tmp_path):
    protocol = protocols.load("folder", data)
    recipe = Terms("cifar100", preset="paper").recipe(protocol, "safa")
    assert (recipe.backbone, recipe.neuron, recipe.steps) == ("vgg9", "lif", 4)
    assert (recipe.gradient, recipe.optimizer, recipe.safa.alpha) == ("zeroth-order", "adam", 0.1)
    assert (recipe.epochs, recipe.batch_size) == (300, 128)
    bench(data, tmp_path, "--preset", "paper", "--epochs", 2, "--draws", 1, "--no-gain")
    training = read(tmp_path / "result.json")["methods"]["safa"]["training"]
    assert (training["recipe"]["backbone"], training["epochs"]) == ("vgg9", 2)


def test_auroc_agrees_with_scikit_learn():
    positive, negative = map(np.random.default_rng(0).integers, (2, 0), (9, 6), (50, 70))
    expected = roc_auc_score([1] * 50 + [0] * 70, [*positive, *negative])
    assert measures.auroc(positive, negative) == pytest.approx(expected)


def test_an_increments_figures_by_hand():
    first = np.array([1, 1, 1, 0, 1, 1], bool)
    right = np.array([1, 1, 0, 0, 1, 0, 0, 0], bool)
    assert measures.recognition(right, first, base=4) == pytest.approx(
        {
            "accuracy": 3 / 8,
            "base_accuracy": 1 / 2,
            "new_accuracy": 1 / 4,
            "harmonic_mean": 1 / 3,
            "forgetting": 2 / 6,
            "floor": 3 / 8,
        }
    )
