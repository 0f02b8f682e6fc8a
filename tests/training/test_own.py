"""Users' own neurons, backbones, methods and data sets."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from samples import changed, drawing, everspike, succeed, write_drawings
from torch import nn

from everspike import InputError, ModelError, load
from everspike.bench.report import read
from everspike.nn import Neuron, SpikingBlock
from everspike.training import Recipe, train

MODULE = """
from dataclasses import dataclass, replace
import numpy as np
from torch.nn import functional
from everspike.nn import Neuron, SpikingBlock
from everspike.training import FewShotMethod, Objective, OwnHead

@dataclass(frozen=True)
class Slow(Neuron):
    leak: float = 0.9
    burst: int = 2

def layers(channels, how):
    yield SpikingBlock(channels, 16, replace(how, pool=(2, 2)), kernel=5)
    yield SpikingBlock(16, 24, how, stride=2)

class Dot(Objective):
    def loss(self, spikes, labels):
        return functional.cross_entropy(self.classifier(self.features(spikes).mean(0)), labels)

class Softmax(FewShotMethod):
    objective = Dot

class Nearest(OwnHead):
    def reset(self):
        super().reset()
        self.rows = list(self.means[:, None])

    def learn(self, classes):
        self.rows += [examples.features for examples in classes.values()]

    def scores(self, asked):
        away = [np.linalg.norm(asked.features[:, None] - rows, axis=2).min(1) for rows in self.rows]
        return -np.stack(away, 1)
"""
OWN = "--neuron", "mine:Slow", "--backbone", "mine:layers", "--batch-size", 16


@pytest.fixture
def data(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield write_drawings(tmp_path / "data", range(5), range(15))
    sys.modules.pop("mine", None)


def test_train_takes_a_neuron_a_backbone_and_a_method_by_name(data, tmp_path):
    succeed(
        "train", data, "-o", tmp_path / "model", *OWN, "--method", "mine:Softmax", "--epochs", 4
    )
    model = load(tmp_path / "model")
    assert {(each.leak, each.burst) for each in model.state.network.layers.values()} == {(0.9, 2)}
    assert model.info()["network"]["channels"] == [16, 24]
    assert [
        each.label for each in model.predict([drawing(n, 99) for n in range(5)])
    ] == model.classes
    refused = everspike("train", data, "-o", tmp_path / "other", "--method", "mine:Nearest")
    assert "a device cannot run mine:Nearest" in refused.err


def test_a_benchmark_takes_a_head_that_reads_examples_and_notices_its_edits(data, tmp_path):
    def new_accuracy():
        options = "--data", data, "--out", tmp_path / "out", "--epochs", 2, "--draws", 1, *OWN[:4]
        succeed("bench", "fewshot", "folder", *options, "--method", "means+mine:Nearest")
        (method,) = read(tmp_path / "out/result.json")["methods"].values()
        return method["increments"][-1]["new_accuracy"][0]

    assert new_accuracy() > 0.5
    (tmp_path / "mine.py").write_text(MODULE.replace("-np.stack", "np.stack"))
    del sys.modules["mine"]
    assert new_accuracy() < 0.5


def test_a_model_file_never_chooses_code_to_import(data, model, tmp_path):
    changed(model, training={"recipe": {"backbone": "mine:layers"}}).save(tmp_path / "start")
    with pytest.raises(ModelError, match="had the backbone 'mine:layers': name it again"):
        train(data, tmp_path / "after", start=tmp_path / "start")
    assert "mine" not in sys.modules


@dataclass(frozen=True)
class Subtracting(Neuron):
    def step(self, current, kept, threshold):
        spikes, _ = super().step(current, kept, threshold)
        return spikes, self.leak * kept + current - spikes * threshold


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"neuron": Subtracting()}, "cannot run layer 1: Subtracting does not fire as"),
        ({"backbone": lambda c, how: [SpikingBlock(c, 8, how), nn.Dropout()]}, "layer 2: Dropout"),
        ({"backbone": lambda c, how: [SpikingBlock(c + 1, 8, how)]}, "layer 1 does not fit"),
        ({"backbone": "mine:absent"}, "cannot load 'mine:absent'"),
        ({"neuron": "mine:layers"}, "is no everspike.nn.Neuron"),
        ({"method": "mine:Dot"}, "no subclass"),
    ],
)
def test_what_cannot_run_is_refused_by_name(settings, fault, data, tmp_path):
    with pytest.raises((InputError, ModelError), match=fault):
        train(data, tmp_path / "model", Recipe(epochs=1, **settings))


class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return 30

    def __getitem__(self, index):
        return torch.tensor(drawing(index % 3, index))[None] / 255, torch.tensor(index % 3)


def test_a_torch_data_set_gives_the_model_that_its_pictures_give(tmp_path):
    recipe = Recipe(backbone="tiny", epochs=1)
    train(Pictures(), tmp_path / "pairs", recipe)
    classes = {str(n): [drawing(n, take) for take in range(n, 30, 3)] for n in range(3)}
    train(classes, tmp_path / "classes", recipe)
    assert (tmp_path / "pairs").read_bytes() == (tmp_path / "classes").read_bytes()
    with pytest.raises(InputError, match="from 0 to 1"):
        train([(-torch.ones(1, 8, 8), 0)], tmp_path / "normalised")
    with pytest.raises(InputError, match="whole number"):
        train([(drawing(0, 0), 0.5)], tmp_path / "fraction")


def test_event_arrays_as_tonic_gives_them_train(tmp_path):
    def recording(way, take):
        random, events = np.random.default_rng(take), np.zeros(300, [(n, int) for n in "xytp"])
        events["t"], events["p"] = np.arange(300) * 100, random.integers(2, size=300)
        events["xy"[way]], events["yx"[way]] = random.integers(16, size=300), 8
        return events, np.int64(way)

    pairs = [recording(take % 2, take) for take in range(20)]
    recipe = Recipe(backbone="tiny", epochs=2, sensor=(16, 16))
    model = train(pairs, tmp_path / "model", recipe, kind="events")
    assert [each.label for each in model.predict([recording(w, 99)[0] for w in (0, 1)])] == [
        "0",
        "1",
    ]


def test_the_notebook_runs_and_learns_new_digits(tmp_path, monkeypatch):
    notebook = json.loads((Path(__file__).parents[2] / "examples/own_network.ipynb").read_bytes())
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "notebook"}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["accuracy"] > 0.65  # the base digits alone are 60%
