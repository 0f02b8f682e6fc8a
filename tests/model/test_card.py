"""What `info` says of a model, and the samples that a file keeps only on request."""

import json
from dataclasses import replace

import numpy as np
import pytest
from samples import drawings, refusal, succeed

from everspike import Model, ModelError, load


def card(path):
    return json.loads(succeed("info", path, "--json"))


def test_the_card_gives_size_sparsity_and_origin(model, model_file):
    found, network = card(model_file), model.state.network
    weights = np.concatenate([part.weight.ravel() for part in (*network.layers, network.readout)])
    assert (found["bytes"], found["origin"]) == (len(model_file.read_bytes()), None)
    assert found["network"]["weights"] == len(weights)
    # The sample model claims one spike in each of three stages, over four steps.
    assert found["sparsity"] == pytest.approx(
        {"firing_rate": 3 / (4 * 12 * (16 * 16 + 8 * 8)), "zero_weights": np.mean(weights == 0)}
    )
    assert "trained from scratch" in succeed("info", model_file)
    origin = {"name": "zoo/net\x1b", "revision": "abc", "licence": "apache-2.0"}
    Model(replace(model.state, training={"origin": origin})).save(model_file)
    assert card(model_file)["origin"] == origin
    assert r"zoo/net\x1b, revision abc, licence apache-2.0" in succeed("info", model_file)


@pytest.fixture
def keeping(model, tmp_path):
    model.learn_classes({"new": drawings(5), "shape 0": drawings(6)})
    model.save(tmp_path / "plain.espk")
    frames = np.stack([*map(model.state.format.prepare, drawings(5))])
    kept = {"new": frames[:2], "shape 0": frames[2:4], "shape 1": frames[4:]}
    Model(replace(model.state, kept=kept)).save(tmp_path / "keeping.espk")
    return tmp_path / "keeping.espk"


def test_kept_samples_are_shown_and_leave_the_file_with_their_class(keeping):
    assert "5 samples in the file: new (2), shape 0 (2), shape 1 (1)" in succeed("info", keeping)
    pixels = load(keeping).state.kept["new"].tobytes()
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
    assert "3 kept samples" in succeed("forget", keeping, "--kept-only")
    assert keeping.read_bytes() == (tmp_path / "plain.espk").read_bytes()


@pytest.mark.parametrize(
    ("name", "shape", "kind"),
    [
        ("horse", (1, 1, 16, 16, 1), "u1"),
        ("shape 0", (1, 16, 16, 1), "u1"),
        ("shape 0", (1, 1, 16, 16, 1), "f4"),
    ],
)
def test_kept_samples_must_fit_a_class_and_the_input(model, name, shape, kind):
    with pytest.raises(ModelError, match="kept samples"):
        replace(model.state, kept={name: np.zeros(shape, kind)})
