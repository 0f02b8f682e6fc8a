"""Spikingformer, in PyTorch and on the engine."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from everspike.engine import PATHS, Engine, reference
from everspike.errors import ModelError
from everspike.graph import Input
from everspike.inputs import Encoder
from everspike.nn import Backbone, Firing, Neuron, Plan
from everspike.nn.transformer import Attention
from everspike.training import Recipe, lowering, train
from everspike.training.feed import as_activity


def test_the_original_size_has_the_published_number_of_parameters():
    plan = Plan(((48, 96, 192), (384,), (384,)), 1, 10, encoders=4)
    with torch.device("meta"):
        backbone = Backbone(plan, (32, 32, 3), Neuron(), 4)
    biases_that_batch_norm_cancels = 4 * (384 + 1536 + 384)
    own = sum(each.numel() for each in backbone.parameters())
    assert own + biases_that_batch_norm_cancels == 9_320_122
    assert backbone.pool == (8, 8)


@torch.no_grad()
def test_attention_is_the_product_in_the_other_order_for_each_step():
    torch.manual_seed(0)
    layer, spikes = Attention(16, Firing(Neuron(), 3)), (torch.rand(3, 2, 6, 7, 16) < 0.3).float()
    found = layer(spikes)
    query, key, value = (
        each(spikes).flatten(2, 3) for each in (layer.query, layer.key, layer.value)
    )
    counts, voltage = (query @ key.mT) @ value, 0
    for step in range(3):
        voltage = voltage / 2 + counts[step]
        assert torch.equal(found[step].flatten(1, 2), (voltage > 8).float())
        voltage = voltage * (voltage <= 8)
    assert 0.02 < found.mean() < 0.98


@torch.no_grad()
@pytest.mark.parametrize(("burst", "steps"), [(1, 4), (4, 1)])
def test_the_engine_fires_as_the_reference_and_computes_the_backbones_features(burst, steps):
    torch.manual_seed(0)
    source = Input(1, 18, 21, 3)
    backbone = Backbone("spikingformer", source.shape[1:], Neuron(burst=burst), steps)
    samples = torch.randint(0, 256, (4, *source.shape), dtype=torch.uint8)
    activity = as_activity(samples.float(), Encoder())
    for block in backbone.blocks:  # An untrained network magnifies any rounding of its weights.
        unit = block.weight.abs().amax((1, 2, 3), keepdim=True) / 127
        block.weight.copy_((block.weight / unit).round() * unit)
    backbone(activity)
    network = lowering.lower(backbone.eval(), source, linear=False)
    expected = reference.trace(network, samples[0].numpy())
    assert all(0.01 < np.mean(spikes > 0) < 0.99 for spikes in expected)
    for path in PATHS:
        assert all(map(np.array_equal, Engine(network, path).trace(samples[0].numpy()), expected))
    features = network.readout.features(Engine(network).run(samples.numpy()).products)
    wanted = backbone.last(backbone.spikes(activity)).mean(0).numpy()
    assert (
        np.median(np.linalg.norm(features - wanted, axis=1) / np.linalg.norm(wanted, axis=1)) < 0.1
    )


def test_it_learns_real_digits_under_a_rate_penalty(tmp_path):
    digits = load_digits()
    images = (digits.images * 15).astype(np.uint8)
    classes = {str(digit): images[digits.target == digit] for digit in range(4)}
    recipe = Recipe(backbone="spikingformer", epochs=3, size=8, rate_penalty=0.1)
    record = train(classes, tmp_path / "digits.espk", recipe).state.training
    assert min(record["held_out_accuracy"], record["held_out_float_accuracy"]) > 0.85
    with pytest.raises(ModelError, match="use update"):
        train(classes, tmp_path / "again.espk", recipe, start=tmp_path / "digits.espk")
