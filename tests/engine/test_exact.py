"""Every path and kernel gives the right spikes: worked by hand, or the reference's."""

from dataclasses import replace

import numpy as np
import pytest
from graphs import (
    Grower,
    random_inputs,
    random_mobilenet,
    random_network,
    random_resnet,
    random_transformer,
)
from hard_graphs import halves_case, levels_case, random_tangle, rounding_case, saturated_case

from everspike.engine import PATHS, Engine, memory, reference, runner
from everspike.engine.weights import radix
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

BUILDERS = [random_network, random_resnet, random_mobilenet, random_transformer, random_tangle]
SETTINGS = [(path, kernel) for path in PATHS for kernel in ("auto", "events", "dense")]


@pytest.fixture(autouse=True)
def _memory_that_holds_anything(monkeypatch):
    def used(size):
        room = memory.aligned(size)
        room[:] = np.resize(np.uint8([255, 1, 127, 0, 128, 255, 255]), size)
        return room

    monkeypatch.setattr(runner, "aligned", used)


def floats(*values):
    return np.array(values, np.float32)


def kernel(*rows):
    return np.array(rows, np.int8)[:, :, None, None]


def assert_engines_match_reference(network, inputs):
    expected = reference.run(network, inputs)
    spikes = reference.trace(network, inputs[0])
    for path, choice in [*SETTINGS, ("scalar", "auto")]:
        engine, where = Engine(network, path, kernel=choice), f"{path}, {choice}"
        for got, wanted in zip(engine.trace(inputs[0]), spikes, strict=True):
            np.testing.assert_array_equal(got, wanted, where, strict=True)
        for got, wanted in zip(engine.run(inputs, count=True), expected, strict=True):
            np.testing.assert_array_equal(got, wanted, where, strict=True)
        *_, last = engine.steps(inputs[0])
        np.testing.assert_array_equal(last, expected.products[0], where, strict=True)


def test_a_network_worked_by_hand():
    # The kernel (2, -1) over the row 3 0 2 1 gives 6, -2 and 3, and so currents of 1.5, -0.5 and
    # 0.75. The last one's membrane goes 0.75, 1.125 (a spike), 0.75.
    graph = Builder(Input(1, 1, 4, 1), steps=3)
    current = graph.add(Conv(INPUT, kernel([2, -1]), floats(0.25), floats(0)))
    pooled = graph.add(SumPool(graph.add(Fire(current, floats(1))), (1, 3)))
    # Pooling the row gives 1, 2, 1, and so currents of 1, 3, 1. A membrane of exactly 1 does not
    # fire. It then reaches 3.5, which passes three levels and is capped at two.
    current = graph.add(Conv(pooled, kernel([4]), floats(0.5), floats(-1)))
    last, weight = graph.add(Fire(current, floats(1), burst=2)), np.array([[5, -7]], np.int8)
    network = graph.finish(Readout((last,), ((1, 1),), floats(1, 1), floats(0, 0), weight))
    inputs = np.array([3, 0, 2, 1], np.uint8).reshape(1, 1, 1, 4, 1)

    spikes = reference.trace(network, inputs[0])
    assert spikes[0].reshape(3, 3).tolist() == [[1, 0, 0], [1, 0, 1], [1, 0, 0]]
    assert spikes[1].ravel().tolist() == [0, 2, 0]
    activity = reference.run(network, inputs)
    assert activity.products.tolist() == [[10, -14]]
    assert activity.spikes.tolist() == [[4, 2]]
    stepped = np.stack(list(Engine(network).steps(inputs[0])))
    assert stepped.tolist() == [[0, 0], [10, -14], [10, -14]]
    assert_engines_match_reference(network, inputs)


class Row(Builder):
    """A network on one row of pixels."""

    def __init__(self, *pixels):
        self.inputs = np.uint8(pixels).reshape(1, 1, 1, len(pixels), -1)
        super().__init__(Input(*self.inputs.shape[1:]))

    def conv(self, source, gain=1, bias=0.5, weight=None, **options):
        weight = kernel([1]) if weight is None else weight
        each = np.ones(weight.shape[3], np.float32)
        return self.add(Conv(source, weight, gain * each, bias * each, **options))

    def fire(self, source, burst=30):
        return self.add(Fire(source, np.ones(self.shape(source)[2], np.float32), burst=burst))

    def values(self, *sources):
        """The sources' values end to end, on which every engine must agree."""
        ones = np.ones(sum(self.signals[n].size for n in sources), np.float32)
        network = self.finish(Readout(sources, ((1, 1),) * len(sources), ones, ones))
        assert_engines_match_reference(network, self.inputs)
        return reference.run(network, self.inputs).products[0].tolist()


def test_sums_of_spikes_worked_by_hand():
    row = Row(1, 0, 2)
    once = row.fire(row.conv(INPUT))
    twice = row.fire(row.conv(once, 2))
    assert row.values(row.fire(row.conv(row.gather([once, twice])))) == [3, 0, 6]
    most = row.fire(row.conv(INPUT, 200), burst=255)
    assert row.values(row.gather([most, most, once])) == [401, 0, 512]


def test_shortcuts_worked_by_hand():
    row = Row(2, 1, 4)
    first = row.fire(row.conv(INPUT))
    second = row.fire(row.conv(first, 3))
    direct = row.fire(row.add(Add((row.conv(second), row.add(Scale(first, floats(-1.5)))))))
    parts = row.conv(direct, 4, stride=2), row.conv(second, 0.25, 0, kernel([-4]), stride=2)
    projected = row.fire(row.add(Add(parts)))
    assert row.values(second, direct, projected) == [6, 3, 12, 3, 1, 6, 4 * 3 - 6, 4 * 6 - 12]


def test_pools_and_filled_padding_worked_by_hand():
    # The largest current is the smallest pixel's, and the pool's padding does not compete.
    row = Row(5, 7, 9, 2, 8)
    largest = row.add(MaxPool(row.conv(INPUT, -1, 10.5), (3, 3), (2, 2), 1))
    assert row.values(row.fire(largest)) == [5, 8, 8]
    spikes = row.fire(row.conv(INPUT), burst=9)
    assert row.values(row.add(SumPool(spikes, (3, 3), (2, 2), 1))) == [12, 18, 10]
    row = Row(1, 0, 5)
    summed = row.conv(INPUT, weight=np.ones((3, 3, 1, 1), np.int8), padding=1, fill=(2,))
    assert row.values(row.fire(summed)) == [7 * 2 + 1, 6 * 2 + 6, 7 * 2 + 5]


def test_a_linear_bottleneck_worked_by_hand():
    # Currents of -1.5, -0.5 | 2.5, -150 round to even and are clipped. Each channel then takes its
    # own kernel, over padding that holds a signed zero.
    row = Row((3, 1), (0, 255))
    mixing = np.int8([[[[-1, 0], [0, -1]]]])
    current = row.add(Conv(INPUT, mixing, floats(4 / 3, 0.6), floats(2.5, 0.1)))
    rounded = row.add(Round(current, floats(1, 1)))
    weight = np.zeros((3, 3, 1, 2), np.int8)
    weight[:, :, 0, 0], weight[1, :, 0, 1] = [1, -2, 3], [5, 0, -1]
    spikes = row.fire(row.conv(rounded, weight=weight, padding=1, groups=2), burst=255)
    assert row.values(rounded, spikes) == [-2, 0, 2, -128, 10, 128, 0, 0]


def test_a_spike_product_worked_by_hand():
    # With tokens (1, 0), (1, 1) as Q, K and V: Q K^T is ((1, 1), (1, 2)), and times V it is
    # ((2, 1), (3, 2)). As two heads of one channel, K^T V is 2 and 1.
    row = Row((1, 0), (1, 1))
    spikes = row.fire(row.conv(INPUT, weight=np.eye(2, dtype=np.int8)[None, None]), burst=1)
    products = (row.add(SpikeProduct(spikes, spikes, spikes, heads, 2.0)) for heads in (1, 2))
    rounded = [row.add(Round(each, floats(1, 1))) for each in products]
    assert row.values(*rounded) == [4, 2, 6, 4, 4, 0, 4, 2]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("build", BUILDERS)
def test_random_graphs(build, seed):
    network = build(seed)
    assert_engines_match_reference(network, random_inputs(network, 2, seed))


@pytest.mark.parametrize("seed", range(20, 80))
def test_more_tangles(seed):
    network = random_tangle(seed)
    assert_engines_match_reference(network, random_inputs(network, 1, seed))


@pytest.mark.parametrize(("side", "steps"), [(112, 1), (90, 1), (50, 3)])
def test_pictures_that_take_several_bands(side, steps):
    network = random_mobilenet(side, Input(1, side, side, 3), steps)
    assert_engines_match_reference(network, random_inputs(network, 1))


@pytest.mark.parametrize("unit", [False, True])
@pytest.mark.parametrize("burst", [1, 4, 5, 100, 255])
def test_bursts_are_exact_at_every_level(burst, unit):
    network, inputs = levels_case(burst, unit)
    current, (layer,) = network.nodes[0].bias, network.layers.values()
    levels = np.arange(1, burst + 1, dtype=np.float32)[:, None] * layer.threshold
    assert (reference.run(network, inputs).products == (current > levels).sum(0)).all()
    assert_engines_match_reference(network, inputs)


def test_rounding_is_exact_at_every_half():
    assert_engines_match_reference(*halves_case())


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("build", BUILDERS)
def test_threads_share_one_sample(build, seed, monkeypatch):
    monkeypatch.setattr(runner, "TEAM_UPDATES", 0)
    network = build(seed)
    inputs = random_inputs(network, 1, seed)
    expected, spikes = reference.run(network, inputs), reference.trace(network, inputs[0])
    for path in PATHS:
        for choice, threads in (("events", 2), ("dense", 3), ("auto", 20)):
            engine = Engine(network, path, threads, choice)
            assert all(map(np.array_equal, engine.run(inputs, count=True), expected))
            assert all(map(np.array_equal, engine.trace(inputs[0]), spikes))


@pytest.mark.parametrize("burst", [1, 4, 15])
@pytest.mark.parametrize(("frames", "steps"), [(1, 1), (1, 4), (4, 4), (1, 9), (10, 10)])
def test_bursts_and_frames(burst, frames, steps):
    source = Input(frames, 11, 9, 2, peak=255 if frames == 1 else 1)
    network = random_network(200 + burst + steps, source, steps, depth=3, burst=burst)
    inputs = random_inputs(network, 2)
    assert reference.run(network, inputs).products.any()
    assert_engines_match_reference(network, inputs)


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize("peak", [1, 2, 128, 129, 255])
@pytest.mark.parametrize("weights", [(-128,), (127,), (-128, 127), (127, -128)])
def test_the_largest_sums_are_exact(weights, peak, depthwise):
    network, inputs = saturated_case(weights, peak, depthwise)
    assert reference.run(network, inputs).spikes.tolist() == [[4, 0, 0] * 100]
    assert_engines_match_reference(network, inputs)


@pytest.mark.parametrize("peak", [16, 17, 40, 127, 128, 255])
@pytest.mark.parametrize("seed", range(3))
def test_sums_in_sixteen_bits_never_overflow(peak, seed):
    """Each output gets the inputs that suit it best, and worst, as its weights grow."""
    random, ones = np.random.default_rng(seed), np.ones(8, np.float32)
    shares = random.uniform(-1, 1, (1, 1, 32, 8)) + random.uniform(-1, 1, 8)
    inputs = peak * np.stack([shares[0, 0].T > 0, shares[0, 0].T < 0]).astype(np.uint8)
    for size in np.geomspace(8, 200, 24):
        graph = Builder(Input(1, 2, 8, 32, peak))
        weight = (size * shares).clip(-128, 127).astype(np.int8)
        currents = graph.add(Conv(INPUT, weight, ones / 2**13, 128 * ones))
        network = graph.finish(graph.counts(graph.add(Fire(currents, ones, burst=255))))
        assert_engines_match_reference(network, inputs[None, None])


def steps_network(source, weight, **options):
    """It fires in bursts that follow each step's sum, across all the sums that there can be."""
    graph, ones = Builder(source, source.frames), np.ones(weight.shape[3], np.float32)
    reach = source.peak * abs(weight.astype(int)).sum((0, 1, 2)).max()
    currents = graph.add(Conv(INPUT, weight, ones * 127 / int(reach), 128 * ones, **options))
    return graph.finish(graph.counts(graph.add(Fire(currents, ones, 0.0, burst=255))))


@pytest.mark.parametrize("seed", range(24))
def test_wide_layers_of_several_steps(seed, monkeypatch):
    """Channels in 32s, with 64 outputs or more, are what the quad kernel takes."""
    random = np.random.default_rng(seed)
    choices = [4, 4, 5, 7, 8], [1, 2, 9], [3, 8, 19], [32, 64, 96], [1, 1, 4, 7, 16, 128, 255]
    source = Input(*(int(random.choice(each)) for each in choices))
    choices = [1, 3, 3, 5], [64, 70, 96, 130], [1, 1, 2, 3], [1, 1, 2]
    side, outputs, stride, groups = (int(random.choice(each)) for each in choices)
    weight = random.integers(-128, 128, (side, side, source.channels // groups, outputs), np.int8)
    padding = int(random.integers(side // 2, side))
    network = steps_network(source, weight, stride=stride, padding=padding, groups=groups)
    active = random.random((3, *source.shape)) < np.reshape([0.3, 0.01, 1], (3, 1, 1, 1, 1))
    inputs = np.uint8(active * random.integers(1, source.peak + 1, active.shape))
    assert_engines_match_reference(network, inputs)
    monkeypatch.setattr(runner, "TEAM_UPDATES", 0)
    shared = Engine(network, threads=2).run(inputs[:1])
    assert (shared.products == reference.run(network, inputs[:1]).products).all()


@pytest.mark.parametrize(("peak", "fits"), [(1, 7232), (4, 192), (6, 32)])
def test_steps_that_share_products_are_told_apart(peak, fits):
    """The largest weights, in the widest layer whose steps share products and in the next. Each
    pixel has every input at its peak in another choice of the four steps."""
    chosen = np.arange(16) >> np.arange(4)[:, None] & 1
    for channels in fits, fits + 32:
        weight = np.resize(np.int8([-128, 127, 1, -77]), (1, 1, channels, 64))
        assert bool(radix(weight, peak)) == (channels == fits)
        source = Input(4, 1, 16, channels, peak)
        inputs = np.broadcast_to(peak * chosen[:, None, :, None], source.shape).astype(np.uint8)
        assert_engines_match_reference(steps_network(source, weight), inputs[None])


@pytest.mark.parametrize("steps", [2, 4])
def test_each_float_operation_rounds(steps):
    network, inputs = rounding_case()
    network = replace(network, steps=steps)
    assert reference.trace(network, inputs[0])[0][1].ravel().tolist() == [0, 1] * 128
    assert_engines_match_reference(network, inputs)


@pytest.mark.parametrize("weight", [-128, 127])
def test_the_largest_products_are_exact(weight):
    ones, graph = np.ones(114, np.float32), Builder(Input(1, 3, 3, 1), 64)
    current = graph.add(Conv(INPUT, np.zeros((1, 1, 1, 114), np.int8), ones, 256 * ones))
    counts = graph.counts(graph.add(Fire(current, ones, burst=255)))
    network = graph.finish(replace(counts, weight=np.full((114, 114), weight, np.int8)))
    inputs = np.zeros((1, 1, 3, 3, 1), np.uint8)
    assert set(reference.run(network, inputs).products[0]) == {weight * 114 * 255 * 9 * 64}
    assert_engines_match_reference(network, inputs)


@pytest.mark.parametrize("groups", [1, 3])
@pytest.mark.parametrize(("side", "stride", "padding"), [(15, 1, 14), (7, 2, 3), (1, 15, 0)])
def test_extreme_kernels(side, stride, padding, groups):
    graph = Grower(side, Input(4, 2, 31, 3, peak=1), 4)
    current = graph.conv(INPUT, 3, side, groups=groups, stride=stride, padding=padding)
    network = graph.read_out([graph.fire(current)], 5)
    assert_engines_match_reference(network, random_inputs(network, 2))


def test_silence():
    network = random_network(3, steps=4)
    quiet = (replace(n, bias=0 * n.bias) if isinstance(n, Conv) else n for n in network.nodes)
    network = replace(network, nodes=tuple(quiet))
    inputs = 0 * random_inputs(network, 1)
    assert not reference.run(network, inputs).spikes.any()
    assert_engines_match_reference(network, inputs)


@pytest.mark.parametrize("frames", [1, 6])
@pytest.mark.parametrize("build", [random_network, random_transformer])
def test_each_step_is_the_answer_of_a_shorter_network(build, frames):
    network = build(7, Input(frames, 9, 8, 3), steps=6)
    inputs = random_inputs(network, 1)
    stepped = list(Engine(network).steps(inputs[0]))
    assert len(stepped) == 6
    for steps, products in enumerate(stepped, 1):
        source = replace(network.input, frames=min(frames, steps))
        shorter = replace(network, input=source, steps=steps)
        assert (products == reference.run(shorter, inputs[:, :steps]).products[0]).all()
