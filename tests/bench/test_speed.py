import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import torch
from event_files import moving_bar, write_atis
from graphs import random_inputs, random_mobilenet, random_network, random_resnet
from samples import refusal, succeed, tune, untrained_model, write_drawings

from everspike.bench import harness, provenance
from everspike.bench.speed import features, int8, peers, sides, subject, training, workloads
from everspike.bench.speed.twin import Form, Twin
from everspike.bench.store import Store
from everspike.engine import reference
from everspike.graph import Input
from everspike.inputs import EventFormat, SoundFormat


def cosine(one, other):
    return one @ other / np.linalg.norm(one) / np.linalg.norm(other)


@pytest.fixture(scope="module")
def lif(tmp_path_factory):
    return subject.gather(Store(tmp_path_factory.mktemp("lif")), [], [], "small")[0]


@pytest.fixture(scope="module")
def bytecode(tmp_path_factory):
    return tmp_path_factory.mktemp("bytecode")


@torch.no_grad()
@pytest.mark.parametrize("layout", peers.LAYOUTS)
@pytest.mark.parametrize("library", peers.LIBRARIES)
def test_each_spiking_peer_computes_what_our_engine_computes(lif, library, layout):
    pytest.importorskip(library.lower())
    frames, peer = lif.frames(3), peers.Peer(lif.network, library, layout, training=False)
    ours = lif.network.readout.features(reference.run(lif.network, frames).products)
    for _ in range(2):
        theirs = peer(torch.from_numpy(frames[:, 0])).numpy()
        assert np.linalg.norm(theirs - ours) < 0.02 * np.linalg.norm(ours)


def test_the_peers_read_two_layers_where_our_readout_does(tmp_path):
    pytest.importorskip("spikingjelly")
    (medium,) = subject.gather(Store(tmp_path), [], [], "medium")
    network, frames = medium.network, medium.frames(3)
    assert len(network.readout.weight) == 4 * 512 + 128
    ours = network.readout.features(reference.run(network, frames).products)
    peer = peers.Peer(network, "SpikingJelly", "channels last", training=False)
    theirs = peer(torch.from_numpy(frames[:, 0])).detach().numpy()
    assert np.linalg.norm(theirs - ours) < 0.02 * np.linalg.norm(ours)


@pytest.mark.parametrize("runtime", int8.RUNTIMES)
@pytest.mark.parametrize(
    "make",
    [
        lambda: random_network(1, Input(1, 12, 12, 3), 1, 3, 4),
        lambda: random_mobilenet(1),
        lambda: random_resnet(11),
    ],
)
def test_an_int8_peer_computes_what_a_one_step_network_computes(make, runtime):
    pytest.importorskip(runtime.lower().replace(" ", ""))
    network = make()
    inputs = random_inputs(network, 1)
    ours = network.readout.features(reference.run(network, inputs).products)[0]
    for form in (Form(), Form(signed=True, padded=True, entry="channels first")):
        twin = Twin(network, network.evaluate(inputs[0]), form, False)
        assert cosine(int8.Rival(twin, runtime, inputs, 1).features(), ours) > 0.95


def test_an_int8_peer_can_run_every_step_and_stays_in_int8(lif):
    inputs = lif.inputs(1)
    for every_step, passes in ((False, 1), (True, 4)):
        twin = Twin(lif.network, lif.network.evaluate(inputs[0]), Form(cheap=True), every_step)
        rival = int8.Rival(twin, "ONNX Runtime", inputs, 1)
        rival.calls[0]()
        assert len(rival.compiled.output()) == passes and rival.compiled.int8


def write_samples(kind, folder):
    if kind == "image":
        return write_drawings(folder, range(4), range(10)), untrained_model()
    random = np.random.default_rng(0)
    for label, take in np.ndindex(4, 10):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        if kind == "sound":
            soundfile.write(folder / f"{label}/{take}.wav", tune(label, take), 16_000)
        else:
            write_atis(folder / f"{label}/{take}.bin", moving_bar(random, label))
    form = SoundFormat() if kind == "sound" else EventFormat(34, 34, 34, 34)
    return folder, untrained_model(form=form)


@pytest.mark.parametrize("kind", ["image", "sound", "events"])
def test_every_feature_can_be_timed_in_python(kind, tmp_path, monkeypatch, bytecode):
    monkeypatch.setattr(workloads, "SECONDS", 10)
    monkeypatch.setattr(workloads, "EVENTS", 20_000)
    monkeypatch.setattr(workloads, "PHOTO", (400, 300))
    data, model = write_samples(kind, tmp_path / "data")
    model.save(path := tmp_path / "model.espk")
    workloads.lay_out(tmp_path / "inputs", path, data)
    terms = subject.Terms(1, 1, False, False, 100, None, bytecode)
    rows = features.time_cases(subject.Subject(path, data), tmp_path / "inputs", "python", terms)
    assert [row["case"] for row in rows if not row["this"]] == []


def test_another_checkout_runs_its_own_code(tmp_path, bytecode):
    shutil.copytree(provenance.PACKAGE, package := tmp_path / "old/src/everspike")
    (package / "version.py").write_text('__version__ = "0.0.1"\n')
    check = "import everspike; assert everspike.__version__ == '0.0.1'"
    with sides.opened(tmp_path / "old", tmp_path, bytecode) as both:
        found = sides.take_turns(both, lambda side: side.ask(setup="", timed=check), 1)
    assert found["this"] is None and found["other"]["seconds"] > 0
    assert sides.describe(tmp_path / "old")["version"] == "0.0.1"


def test_a_run_writes_its_figures_and_keeps_names_as_text(lif, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "fresh_process", lambda: ThreadPoolExecutor(1))
    monkeypatch.setattr(training, "WARM_UP_STEPS", 0)
    monkeypatch.setattr(training, "BATCH", 4)
    monkeypatch.setattr(os, "cpu_count", torch.get_num_threads)
    data, model = lif.data, shutil.copy(lif.path, tmp_path / "<i>.espk")
    options = "--model", model, "--data", data, "--rounds", 1, "--classes", 100, "--no-peers"
    parts = (
        f"--only={part}" for part in ("paths", "operations", "inference", "training", "scaling")
    )
    assert "Images/s" in succeed("bench", "speed", "--out", tmp_path / "out", *options, *parts)
    result = json.loads((tmp_path / "out/result.json").read_text())
    evaluated = json.loads(succeed("evaluate", model, data, "--json"))
    assert result["inference"]["models"][0]["accuracies"][0] == evaluated["accuracy"]
    counted = sum(layer["accumulates"] for layer in evaluated["energy"]["layers"])
    assert result["operations"]["rows"][0]["accumulates"] == pytest.approx(counted)
    assert [row["classes"] for row in result["scaling"]["classes"]] == [1, 10, 100]
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;i&gt;" in page and "<i>" not in page
    assert "unknown part" in refusal("bench", "speed", "--only", "everything")
    assert "not a checkout" in refusal("bench", "speed", "--against", data)


def test_a_burst_model_is_timed_beside_the_int8_peers(tmp_path):
    untrained_model().save(path := tmp_path / "model.espk")
    result = harness.run("speed", tmp_path / "out", model=[path], only=["int8"], rounds=1)
    assert result["int8"]["rows"][0]["peers"][0]["runtime"] == "ONNX Runtime"
