"""What `info` says of a model, and the samples that a file keeps only on request."""

import json

import numpy as np
import pytest
from samples import changed, drawings, refusal, succeed

from everspike import Model, load
from everspike.bank import digest


def card(path):
    return json.loads(succeed("info", path, "--json"))


def test_the_card_gives_size_sparsity_and_origin(model, model_file):
    found, network = card(model_file), model.state.network
    parts = [node.weights for node in network.nodes if node.weights is not None]
    weights = np.concatenate([part.ravel() for part in (*parts, network.readout.weight)])
    assert (found["bytes"], found["origin"]) == (len(model_file.read_bytes()), None)
    assert found["network"]["weights"] == len(weights)
    spikes = sum(cost.spikes for cost in model.state.base_costs)
    assert found["sparsity"] == pytest.approx(
        {
            "firing_rate": spikes / (4 * 12 * (16 * 16 + 8 * 8)),
            "zero_weights": np.mean(weights == 0),
        }
    )
    assert "trained from scratch" in succeed("info", model_file)
    origin = {"name": "zoo/net\x1b", "revision": "abc", "licence": "apache-2.0"}
    changed(model, training={"origin": origin}).save(model_file, force=True)
    assert card(model_file)["origin"] == origin
    assert r"zoo/net\x1b, revision abc, licence apache-2.0" in succeed("info", model_file)


@pytest.fixture
def keeping(model, tmp_path):
    model.learn_classes({"new": drawings(5), "shape 0": drawings(6)})
    model.save(tmp_path / "plain.espk")
    model.learn_classes({"new": drawings(5)[:2], "shape 0": drawings(6)[:1]}, keep=True)
    frames = [*map(model.state.format.prepare, drawings(9))]
    kept = {"shape 0": frames[:2], "shape 1": frames[2:3]}
    kept = {name: {digest(each): each for each in kept[name]} for name in kept}
    Model(model.state.with_bank(model.state.bank.taught({}, kept))).save(tmp_path / "keeping.espk")
    return tmp_path / "keeping.espk"


def test_kept_samples_are_shown_and_leave_the_file_with_their_class(keeping):
    assert "6 samples in the file: new (2), shape 0 (3), shape 1 (1)" in succeed("info", keeping)
    pixels = load(keeping).state.format.prepare(drawings(5)[0]).tobytes()
    assert pixels in keeping.read_bytes()
    succeed("forget", keeping, "new", "shape 0", "--taught-only")
    assert card(keeping)["kept_samples"] == {"shape 0": 2, "shape 1": 1}
    assert pixels not in keeping.read_bytes()
    succeed("forget", keeping, "shape 1", "--base")
    assert card(keeping)["kept_samples"] == {"shape 0": 2}


def test_kept_samples_can_go_while_every_class_stays(keeping, tmp_path):
    assert "name the classes" in refusal("forget", keeping)
    assert "choose one" in refusal("forget", keeping, "--kept-only", "--base")
    assert "horse" in refusal("forget", keeping, "new", "horse", "--kept-only")
    assert "2 kept samples" in succeed("forget", keeping, "new", "--kept-only")
    assert "4 kept samples" in succeed("forget", keeping, "--kept-only")
    assert keeping.read_bytes() == (tmp_path / "plain.espk").read_bytes()


def test_no_sample_is_stored_unless_asked_for(model, model_file):
    model.learn("new", drawings(5))
    model.save(model_file)
    assert model.state.format.prepare(drawings(5)[0]).tobytes() not in model_file.read_bytes()
