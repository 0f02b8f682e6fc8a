import json

import numpy as np
import pytest
import torch
from samples import refusal, succeed, write_drawings

from everspike.bench import dense, peers, subject


@pytest.fixture(scope="module")
def vgg5():
    return subject.gather([], None, "vgg5", threads=1)


@torch.no_grad()
@pytest.mark.parametrize("layout", peers.LAYOUTS)
@pytest.mark.parametrize("library", peers.LIBRARIES)
def test_each_peer_computes_what_our_engine_computes(vgg5, library, layout):
    pytest.importorskip(library.lower())
    (model,), frames = vgg5.models.values(), vgg5.frames[:3]
    network = model.state.network
    ours = network.readout.features(model.run(frames).products)
    peer = peers.Peer(network, library, layout, training=False)
    for _ in range(2):
        theirs = peer(torch.from_numpy(frames[:, 0])).numpy()
        assert np.linalg.norm(theirs - ours) < 0.02 * np.linalg.norm(ours)


def test_the_dense_graph_runs_every_step(vgg5):
    pytest.importorskip("onnxruntime")
    (model,) = vgg5.models.values()
    run = dense.dense_int8(model.state.network, steps=4, threads=1)
    assert run(np.zeros((1, 3, 32, 32), np.uint8))[0].shape == (4, 1024)


def test_a_run_writes_its_figures_and_keeps_names_as_text(tmp_path):
    data, model = write_drawings(tmp_path / "data", range(3), range(8)), tmp_path / "<i>.espk"
    succeed("train", data, "-o", model, "--epochs", 1, "--neuron", "lif")
    options = "--model", model, "--data", data, "--rounds", 1, "--classes", 100, "--no-peers"
    assert "Images/s" in succeed("bench", "speed", "--out", tmp_path / "out", *options)
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert {"settings", "version", "hardware", "inference", "training", "scaling"} <= set(result)
    evaluated = json.loads(succeed("evaluate", model, data, "--json"))
    assert result["inference"]["models"][0]["accuracy"] == evaluated["accuracy"]
    assert [row["classes"] for row in result["scaling"]["classes"]] == [1, 10, 100]
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;i&gt;" in page
    assert "<i>" not in page
    assert "unknown part" in refusal("bench", "speed", "--only", "everything")
    assert "shortcuts" in refusal("bench", "speed", "--backbone", "sew-resnet20")
