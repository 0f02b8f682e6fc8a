"""Training and inference run the same neurons."""

from math import prod

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from everspike.engine import PATHS, Engine, reference
from everspike.graph import Conv, Input
from everspike.inputs import Encoder
from everspike.nn import Backbone, Neuron, firing, fused
from everspike.training import Recipe, lowering, train
from everspike.training.feed import as_activity

CASES = [
    ("small", 1, 4, 1),
    ("small", 4, 1, 1),
    ("small", 4, 3, 3),
    ("huge", 4, 1, 1),
    ("vgg5", 1, 4, 4),
    ("sew-resnet20", 4, 2, 1),
    ("vgg9", 1, 4, 1),
    ("sew-resnet19", 1, 1, 1),
]


def convolutions(network):
    return [node for node in network.nodes if isinstance(node, Conv)]


def lowered(name, burst, steps, frames):
    torch.manual_seed(0)
    source = Input(frames, 18, 21, 3)
    backbone = Backbone(name, source.shape[1:], Neuron(burst=burst), steps)
    samples = torch.randint(0, 256, (4, *source.shape), dtype=torch.uint8)
    activity = as_activity(samples.float(), Encoder())
    with torch.no_grad():
        for block in backbone.blocks:
            # Weights that int8 holds exactly: an untrained network magnifies any rounding.
            unit = block.weight.abs().amax((1, 2, 3), keepdim=True) / 127
            block.weight.copy_((block.weight / unit).round() * unit)
            block.threshold.uniform_(0.7, 1.3)
            block.gain.mul_(torch.randn_like(block.gain).sign())
        backbone(activity)
    network = lowering.lower(backbone.eval(), source)
    return backbone, network, samples.numpy(), activity


@torch.no_grad()
@pytest.mark.parametrize("fire", [firing.fire, fused.fire])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_torch_layers_the_reference_and_the_engine_give_the_same_spikes(case, fire):
    backbone, network, samples, _ = lowered(*case)
    expected = reference.trace(network, samples[0])
    thresholds = network.by_layer(network.thresholds)
    outputs = {-1: torch.from_numpy(samples[0]).float()[:, None]}
    for index, block in enumerate(backbone.blocks):
        layer, spikes = convolutions(network)[index], expected[index]
        activity = sum(outputs[source] for source in backbone.wiring[index])
        block.weight.copy_(torch.from_numpy(layer.weight).permute(3, 2, 0, 1))
        given = (
            block.convolve(activity),
            *map(torch.from_numpy, (layer.scale, layer.bias, thresholds[index])),
        )
        unpooled = fire(*given, firing.Firing(block.how.neuron, block.how.steps))
        assert 0.02 < np.mean(spikes > 0) < 0.6
        assert np.array_equal(unpooled[:, 0], spikes)
        outputs[index] = (fire(*given, block.how) * prod(block.how.pool)).round()
    for path in PATHS:
        assert all(map(np.array_equal, Engine(network, path).trace(samples[0]), expected))


@torch.no_grad()
@pytest.mark.parametrize("case", [("large", 4, 1, 1), ("medium", 1, 4, 1)], ids=str)
def test_a_readout_of_two_layers_ends_in_the_earlier_one_s_means(case):
    backbone, network, samples, activity = lowered(*case)
    plain = lowering.lower(backbone, network.input, linear=False)
    assert backbone.earlier == 4
    both, spikes = lowering.with_earlier_layer(backbone, plain, 4), backbone.spikes(activity)
    counts = reference.run(both, samples).products
    assert all(np.array_equal(Engine(both, path).run(samples).products, counts) for path in PATHS)
    last, earlier = np.split(both.readout.features(counts), [len(plain.readout.scale)], 1)
    assert np.array_equal(last, plain.readout.features(Engine(plain).run(samples).products))
    np.testing.assert_allclose(earlier, 4 * spikes[4].mean((0, 2, 3)), atol=0.1)
    found = lowering.readout_counts(backbone, spikes, earlier=4)
    assert np.linalg.norm(found - counts) < 0.02 * np.linalg.norm(counts)


@torch.no_grad()
@pytest.mark.parametrize("case", CASES[:6], ids=str)
def test_lowering_and_restoring_keep_the_function(case):
    backbone, network, samples, activity = lowered(*case)
    features = network.readout.features(Engine(network).run(samples).products)
    expected = backbone(activity).mean(0)
    assert np.linalg.norm(features - expected.numpy()) < 0.02 * expected.norm()

    plain = lowering.lower(backbone, network.input, linear=False)
    means = plain.readout.features(Engine(plain).run(samples).products)
    assert np.abs(means - backbone.last(backbone.spikes(activity)).mean(0).numpy()).mean() < 0.01

    restored = Backbone(case[0], samples.shape[2:], Neuron(burst=case[1]), case[2])
    lowering.restore(restored, network, activity)
    again = lowering.lower(restored, network.input)
    thresholds = network.by_layer(network.thresholds)
    for old, new, threshold in zip(*map(convolutions, (network, again)), thresholds, strict=True):
        np.testing.assert_allclose(new.weight * new.scale, old.weight * old.scale / threshold, 1e-4)
        np.testing.assert_allclose(new.bias, old.bias / threshold, atol=1e-4)


def test_int8_is_within_half_a_point_of_float_on_real_digits(tmp_path, monkeypatch):
    monkeypatch.setattr("everspike.training.data.HELD_OUT_SHARE", 0.5)
    monkeypatch.setattr("everspike.training.data.MOST_HELD_OUT", 100)
    digits = load_digits()
    images = (digits.images * 15).astype(np.uint8)
    classes = {str(digit): images[digits.target == digit] for digit in range(10)}
    record = train(classes, tmp_path / "digits.espk", Recipe(epochs=5)).state.training
    assert record["held_out_samples"] > 850
    assert record["held_out_accuracy"] > 0.95
    assert abs(record["held_out_accuracy"] - record["held_out_float_accuracy"]) <= 0.005
