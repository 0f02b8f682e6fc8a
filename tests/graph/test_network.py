"""A network refuses what cannot run exactly, and makes variants of itself."""

from dataclasses import replace

import numpy as np
import pytest
from graphs import Grower, random_inputs, random_mobilenet, random_resnet

from everspike.engine import reference
from everspike.errors import ModelError
from everspike.graph import (
    INPUT,
    Add,
    Builder,
    Conv,
    Fire,
    Input,
    MaxPool,
    Readout,
    Round,
    Scale,
    SpikeProduct,
    SumPool,
)

ONES, WEIGHT = np.ones(2, np.float32), np.ones((1, 1, 2, 2), np.int8)
CURRENTS, SPIKES, SIGNED, HALVED, WIDE = range(5)


def some_signals(side=4):
    graph = Builder(Input(1, side, side, 2))
    graph.add(Conv(INPUT, WEIGHT, ONES, ONES))
    graph.add(Fire(CURRENTS, ONES, burst=100))
    graph.add(Round(CURRENTS, ONES))
    graph.add(MaxPool(SPIKES, (2, 2)))
    graph.add(Add((SPIKES,) * 3))
    return graph


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda: Scale(5, ONES), "earlier node"),
        (lambda: Scale(-2, ONES), "earlier node"),
        (lambda: Scale(True, ONES), "earlier node"),
        (lambda: Scale(SPIKES, ONES[:1]), "each output channel"),
        (lambda: Scale(SPIKES, ONES * np.nan), "finite"),
        (lambda: Add((SPIKES,) * 17), "2 to 16"),
        (lambda: Add((SPIKES, HALVED)), "one shape"),
        (lambda: Add((SPIKES, CURRENTS)), "all be currents"),
        (lambda: Add((SPIKES, SIGNED)), "unsigned bytes"),
        (lambda: Conv(WIDE, WEIGHT, ONES, ONES), "fit in a byte"),
        (lambda: Conv(CURRENTS, WEIGHT, ONES, ONES), "fire or round"),
        (lambda: Conv(SPIKES, WEIGHT, ONES, ONES, groups=2), "for 4 channels receives 2"),
        (lambda: Conv(SPIKES, WEIGHT, ONES, ONES, stride=0), "whole number"),
        (lambda: Conv(SPIKES, WEIGHT, ONES, ONES, fill=(1,)), "a value for each"),
        (lambda: Conv(SPIKES, WEIGHT, ONES, ONES, fill=(1, 101)), "above the largest"),
        (lambda: Conv(SPIKES, WEIGHT.astype(int), ONES, ONES), "int8"),
        (lambda: Conv(SPIKES, np.ones((5, 5, 2, 2), np.int8), ONES, ONES), "larger than"),
        (lambda: SumPool(SPIKES, (3, 1)), "fit in a byte"),
        (lambda: SumPool(CURRENTS, (2, 2)), "unsigned"),
        (lambda: MaxPool(SPIKES, (5, 1)), "larger than"),
        (lambda: Fire(SPIKES, ONES), "read currents"),
        (lambda: Fire(CURRENTS, 0 * ONES), "positive"),
        (lambda: Fire(CURRENTS, ONES, leak=1.5), "leak"),
        (lambda: Round(SPIKES, ONES), "only currents"),
        (lambda: SpikeProduct(SPIKES, SPIKES, SIGNED), "reads spikes"),
        (lambda: SpikeProduct(SPIKES, SPIKES, HALVED), "one shape"),
        (lambda: SpikeProduct(SPIKES, SPIKES, SPIKES, heads=3), "equally"),
    ],
)
def test_a_node_that_does_not_fit_is_refused(make, fault):
    graph = some_signals()
    network = graph.finish(graph.counts(WIDE))
    with pytest.raises(ModelError, match=fault):
        replace(network, nodes=(*network.nodes, make()))


def test_sums_that_could_overflow_are_refused():
    graph = some_signals(256)
    readout = Readout((SPIKES,), ((256, 256),), ONES, ONES, WEIGHT[0, 0])
    graph.finish(readout)
    with pytest.raises(ModelError, match="readout could overflow"):
        graph.finish(replace(readout, sources=(WIDE,)))
    with pytest.raises(ModelError, match="product could overflow"):
        graph.add(SpikeProduct(SPIKES, SPIKES, SPIKES))
    with pytest.raises(ModelError, match="convolution could overflow"):
        Builder(Input(1, 3, 3, 8000)).add(
            Conv(INPUT, np.ones((3, 3, 8000, 2), np.int8), ONES, ONES)
        )


@pytest.mark.parametrize("build", [random_resnet, random_mobilenet])
def test_first_layers_fire_as_they_do_in_the_whole(build):
    network = build(1)
    inputs = random_inputs(network, 1)
    whole = network.by_layer(reference.run(network, inputs).spikes[0])
    for depth in (1, 2, len(network.layers)):
        products, spikes = reference.run(network.first_layers(depth), inputs)
        assert spikes[0].tolist() == np.concatenate(whole[:depth]).tolist()
        assert products[0].tolist() == whole[depth - 1].tolist()


def test_an_input_gain_undoes_a_dimmer_sensor():
    graph = Grower(0, Input(1, 8, 8, 2, peak=60), 2)
    pooled = graph.conv(graph.gather([INPUT], (2, 2)), 2, 3, fill=(40, 20))
    strided = graph.conv(INPUT, 2, stride=2)
    network = graph.read_out([graph.fire(graph.add(Add((pooled, strided))), 9)])
    dimmed = random_inputs(network, 2) // 4
    repaired = reference.run(network.with_input_gain(4), dimmed).products
    assert repaired.any()
    assert (repaired == reference.run(network, 4 * dimmed).products).all()


def test_a_summary_worked_by_hand():
    graph = some_signals()
    network = graph.finish(replace(graph.counts(SPIKES), weight=np.int8([[0, 0], [0, 1]])))
    summary = {"burst": 100, "channels": [2], "features": 2, "weights": 8, "zero_weights": 3 / 8}
    assert network.summary() == summary | {"steps": 1, "dynamics": False}
    assert replace(network, steps=2).summary() == summary | {"steps": 2, "dynamics": True}
