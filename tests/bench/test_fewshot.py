import shutil

import numpy as np
import pytest
from samples import everspike, succeed, write_drawings

from everspike import load
from everspike.bench.datasets import protocols
from everspike.bench.fewshot import Settings, networks, trials
from everspike.bench.fewshot.methods import METHODS, cec
from everspike.bench.report import read
from everspike.model.reports import evaluate
from everspike.training import loop

OPTIONS = "--epochs", 4, "--draws", 2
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
        patch.setattr("everspike.bench.fewshot.SHOT_COUNTS", (2,))
        bench(data, out, *OPTIONS, "--method", "all", "--ablation")
    return out


def bench(data, out, *options, command=succeed):
    return command("bench", "fewshot", "folder", "--data", data, "--out", out, *options)


def test_every_method_learns_and_its_figures_add_up(out):
    result = read(out / "result.json")
    assert list(result["methods"]) == list(METHODS)
    assert result["classes"] == [3, 1, 1]
    for method in result["methods"].values():
        first, _, last = method["increments"]
        parts = 0.6 * np.array(last["base_accuracy"]) + 0.4 * np.array(last["new_accuracy"])
        assert last["accuracy"] == pytest.approx(parts, abs=2e-4)
        assert last["floor"] == pytest.approx(0.6 * np.array(first["accuracy"]), abs=2e-4)
        assert np.mean(last["new_accuracy"]) > 0.3, method["title"]


def test_the_figures_are_those_that_a_user_gets(data, out):
    protocol, result = protocols.load("folder", data), read(out / "result.json")
    for name in ("whitened", "safa"):
        model, shots = load(out / f"networks/{name}.espk"), protocol.draw(1)
        for names in protocol.increments:
            model.learn_classes({each: shots[each] for each in names})
        figures, last = evaluate(model, protocol.test), result["methods"][name]["increments"][-1]
        assert last["accuracy"][1] == pytest.approx(figures["accuracy"], abs=1e-4)
        joules = figures["energy"]["prediction"]["joules"]
        assert last["microjoules"][1] == pytest.approx(1e6 * joules, abs=1e-3)


def test_the_ablation_with_everything_on_is_safa(out):
    result = read(out / "result.json")
    rows = {tuple(row["on"]): row for row in result["ablation"]}
    assert len(rows) == 8
    last = result["methods"]["safa"]["increments"][-1]
    assert rows[True, True, True]["accuracy"] == last["accuracy"]
    assert last["adaptive_threshold"] != last["stable_threshold"]


def test_the_report_stands_alone_and_names_stay_text(out):
    page = (out / "report.html").read_text("utf-8")
    assert MARKUP not in page and "&lt;script&gt;$x^$" in page
    assert page.count("src=") == page.count('src="data:') >= 3


def test_finished_runs_are_skipped_and_other_settings_refused(data, out, tmp_path, monkeypatch):
    again = shutil.copytree(out, tmp_path / "out")
    monkeypatch.delattr(networks, "obtain")
    monkeypatch.delattr(trials, "every_increment")
    assert "Everspike" in bench(data, again, *OPTIONS)
    status, _, errors = bench(data, again, "--epochs", 5, command=everspike)
    assert status == 1 and "another recipe" in errors


def test_an_interrupted_run_goes_on_to_the_same_result(data, out, tmp_path, monkeypatch):
    def interrupt_late(*arguments, learn_batch=loop.learn_batch):
        if arguments[-1] > 0:
            raise KeyboardInterrupt
        return learn_batch(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "learn_batch", interrupt_late)
        assert bench(data, tmp_path, *OPTIONS, command=everspike)[0] != 0
    assert (tmp_path / "networks/whitened.espk.checkpoint").exists()
    bench(data, tmp_path, *OPTIONS)
    resumed, whole = (read(each / "result.json")["methods"]["whitened"] for each in (tmp_path, out))
    assert resumed["increments"] == whole["increments"]


def test_the_paper_preset_is_the_papers_recipe_and_runs(data, tmp_path):
    protocol = protocols.load("folder", data)
    recipe = Settings("cifar100", preset="paper").recipe(protocol, "safa")
    assert (recipe.backbone, recipe.neuron, recipe.steps) == ("vgg9", "lif", 4)
    assert (recipe.gradient, recipe.optimizer, recipe.safa.alpha) == ("zeroth-order", "adam", 0.1)
    assert (recipe.epochs, recipe.batch_size) == (300, 128)
    bench(data, tmp_path, "--preset", "paper", "--epochs", 2, "--draws", 1)
    training = read(tmp_path / "result.json")["methods"]["safa"]["training"]
    assert (training["recipe"]["backbone"], training["epochs"]) == ("vgg9", 2)
