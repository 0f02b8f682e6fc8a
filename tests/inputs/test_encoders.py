import numpy as np
import pytest

from everspike.inputs import Encoder

LEVELS = np.arange(256, dtype=np.uint8).reshape(1, 16, 16, 1)


def by_level(code, steps, seed=0):
    return Encoder(code, steps, seed).encode(LEVELS).reshape(steps, 256)


def test_rate_is_silent_at_zero_certain_at_full_and_proportional_between():
    spikes = np.concatenate([by_level("rate", 64, seed) for seed in range(40)])
    assert not spikes[:, 0].any()
    assert spikes[:, 255].all()
    np.testing.assert_allclose(spikes.mean(0), np.arange(256) / 255, atol=0.04)


def test_rate_noise_depends_on_the_seed_and_the_sample_alone():
    first = by_level("rate", 4, seed=1)
    by_level("rate", 4, seed=2)
    assert np.array_equal(by_level("rate", 4, seed=1), first)
    assert not np.array_equal(by_level("rate", 4, seed=2), first)


def test_latency_fires_once_and_never_later_for_a_larger_value():
    spikes = by_level("latency", 4)
    assert spikes.sum(0).tolist() == [0] + [1] * 255
    times = spikes[:, 1:].argmax(0)
    assert (np.diff(times) <= 0).all()
    assert times[[0, 84, 169, 254]].tolist() == [3, 2, 1, 0]


def test_one_phase_cycle_sums_to_the_value_top_bit_first():
    spikes = by_level("phase", 16)
    assert spikes[:8].sum(0).tolist() == list(range(256))
    assert spikes[:8, 0b10100001].tolist() == [128, 0, 32, 0, 0, 0, 0, 1]
    assert np.array_equal(spikes[8:], spikes[:8])


@pytest.mark.parametrize("code", ["direct", "rate", "latency", "phase"])
def test_each_code_reaches_its_peak(code):
    assert Encoder(code, 8).encode(LEVELS).max() == Encoder(code).peak
