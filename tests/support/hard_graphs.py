"""Networks at the edges of the engine's arithmetic, and graphs wired in every way."""

import numpy as np
from graphs import Grower

from everspike.graph import (
    INPUT,
    Add,
    Builder,
    Conv,
    Fire,
    Input,
    MaxPool,
    Round,
    SpikeProduct,
    SumPool,
)


def _probe(source, steps, weight, scale, bias, threshold, leak=0.0, burst=1, groups=1):
    """One layer whose kernel covers its whole input."""
    graph = Builder(source, steps)
    scale, bias, threshold = (np.float32(each) for each in (scale, bias, threshold))
    current = graph.add(Conv(INPUT, weight, scale, bias, groups=groups))
    return graph.finish(graph.counts(graph.add(Fire(current, threshold, leak, burst))))


def levels_case(burst, unit=False):
    """Membranes at each multiple of a threshold, one float either side, and halfway to the next."""
    rng = np.random.default_rng(burst)
    levels = np.float32([-1e6, *range(-1, burst + 2), 4e4, 1e6])[:, None]
    threshold = np.exp(rng.uniform(-9, 9, (len(levels), 4))).astype(np.float32)
    threshold[:, 0] = 1e-42
    if unit:
        threshold[:] = 1
    exact = levels * threshold
    bias = [np.nextafter(exact, -np.inf), exact, np.nextafter(exact, np.inf), exact + threshold / 2]
    bias, threshold = np.ravel(bias), np.tile(threshold.ravel(), 4)
    weight = np.zeros((1, 1, 1, len(bias)), np.int8)
    network = _probe(Input(1, 1, 1, 1), 1, weight, 0 * bias, bias, threshold, burst=burst)
    return network, np.zeros((1, 1, 1, 1, 1), np.uint8)


def halves_case():
    """Currents at every half, where rounding goes to even, and far outside a byte."""
    bias = np.float32([-1e19, -4e4, *np.arange(-130, 130, 0.5), 4e4, 1e19])
    graph, ones = Builder(Input(1, 1, 1, 1)), np.ones_like(bias)
    current = graph.add(Conv(INPUT, np.zeros((1, 1, 1, len(bias)), np.int8), ones, bias))
    readout = graph.counts(graph.add(Round(current, ones)), graph.add(Fire(current, ones, 0.0, 9)))
    return graph.finish(readout), np.zeros((1, 1, 1, 1, 1), np.uint8)


def saturated_case(weights, peak, depthwise=False):
    """Every input at its peak, and each channel's weights all equal to one of `weights`.

    The bias cancels the exact sum. Every third channel gets one more, and only those may fire.
    """
    channels, members = 300, 1 if depthwise else 50
    source, values = (
        Input(4, 3, 3, channels if depthwise else 50, peak),
        np.resize(weights, channels),
    )
    weight = np.broadcast_to(values, (3, 3, members, channels)).astype(np.int8)
    bias = (np.arange(channels) % 3 == 0) - values * 9 * members * peak
    ones = np.ones(channels)
    network = _probe(source, 4, weight, ones, bias, ones / 2, groups=source.channels // members)
    return network, np.full((1, *source.shape), peak, np.uint8)


def rounding_case():
    """Thresholds at the second step's membrane, or in odd channels one float below it.

    Only odd channels may fire. A fused multiply-add would change that.
    """
    rng = np.random.default_rng(0)
    weight = rng.integers(1, 128, 256, np.int8)
    scale, bias = rng.uniform([[0.001], [0]], [[0.002], [9]], (2, 256)).astype(np.float32)
    current = weight.astype(np.float32) * 201 * scale + bias
    threshold = np.float32(0.9) * current + current
    threshold[1::2] = np.nextafter(threshold[1::2], 0)
    network = _probe(Input(1, 1, 1, 1), 2, weight.reshape(1, 1, 1, -1), scale, bias, threshold, 0.9)
    return network, np.full((1, 1, 1, 1, 1), 201, np.uint8)


class _Tangler(Grower):
    """Each method adds one kind of node to any earlier ones that suit it, or returns None."""

    def some(self, suits, count=1):
        """Earlier signals of one shape, most often recent ones."""
        found = [n for n, signal in self.signals.items() if suits(signal)]
        if not found:
            return []
        first = found[-min(int(self.rng.geometric(0.5)), len(found))]
        alike = [n for n in found if self.shape(n) == self.shape(first)]
        return self.rng.permutation([first, *self.rng.choice(alike, count - 1)]).tolist()

    def convolve(self):
        (source,) = self.some(lambda signal: signal.is_bytes)
        given = self.shape(source)[2]
        groups = self.pick(1, 1, given, given, 2 - given % 2)
        channels = self.pick(given, given, given, groups * self.pick(2, 9) if groups < 9 else given)
        fill = self.rng.integers(0, self.signals[source].high + 1, given * self.pick(0, 1))
        options = {"stride": self.pick(1, 1, 1, 1, 2, 3), "fill": tuple(fill.tolist())}
        self.conv(source, channels, self.pick(1, 3, 3, 5, 7), 3, groups, **options)

    def rescale(self):
        self.scale(*self.some(lambda signal: signal.is_bytes))

    def finish_currents(self):
        for source in self.some(lambda signal: not signal.is_integer):
            if self.rng.random() < 0.3:
                self.round(source)
            else:
                self.fire(source, self.pick(1, 1, 3, 9, 255), 0.5, self.pick(True, False))

    def add_currents(self):
        if sources := self.some(lambda signal: not signal.is_integer, self.pick(2, 2, 3)):
            self.add(Add(tuple(sources)))

    def add_bytes(self):
        sources = self.some(lambda signal: signal.is_bytes and signal.low == 0, self.pick(2, 3))
        self.add(Add(tuple(sources)))

    def pool(self):
        (source,) = self.some(lambda signal: signal.is_bytes or not signal.is_integer)
        signal = self.signals[source]
        summable = signal.is_integer and signal.low == 0 and signal.high <= 255 // 9
        self.add((SumPool if summable else MaxPool)(source, (3, 3), (1, self.pick(1, 2)), 1))

    def attend(self):
        def suits(signal):
            return signal.kind == "spikes" and signal.high < 10

        if sources := self.some(suits, 3):
            self.add(SpikeProduct(*sources, 2 - self.shape(sources[0])[2] % 2, 0.01))


def random_tangle(seed):
    """Any node on any earlier ones, with signals that are read often or never."""
    rng = np.random.default_rng(seed)
    steps, (height, width) = int(rng.choice([1, 1, 2, 4, 5, 9])), rng.integers(1, 16, 2).tolist()
    frames, channels, peak = (int(rng.choice(each)) for each in ([1, steps], [2, 5, 34], [3, 255]))
    graph = _Tangler(rng, Input(frames, height, width, channels, peak), steps)
    common = [graph.convolve, graph.finish_currents] * 3 + [graph.add_currents] * 2
    for _ in range(20):
        graph.pick(*common, graph.rescale, graph.add_bytes, graph.pool, graph.attend)()
    graph.convolve()
    graph.fire(len(graph.nodes) - 1)
    integers = [n for n, signal in graph.signals.items() if signal.is_integer]
    most = steps * sum(graph.signals[n].size * graph.signals[n].largest for n in integers[-5:])
    return graph.read_out(integers[-5:], graph.pick(None, 3, 70) if most < 2**24 else None)
