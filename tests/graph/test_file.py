import json

import numpy as np
import pytest
from graphs import (
    random_inputs,
    random_mobilenet,
    random_network,
    random_resnet,
    random_transformer,
)

from everspike.engine import Engine, Meter, reference
from everspike.errors import ModelError
from everspike.graph import Network

BUILDERS = [random_network, random_resnet, random_mobilenet, random_transformer]


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize("seed", range(3))
def test_a_network_comes_back_from_its_file(build, seed):
    network = build(seed)
    description, arrays = network.to_file()
    again = Network.from_file(json.loads(json.dumps(description)), arrays)
    inputs = random_inputs(network, 2)
    wanted = reference.run(network, inputs)
    assert wanted.spikes.any()
    for runner in (Engine(again), Meter(Engine(again))):
        assert all(map(np.array_equal, runner.run(inputs, count=True), wanted))
    assert len(runner.costs()) == len(network.layers) + 1


def test_an_unknown_node_type_is_named():
    description, arrays = random_network(0).to_file()
    description["nodes"][0]["type"] = "lstm"
    with pytest.raises(ModelError, match="unknown type, 'lstm'"):
        Network.from_file(description, arrays)
