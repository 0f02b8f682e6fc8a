import json

import numpy as np
import pytest
import torch
from samples import refusal, succeed, write_drawings
from torch import nn

from everspike.bench import report
from everspike.bench.continual import energy, metrics, trial
from everspike.nn import Neuron, SpikingBlock
from everspike.nn.firing import Firing


def test_the_figures_of_a_matrix_worked_by_hand():
    matrix = np.array([[0.9, 0.5, 0.4], [0.95, 0.8, 0.6], [0.6, 0.7, 0.9]])
    assert metrics.summarise(matrix, np.full(3, 0.5)) == pytest.approx(
        {
            "accuracy": 2.2 / 3,
            "backward_transfer": -0.2,
            "forgetting": 0.225,
            "forward_transfer": 0.05,
            "incremental_accuracy": (0.9 + 0.875 + 2.2 / 3) / 3,
        }
    )
    for matrix in np.random.default_rng(0).random((20, 4, 4)):
        figures = metrics.summarise(matrix, None)
        assert figures["forgetting"] >= -figures["backward_transfer"]


def test_energy_prices_spikes_and_other_values_apart():
    dense, block = nn.Linear(4, 3), SpikingBlock(2, 5, Firing(Neuron(), 1)).eval()
    for training, layer, given, picojoules in (
        (False, dense, torch.tensor([[0.0, 2, 1, 0]]), 3 * 3 * 0.9),
        (False, dense, torch.tensor([[0.0, 0.25, 0.5, 0]]), 3 * 3 * 0.9),
        (False, dense, torch.tensor([[0.0, 0.123, 1, 0]]), 12 * 4.6),
        (False, block, torch.ones(1, 1, 2, 2, 2), 8 * 9 * 5 * 0.9),
        (True, dense, torch.zeros(2, 4), 3 * 2 * 12 * 4.6),
    ):
        with torch.set_grad_enabled(training), energy.metered(training) as meter:
            layer(given)
        assert meter.joules * 1e12 == pytest.approx(picojoules)


def test_a_class_folder_in_every_scenario_and_a_second_run_that_adds_to_it(tmp_path, monkeypatch):
    data, out = write_drawings(tmp_path / "data", range(4), range(10)), tmp_path / "out"
    (data / "shape 0").rename(data / "<b>&")
    command = "bench", "continual", data, "--out", out, "--seeds", 1, "--batch-size", 8
    quick = "--network", "perceptron", "--method", "replay"
    with monkeypatch.context() as patch:
        patch.setattr(report.Plot, "picture", lambda _: "")
        assert "Domain-incremental" in succeed(*command, *quick, "--method", "progressive")
    runs = json.loads((out / "result.json").read_text())["runs"]
    assert [(run["scenario"], run["method"]) for run in runs] == [
        ("class", "replay"),
        ("task", "replay"),
        ("task", "progressive"),
        ("domain", "replay"),
    ]
    assert runs[0]["matrix"][0][1] is None and runs[0]["forward_transfer"] is None
    assert runs[3]["matrix"][0][1] is not None and runs[3]["forward_transfer"] is not None
    assert runs[2]["forgetting"] == 0 and runs[2]["accuracy"] > 0.8
    assert runs[0]["stored_bytes"]["method"] > runs[2]["stored_bytes"]["method"] == 0

    made = []
    monkeypatch.setattr(trial, "run", lambda *given: made.append(given[2:]) or runs[0])
    succeed(*command, *quick, "--method", "replay:strength=2", "--scenario", "class")
    assert made == [("class", "replay:strength=2", 0)]
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;&amp;" in page and "<b>" not in page and page.count("image/svg") == 2


def test_a_backbone_runs_and_validation_leaves_the_test_part_out(tmp_path, monkeypatch):
    monkeypatch.setattr(report.Plot, "picture", lambda _: "")
    write_drawings(tmp_path / "data/train", range(4), range(3))
    write_drawings(tmp_path / "data/test", range(4), range(3, 5))
    options = "--method", "finetune", "--scenario", "task", "--seeds", 1, "--epochs", 1
    succeed("bench", "continual", tmp_path / "data", "--out", tmp_path, "--validate", *options)
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["settings"]["network"] == "small"
    assert [(task["train"], task["test"]) for task in result["tasks"]] == [(4, 2), (4, 2)]


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        (("--method", "progressive", "--scenario", "class"), "needs the task scenario"),
        (("--method", "joint+ewc"), "cannot be combined"),
        (("--scenario", "online"), "unknown scenario"),
        (("--tasks", 3), "4 classes do not make 3 tasks"),
    ],
)
def test_what_cannot_run_is_refused(options, fault, tmp_path):
    data = write_drawings(tmp_path / "data", range(4), range(2))
    assert fault in refusal("bench", "continual", data, "--out", tmp_path / "out", *options)
