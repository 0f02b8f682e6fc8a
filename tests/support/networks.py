"""Seeded random networks and inputs for tests."""

from dataclasses import replace
from math import prod

import numpy as np

from everspike.engine import reference
from everspike.network.graph import Input, Network, Readout, Shape, SpikingConv

CHANNELS = (1, 3, 8, 17, 32, 33, 64, 70, 128, 150, 260)


def random_inputs(network: Network, count: int, seed: int = 0) -> np.ndarray:
    """Samples that range from nearly empty to nearly full."""
    rng = np.random.default_rng(seed)
    shape = (count, *network.input.shape)
    values = rng.integers(1, network.input.peak, shape, np.uint8, endpoint=True)
    return values * (rng.random(shape) < rng.uniform(0.05, 1, (count, 1, 1, 1, 1)))


def _random_pool(rng: np.random.Generator, source: Shape, peak: int) -> tuple[int, int]:
    height, width = (int(rng.choice([1, 1, 2, 3])) if side > 3 else 1 for side in source[:2])
    return (height, width) if height * width * peak <= 255 else (1, 1)


def _random_layer(
    rng: np.random.Generator, source: np.ndarray, peak: int, burst: int
) -> SpikingConv:
    """A layer scaled to the activity `source`, so that it is neither silent nor saturated."""
    pool = _random_pool(rng, source.shape[1:], peak)
    sides = (source.shape[1] // pool[0], source.shape[2] // pool[1])
    kernel = [int(rng.integers(1, min(side, 4), endpoint=True)) for side in sides]
    channels = int(rng.choice(CHANNELS))
    weight = rng.integers(-128, 128, (*kernel, source.shape[3], channels), np.int8)
    power = max(np.square(source, dtype=float).mean(), 0.01)
    spread = 74 * np.sqrt(power * prod(weight.shape[:3]) * prod(pool))
    return SpikingConv(
        weight,
        scale=(rng.uniform(-1.5, 1.5, channels) * np.sqrt(burst) / spread).astype(np.float32),
        bias=rng.normal(0.3, 0.3, channels).astype(np.float32),
        threshold=rng.uniform(0.5, 1.2, channels).astype(np.float32),
        leak=float(rng.choice([0, 0.3, 0.5, 0.9, 1])),
        burst=burst,
        pool=pool,
        stride=int(rng.choice([1, 1, 1, 2, 3])),
        padding=int(rng.integers(min(kernel))),
    )


def with_readout(
    source: Input,
    steps: int,
    layers: list[SpikingConv],
    features: int = 5,
    pool: tuple[int, int] = (1, 1),
    seed: int = 0,
) -> Network:
    """The network made of `layers` and a random readout that fits them."""
    rng = np.random.default_rng(seed)
    shape = source.shape[1:]
    for layer in layers:
        shape = layer.output_shape(shape)
    inputs = (shape[0] // pool[0]) * (shape[1] // pool[1]) * shape[2]
    readout = Readout(
        rng.integers(-128, 128, (inputs, features), np.int8),
        scale=rng.uniform(0.001, 0.002, features).astype(np.float32),
        bias=rng.normal(0, 0.1, features).astype(np.float32),
        pool=pool,
    )
    return Network(source, steps, tuple(layers), readout)


def random_network(
    seed: int,
    source: Input | None = None,
    steps: int | None = None,
    depth: int | None = None,
    burst: int | None = None,
    features: int | None = None,
) -> Network:
    """A small network with odd shapes whose layers fire. What is not given is drawn."""
    rng = np.random.default_rng(seed)
    if steps is None:
        steps = source.frames if source and source.frames > 1 else int(rng.integers(1, 8))
    if source is None:
        height, width = map(int, rng.integers(5, 20, 2))
        frames, channels, peak = (
            int(rng.choice(options)) for options in ([1, steps], [1, 2, 3, 9], [1, 7, 255])
        )
        source = Input(frames, height, width, channels, peak)

    activity = rng.integers(0, source.peak, source.shape, np.uint8, endpoint=True)
    sample, peak = activity, source.peak
    layers: list[SpikingConv] = []
    for _ in range(depth or int(rng.integers(1, 5))):
        layer = _random_layer(rng, activity, peak, burst or int(rng.choice([1, 1, 4, 15])))
        layers.append(layer)
        activity = reference.trace(with_readout(source, steps, layers), sample)[-1]
        peak = layer.burst
    features = features or int(rng.choice([1, 10, 64, 100, 300]))
    pool = _random_pool(rng, activity.shape[1:], 1)
    return with_readout(source, steps, layers, features, pool, seed)


def _pick(rng: np.random.Generator, options: list) -> int:
    return int(rng.choice(options))


def _with_shortcut(rng: np.random.Generator, layer: SpikingConv, shape: Shape, earlier: list):
    """Add one from an earlier layer's spikes that fit, as they are or through a convolution."""
    fitting = [
        (index, stride)
        for index, spikes in enumerate(earlier)
        for stride in (1, 2)
        if spikes[:, ::stride, ::stride].shape[1:3] == shape[:2]
    ]
    index, stride = fitting[rng.integers(len(fitting))]
    scale = rng.uniform(-1, 1, shape[2]).astype(np.float32)
    if stride == 1 and earlier[index].shape[1:] == shape and rng.random() < 0.7:
        return replace(layer, shortcut=index, shortcut_scale=scale)
    weight = rng.integers(-128, 128, (earlier[index].shape[3], shape[2]), np.int8)
    scale /= 74 * len(weight) ** 0.5
    return replace(
        layer, shortcut=index, shortcut_scale=scale, shortcut_weight=weight, shortcut_stride=stride
    )


def random_graph(seed: int) -> Network:
    """Layers that sum earlier ones, take shortcuts, max-pool and fill their padding."""
    rng = np.random.default_rng(seed)
    steps, (height, width) = _pick(rng, [1, 1, 2, 4, 6]), rng.integers(5, 14, 2).tolist()
    source = Input(_pick(rng, [1, steps]), height, width, 3, _pick(rng, [1, 255]))
    sample = rng.integers(0, source.peak, source.shape, np.uint8, endpoint=True)
    channels = _pick(rng, [3, 17, 64, 70])
    layers: list[SpikingConv] = []
    spikes: list[np.ndarray] = []

    def some_sources() -> tuple[int, ...]:
        shape = spikes[-_pick(rng, [1, 1, 2]) % len(spikes)].shape
        alike = [index for index, each in enumerate(spikes) if each.shape == shape]
        return tuple(rng.permutation(alike)[:3].tolist())

    def finished() -> Network:
        ones = np.ones(7, np.float32)
        weight = rng.integers(-128, 128, (prod(shape), 7), np.int8)
        return Network(source, steps, tuple(layers), Readout(weight, ones, ones, sources=sources))

    for index in range(int(rng.integers(4, 8))):
        sources = some_sources() if index else ()
        received = np.sum([spikes[n] for n in sources], axis=0) if index else sample
        burst, side = _pick(rng, [1, 1, 4, 9, 40]), _pick(rng, [1, 3, 3])
        channels = channels if rng.random() < 0.8 else _pick(rng, [8, 33, 130])
        weight = rng.integers(-128, 128, (side, side, received.shape[3], channels), np.int8)
        spread = 74 * side * np.sqrt(np.square(received, dtype=float).sum(3).mean() + 0.1)
        fill = rng.integers(0, 1 if index else source.peak, received.shape[3], endpoint=True)
        layer = SpikingConv(
            weight,
            scale=(rng.uniform(-1, 1, channels) * burst / spread).astype(np.float32),
            bias=rng.normal(0.3, 0.3, channels).astype(np.float32),
            threshold=rng.uniform(0.5, 1.2, channels).astype(np.float32),
            burst=burst,
            stride=_pick(rng, [1, 1, 1, 1, 2]),
            padding=side // 2,
            sources=sources,
            fill=tuple(fill.tolist()) if rng.random() < 0.3 else (),
            max_pool=bool(rng.random() < (0.1 if index else 0.5)),
        )
        shape = layer.output_shape(received.shape[1:])
        if index and not layer.max_pool and rng.random() < 0.6:
            layer = _with_shortcut(rng, layer, shape, spikes)
        layers.append(layer)
        sources = ()
        spikes = reference.trace(finished(), sample)
    sources = some_sources()
    shape = spikes[sources[0]].shape[1:]
    return finished()


def levels_case(burst: int) -> tuple[Network, np.ndarray]:
    """Membranes at each multiple of a threshold, one float either side, and halfway to the next."""
    rng = np.random.default_rng(burst)
    levels = np.arange(-1, burst + 2, dtype=np.float32)[:, None]
    threshold = np.exp(rng.uniform(-9, 9, (len(levels), 4))).astype(np.float32)
    threshold[:, 0] = 1e-42
    exact = levels * threshold
    bias = [np.nextafter(exact, -np.inf), exact, np.nextafter(exact, np.inf), exact + threshold / 2]
    bias, threshold = np.ravel(bias), np.tile(threshold.ravel(), 4)
    layer = SpikingConv(np.zeros((1, 1, 1, len(bias)), np.int8), bias, bias, threshold, burst=burst)
    return with_readout(Input(1, 1, 1, 1), 1, [layer]), np.zeros((1, 1, 1, 1, 1), np.uint8)


def _probe_network(
    source: Input, steps: int, weight: np.ndarray, leak: float = 0, **neurons: np.ndarray
) -> Network:
    """One layer whose kernel covers its whole input."""
    arrays = {name: values.astype(np.float32) for name, values in neurons.items()}
    return with_readout(source, steps, [SpikingConv(weight, leak=leak, **arrays)])


def saturated_case(weights: tuple[int, ...], peak: int) -> tuple[Network, np.ndarray]:
    """Every input at its peak, and each channel's weights all equal to one of `weights`.

    The bias cancels the exact sum. Every third channel gets one more, and only those may fire.
    """
    source, channels = Input(4, 3, 3, 50, peak), 300
    values = np.resize(weights, channels)
    network = _probe_network(
        source,
        4,
        np.broadcast_to(values, (3, 3, 50, channels)).astype(np.int8),
        scale=np.ones(channels),
        bias=(np.arange(channels) % 3 == 0) - values * 450 * peak,
        threshold=np.full(channels, 0.5),
    )
    return network, np.full((1, *source.shape), peak, np.uint8)


def rounding_case() -> tuple[Network, np.ndarray]:
    """Thresholds at the second step's membrane, or in odd channels one float below it.

    Only odd channels may fire. A fused multiply-add would change that.
    """
    rng = np.random.default_rng(0)
    weight = rng.integers(1, 128, 256, np.int8)
    scale, bias = rng.uniform([[0.001], [0]], [[0.002], [9]], (2, 256)).astype(np.float32)
    current = weight.astype(np.float32) * 201 * scale + bias
    threshold = np.float32(0.9) * current + current
    threshold[1::2] = np.nextafter(threshold[1::2], 0)
    network = _probe_network(
        Input(1, 1, 1, 1),
        2,
        weight.reshape(1, 1, 1, -1),
        leak=0.9,
        scale=scale,
        bias=bias,
        threshold=threshold,
    )
    return network, np.full((1, 1, 1, 1, 1), 201, np.uint8)
