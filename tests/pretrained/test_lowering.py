from dataclasses import replace

import numpy as np
import pytest
import torch
from resnets import MOBILENET, features, photo, write_resnet

from everspike.adaptation.regulation import Adaptation
from everspike.engine import Engine
from everspike.graph import Input
from everspike.pretrained import bursts, finetuning, levels, lowering, source
from everspike.pretrained.floats import FloatNetwork
from everspike.training.loop import Schedule

FRAMES = np.stack([photo(kind, 0) for kind in range(16)])[:, None]
PICTURES = torch.from_numpy(FRAMES).float()


def floats(folder):
    return FloatNetwork.of(source.load(str(folder))[0])


def lowered(original, side=64):
    return lowering.lower(original, levels.estimate(original), Input(1, side, side, 3))


def on_the_engine(network, frames=FRAMES):
    """The features, and a neuron's mean spikes."""
    if isinstance(network, bursts.Bursting):
        network = lowering.lower(network.network.changed(), network.levels(), Input(1, 64, 64, 3))
    products, spikes = Engine(network).run(frames, count=True)
    neurons = len(frames) * sum(map(np.prod, network.shapes))
    return network.readout.features(products), spikes.sum() / neurons


def error(found, wanted):
    return np.square(found - wanted).mean() / wanted.var(0).mean()


def calibrated(network, spikes):
    return bursts.calibrate(network, PICTURES, identity(network), spikes)


def identity(network):
    return torch.eye(network.features(FRAMES[:1]).shape[1])


@pytest.mark.parametrize(
    ("name", "library"),
    [(name, library) for name in ("resnet18", "resnet50") for library in ("timm", "transformers")]
    + [(MOBILENET, "timm")],
)
def test_the_engine_gives_the_features_of_pytorchs_own_layers(tmp_path, name, library):
    wanted = features(write_resnet(tmp_path, name, library), FRAMES[:, 0]).mean((2, 3))
    network = floats(tmp_path)
    wanted *= [*network.stages.values()][-1]
    exact = network.features(FRAMES)
    np.testing.assert_allclose(exact[:, -wanted.shape[1] :], wanted, atol=2e-3)
    assert error(on_the_engine(lowered(network.original))[0], exact) < 0.1


def test_the_middle_of_a_photo_weighs_most(tmp_path):
    frames = np.stack([photo(kind, 0, 224) for kind in range(8)])[:, None]
    cells = features(write_resnet(tmp_path, MOBILENET), frames[:, 0])
    network, taper = floats(tmp_path), np.array([1, 2, 3, 3, 3, 2, 1]) / 15
    cells *= [*network.stages.values()][-1]
    found = on_the_engine(lowered(network.original, 224), frames)[0][:, -32:]
    assert error(found, cells @ taper @ taper) < error(found, cells.mean((2, 3))) / 2


def test_the_stem_is_right_at_the_padding_too(folder):
    network, stems = floats(folder), []
    network(PICTURES[:1], lambda _, currents: stems.append(currents.relu()) or currents)
    wanted = stems[0].permute(0, 2, 3, 1).numpy() / levels.estimate(network.original)[0].unit
    found = Engine(lowered(network.original)).trace(FRAMES[0])[0]
    assert found[:, 0].any()
    assert np.abs(found - wanted).max() <= 1


def test_a_gain_undoes_dimming_at_the_padding_too(folder):
    network, dimmed = lowered(floats(folder).original), FRAMES[0] // 4
    repaired = replace(Adaptation.neutral(network, 1), gain=4.0).apply(network)
    wanted = Engine(network).trace(4 * dimmed)[0]
    assert wanted[:, 0].any()
    np.testing.assert_allclose(Engine(repaired).trace(dimmed)[0], wanted.astype(int), atol=1)


def test_rounding_keeps_each_kernels_sum():
    weight = np.zeros((3, 3, 2, 1))
    weight[..., 0, 0] = [[0.4, 0.3, 0.45], [0.2, 0.35, 0.1], [0.1, 0.1, 0.0]]
    weight[0, 0, 1] = 127
    rounded, scale = lowering.round_kernels(weight)
    assert rounded[..., 0, 0].tolist() == [[1, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert scale.tolist() == [1]


@pytest.mark.parametrize("which", ["folder", "mobile"])
def test_a_budget_of_spikes_is_met_and_more_give_less_error(request, which):
    network, errors = floats(request.getfixturevalue(which)), []
    for budget in (0.5, 2, 8):
        found, spikes = on_the_engine(calibrated(network, budget))
        assert spikes == pytest.approx(budget, rel=0.1)
        errors.append(error(found, network.features(FRAMES)))
    assert errors[0] > 2 * errors[1] > 4 * errors[2]


def test_fine_tuning_lowers_the_error_within_the_budget_or_is_left_out(folder, monkeypatch):
    network = floats(folder)
    start, wanted = calibrated(network, 0.4), network.features(FRAMES)
    teacher = finetuning.Teacher(network, identity(network), 0.4)
    tuned, epochs = teacher.tune(start, lambda _: PICTURES, PICTURES, Schedule(60, 20, 0))
    found, spikes = on_the_engine(tuned)
    assert epochs == 3
    assert error(found, wanted) < 0.75 * error(on_the_engine(start)[0], wanted)
    assert spikes < 0.44
    monkeypatch.setitem(finetuning.RATES, "gain", 3)
    assert teacher.tune(start, lambda _: PICTURES, PICTURES, Schedule(1, 1, 0)) == (start, 0)
