"""Seeded random networks and inputs for tests."""

from math import prod

import numpy as np

from everspike.graph import (
    INPUT,
    Add,
    Builder,
    Conv,
    Fire,
    Input,
    MaxPool,
    Network,
    Readout,
    Round,
    Scale,
    SpikeProduct,
    SumPool,
)

CHANNELS = (1, 3, 8, 17, 32, 33, 64, 70, 128, 150, 260)


def random_inputs(network, count, seed=0):
    """Samples that range from nearly empty to nearly full."""
    rng = np.random.default_rng(seed)
    shape = (count, *network.input.shape)
    values = rng.integers(1, network.input.peak, shape, np.uint8, endpoint=True)
    return values * (rng.random(shape) < rng.uniform(0.05, 1, (count, 1, 1, 1, 1)))


class Grower(Builder):
    """Adds random nodes, each scaled to one sample's activity: neither silent nor saturated."""

    def __init__(self, seed, source, steps):
        super().__init__(source, steps)
        self.rng = np.random.default_rng(seed)
        sample = self.rng.integers(0, source.peak, source.shape, np.int32, endpoint=True)
        self.values = {INPUT: sample}

    def add(self, node):
        index = super().add(node)
        self.values[index] = node.run([self.values[n] for n in node.reads], self.steps)
        return index

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def floats(self, low, high, source):
        return self.rng.uniform(low, high, self.shape(source)[2]).astype(np.float32)

    def power(self, source):
        return max(np.square(self.values[source], dtype=float).mean(), 0.01)

    def conv(self, source, channels, kernel=1, size=1.0, groups=1, **options):
        """Its currents have a spread of about `size`."""
        kernel = (kernel, kernel) if isinstance(kernel, int) else kernel
        shape = (*kernel, self.shape(source)[2] // groups, channels)
        weight = self.rng.integers(-128, 128, shape, np.int8)
        spread = 74 * np.sqrt(self.power(source) * prod(shape[:3]))
        scale = (self.rng.uniform(-1.5, 1.5, channels) * size / spread).astype(np.float32)
        bias = self.rng.normal(0.3, 0.3, channels).astype(np.float32)
        options.setdefault("padding", min(kernel) // 2)
        return self.add(Conv(source, weight, scale, bias, groups=groups, **options))

    def fire(self, source, burst=1, leak=0.5, unit=False):
        threshold = self.floats(1, 1, source) if unit else self.floats(0.5, 1.2, source)
        return self.add(Fire(source, threshold, leak, burst))

    def round(self, source):
        return self.add(
            Round(source, self.floats(20, 70, source) / float(self.power(source) ** 0.5))
        )

    def scale(self, source):
        return self.add(
            Scale(source, self.floats(-1, 1, source) / float(self.power(source) ** 0.5))
        )

    def window(self, source, peak):
        sides = self.shape(source)[:2]
        window = tuple(self.pick(1, 1, 2, 3) if side > 3 else 1 for side in sides)
        return window if prod(window) * peak <= 255 else (1, 1)

    def read_out(self, sources, features=None, pools=None):
        """Finish with a readout, which has weights if `features` is given."""
        pools = pools or [self.window(source, 1) for source in sources]
        shapes = zip(map(self.shape, sources), pools, strict=True)
        inputs = sum((h // pool[0]) * (w // pool[1]) * c for (h, w, c), pool in shapes)
        weight = features and self.rng.integers(-128, 128, (inputs, features), np.int8)
        scale = self.rng.uniform(0.001, 0.002, features or inputs).astype(np.float32)
        bias = self.rng.normal(0, 0.1, len(scale)).astype(np.float32)
        return self.finish(Readout(tuple(sources), tuple(pools), scale, bias, weight))


def random_network(seed, source=None, steps=None, depth=None, burst=None, features=None) -> Network:
    """A small chain with odd shapes whose layers fire. What is not given is drawn."""
    rng = np.random.default_rng(seed)
    if steps is None:
        steps = source.frames if source and source.frames > 1 else int(rng.integers(1, 8))
    if source is None:
        height, width = map(int, rng.integers(5, 20, 2))
        frames, channels, peak = (
            int(rng.choice(options)) for options in ([1, steps], [1, 2, 3, 9], [1, 7, 255])
        )
        source = Input(frames, height, width, channels, peak)
    graph, last = Grower(rng, source, steps), INPUT
    for _ in range(depth or int(rng.integers(1, 5))):
        last = graph.gather([last], graph.window(last, graph.signals[last].high))
        kernel = [int(rng.integers(1, min(side, 4) + 1)) for side in graph.shape(last)[:2]]
        levels = burst or graph.pick(1, 1, 4, 15)
        options = {"stride": graph.pick(1, 1, 1, 2, 3), "padding": int(rng.integers(min(kernel)))}
        current = graph.conv(last, graph.pick(*CHANNELS), kernel, levels**0.5, **options)
        last = graph.fire(current, levels, graph.pick(0.0, 0.3, 0.5, 0.9, 1.0))
    return graph.read_out([last], features or graph.pick(1, 10, 64, 100, 300))


def random_resnet(seed) -> Network:
    """Layers that sum earlier ones, take shortcuts, max-pool and fill their padding."""
    rng = np.random.default_rng(seed)
    steps, (height, width) = int(rng.choice([1, 1, 2, 4, 6])), rng.integers(5, 14, 2).tolist()
    source = Input(int(rng.choice([1, steps])), height, width, 3, int(rng.choice([1, 255])))
    graph, layers = Grower(rng, source, steps), []
    channels = graph.pick(3, 17, 64, 70)

    def some_spikes():
        shape = graph.shape(layers[-graph.pick(1, 1, 2) % len(layers)])
        alike = [n for n in layers if graph.shape(n) == shape]
        return graph.gather(rng.permutation(alike)[:3].tolist())

    def shortcut(shape):
        fits = [
            (n, stride)
            for n in layers
            for stride in (1, 2)
            if graph.values[n][0, ::stride, ::stride].shape[:2] == shape[:2]
        ]
        earlier, stride = graph.pick(*fits)
        if graph.shape(earlier) == shape and rng.random() < 0.7:
            return graph.scale(earlier)
        return graph.conv(earlier, shape[2], stride=stride)

    for index in range(int(rng.integers(4, 8))):
        given = some_spikes() if index else INPUT
        burst = graph.pick(1, 1, 4, 9, 40)
        channels = channels if rng.random() < 0.8 else graph.pick(8, 33, 130)
        fill = rng.integers(0, 1 if index else source.peak, graph.shape(given)[2], endpoint=True)
        options = {"stride": graph.pick(1, 1, 1, 1, 2), "fill": tuple(fill.tolist()) * (index < 2)}
        current = graph.conv(given, channels, graph.pick(1, 3, 3), burst, **options)
        if rng.random() < (0.1 if index else 0.5):
            current = graph.add(MaxPool(current, (3, 3), (2, 2), 1))
        elif index and rng.random() < 0.6:
            current = graph.add(Add((current, shortcut(graph.shape(current)))))
        layers.append(graph.fire(current, burst))
    return graph.read_out([some_spikes()], 7, [(1, 1)])


def random_mobilenet(seed, source=None, steps=1) -> Network:
    """Inverted bottlenecks with depthwise kernels and residuals, read out from two stages."""
    rng = np.random.default_rng(seed)
    source = source or Input(1, *rng.integers(9, 30, 2).tolist(), 3)
    graph, unit = Grower(rng, source, steps), rng.random() < 0.7

    def relu(given, channels, kernel=1, **options):
        burst = graph.pick(127, 255)
        return graph.fire(
            graph.conv(given, channels, kernel, burst / 3, **options), burst, 0.0, unit
        )

    def width(index):
        return graph.shape(index)[2]

    fill = tuple(rng.integers(0, source.peak, source.channels).tolist())
    early = relu(INPUT, graph.pick(8, 32), 3, stride=2, fill=fill)
    stream = graph.conv(early, graph.pick(16, 24, 96))
    for _ in range(3):
        given = hidden = graph.round(stream)
        if rng.random() < 0.6:
            kernel = graph.pick(3, 5)
            hidden = graph.round(graph.conv(given, width(given), kernel, groups=width(given)))
        hidden, stride = relu(hidden, graph.pick(48, 70, 192)), graph.pick(1, 1, 2)
        hidden = relu(hidden, width(hidden), graph.pick(3, 5), groups=width(hidden), stride=stride)
        projected = graph.conv(hidden, width(given))
        if stride == 1:
            projected = graph.add(Add((projected, graph.pick(stream, graph.scale(given)))))
        stream = projected
    return graph.finish(graph.counts(early, relu(graph.round(stream), 80)))


def random_transformer(seed, source=None, steps=4) -> Network:
    """A small Spikingformer."""
    rng = np.random.default_rng(seed)
    graph = Grower(rng, source or Input(1, *rng.integers(6, 13, 2).tolist(), 3), steps)
    heads = graph.pick(1, 2, 4)
    width = heads * graph.pick(5, 16, 32)
    spikes = graph.fire(graph.conv(INPUT, 8, 3))
    pooled = graph.add(graph.pick(SumPool, MaxPool)(spikes, (3, 3), (2, 2), 1))
    stream = graph.conv(pooled, width, 3)
    for _ in range(2):
        spikes = graph.fire(stream)
        query, key, value = (graph.fire(graph.conv(spikes, width)) for _ in range(3))
        scale = 40 / prod(graph.shape(query)) * heads
        attended = graph.fire(graph.add(SpikeProduct(query, key, value, heads, scale)))
        stream = graph.add(Add((stream, graph.conv(attended, width))))
        hidden = graph.fire(graph.conv(graph.fire(stream), 2 * width))
        stream = graph.add(Add((stream, graph.conv(hidden, width))))
    last = graph.round(stream)
    return graph.read_out([last], graph.pick(None, 20), [graph.shape(last)[:2]])
