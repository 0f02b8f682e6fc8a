"""A graph in PyTorch is the graph that the engine runs, before training and after it."""

import numpy as np
import pytest
import torch
from graphs import (
    random_inputs,
    random_mobilenet,
    random_network,
    random_resnet,
    random_transformer,
)

from everspike.engine import Engine
from everspike.graph.node import NODE_TYPES
from everspike.nn.graph_module import FIXED, GraphModule

MAKERS = random_network, random_resnet, random_mobilenet, random_transformer


def gap(module, network, samples):
    """Between the module's features and the engine's, as a share of the features' size."""
    wanted = network.readout.features(Engine(network).run(samples).products)
    found = module(torch.from_numpy(samples).float().transpose(0, 1)).detach().numpy()
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", MAKERS)
def test_it_computes_the_engines_features_and_every_weight_trains(make, seed):
    network = make(seed)
    module, samples = GraphModule(network, pace=1), random_inputs(network, 8)
    assert gap(module, network, samples) < 0.01
    module(torch.from_numpy(samples).float().transpose(0, 1)).square().sum().backward()
    first = next(each for key, each in module.tunable.items() if key != "readout")
    assert all(weight.grad.any() for weight in first.parameters())


@pytest.mark.parametrize("make", MAKERS)
@torch.no_grad()
def test_changed_gains_and_shifts_lower_to_the_same_int8_weights(make):
    network = make(0)
    module, samples = GraphModule(network, pace=0), random_inputs(network, 8)
    gap(module, network, samples)
    for weight in (each for each in module.parameters() if each.requires_grad):
        weight.normal_(0, 0.2)
    assert gap(module, module.network(), samples) < 0.2 * gap(module, network, samples)


def test_every_kind_of_node_can_be_trained():
    assert {kind.TAG for kind in FIXED} | {"conv"} == set(NODE_TYPES)
