"""Neurons, traces, modulators and homeostasis, against values worked by hand."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from everspike.errors import ModelError
from everspike.plasticity import (
    LIF,
    Escape,
    HodgkinHuxley,
    Izhikevich,
    Layer,
    LowPass,
    Pairing,
    Rule,
    homeostasis,
    outer,
)
from everspike.plasticity.modulators import PopulationRate, Shuffled, gate, reversal, widen
from everspike.plasticity.stdp import stdp


def drive(neuron, current, steps, state=None):
    states = [state or neuron.rest((1,))]
    for _ in range(steps):
        states.append(neuron.step(states[-1], np.array([current], float)))
    return states[1:]


def times(states):
    return [step for step, state in enumerate(states) if state.spikes[0]]


def test_lif_below_threshold_is_a_geometric_sum():
    alpha = np.exp(-1 / 20)
    assert drive(LIF(), 0.04, 30)[-1].voltage == approx(0.04 * (1 - alpha**30) / (1 - alpha))


@pytest.mark.parametrize(("to_zero", "kept"), [(False, 1.5 * np.exp(-1 / 20) - 1), (True, 0)])
def test_a_spike_resets_the_voltage(to_zero, kept):
    assert drive(LIF(reset_to_zero=to_zero), 1.5, 2)[1].voltage == approx(kept + 1.5)


def test_a_refractory_neuron_neither_fires_nor_has_a_slope():
    neuron = LIF(refractory=2)
    assert times(drive(neuron, 5, 7)) == [0, 3, 6]
    first, second = drive(neuron, 1.01, 2)
    assert (neuron.slope(first), neuron.slope(second)) == (approx(0.3 * 0.99), 0)


def test_adaptation_sums_past_spikes_and_slows_firing():
    states = drive(LIF(beta=0.5, tau_adaptation=200), 0.3, 100)
    fired = np.array(times(states[:-1]))
    assert states[-1].adaptation == approx(np.exp(-(98 - fired) / 200).sum(), rel=1e-4)
    assert np.diff(fired)[-1] > 2 * np.diff(fired)[0]


def test_izhikevich_rests_at_its_fixed_point_and_takes_two_half_steps():
    neuron = Izhikevich()
    rest = neuron.rest((1,))._replace(voltage=np.array([-70.0]), recovery=np.array([-14.0]))
    last = drive(neuron, 0, 50, rest)[-1]
    assert (last.voltage, last.recovery) == (approx(-70), approx(-14))
    # -70 + 10 / 2 = -65, where the slope is 169 - 325 + 140 + 14 + 10 = 8.
    assert drive(neuron, 10, 1, rest)[0].voltage == approx(-61)
    regular, fast = (drive(Izhikevich(a=a, d=d), 10, 300) for a, d in ((0.02, 8), (0.1, 2)))
    assert regular[times(regular)[0]].voltage == -65
    assert len(times(fast)) > 2 * len(times(regular)) > 0


def test_hodgkin_huxley_gates_limits_and_rhythm():
    neuron = HodgkinHuxley()
    assert neuron.rest((1,)).gates[:, 0] == approx([0.0529, 0.5961, 0.3177], abs=1e-4)
    opening, _ = neuron.rates(np.array([-40.0, -55.0]))
    assert (opening[0, 0], opening[2, 1]) == approx((1, 0.1))
    # At 10 uA/cm^2 the squid axon fires at 68 Hz.
    assert np.diff(times(drive(neuron, 10, 35))) == approx([14.7, 14.7], abs=1)


def test_escape_fires_with_its_stated_chance():
    neuron = Escape(np.random.default_rng(0).random)
    state = neuron.step(neuron.rest((20_000,)), np.full(20_000, 17.0))
    assert state.chance[0] == approx(1 - np.exp(-0.06 * np.e))
    assert state.spikes.mean() == approx(state.chance[0], abs=0.01)


@pytest.mark.parametrize(
    ("neuron", "gain"), [(LIF(beta=0.1), 1), (Izhikevich(), 20), (HodgkinHuxley(50), 20)]
)
@pytest.mark.parametrize("recurrent", [False, True])
def test_networks_in_a_batch_learn_as_they_do_alone(neuron, gain, recurrent):
    generator = np.random.default_rng(0)
    weights = gain * generator.random((2, 5 + 3 * recurrent, 3))
    inputs, signals = generator.random((8, 2, 5)) < 0.5, generator.normal(size=(8, 2, 1))

    def learned(which):
        layer = Layer(neuron, weights[which], recurrent)
        rule = stdp(layer, bounds=None)
        for pre, signal in zip(inputs[:, which], signals[:, which], strict=True):
            layer.step(pre)
            rule.learn(signal)
        return layer.weights

    together = learned(slice(None))
    assert together[1] == approx(learned(1))
    assert (together[:, :5] != weights[:, :5]).any()
    assert not together[:, 5:].diagonal(0, 1, 2).any()


def test_a_recurrent_layer_hears_itself_a_step_later():
    layer = Layer(LIF(reset_to_zero=True), [[2, 0], [9, 2], [0, 9]], recurrent=True)
    assert [layer.step([x]).tolist() for x in (1, 0, 0)] == [[1, 0], [0, 1], [0, 0]]


def test_samples_that_share_weights_add_their_changes():
    layer = Layer(LIF(), np.zeros((2, 1)))
    layer.step([[1, 0], [1, 1]], drive=2)
    Rule(layer, lambda pre, post: outer(pre, post.spikes)).learn([[3], [4]])
    assert layer.weights.tolist() == [[7], [4]]


def paired(pairing, pre, post):
    steps = range(max(*pre, *post) + 1)
    spikes = ((np.array([t in pre], float), np.array([t in post], float)) for t in steps)
    return sum(pairing(x, SimpleNamespace(spikes=z)) for x, z in spikes).item()


@pytest.mark.parametrize(
    ("lag", "change"), [(7, 0.01 * np.exp(-7 / 20)), (-7, -0.02 * np.exp(-7 / 10)), (0, 0)]
)
def test_one_pair(lag, change):
    assert paired(Pairing(0.01, 0.02, 20, 10), [10], [10 + lag]) == approx(change)


def test_nearest_pairing_forgets_earlier_spikes():
    assert paired(Pairing(), [0, 5], [8]) == approx(np.exp(-8 / 20) + np.exp(-3 / 20))
    assert paired(Pairing(nearest=True), [0, 5], [8]) == approx(np.exp(-3 / 20))


def test_a_modulator_stretches_the_window():
    widen(pairing := Pairing(), strength=2)(np.log(1.5) / 2)
    assert paired(pairing, [0], [30]) == approx(1 / np.e)


def stdp_change(modulator, signal):
    layer = Layer(LIF(), [[0.0]])
    rule = stdp(layer, modulator, bounds=None)
    for step in range(6):
        layer.step([step == 1], drive=1.5 * (step == 3))
        rule.learn(signal)
    return layer.weights.item()


def test_gain_reversal_and_gating():
    # An input that arrives two steps before the spike left its neuron three before.
    plain = stdp_change(None, 1)
    assert plain == approx(0.01 * np.exp(-3 / 20))
    assert stdp_change(None, 2.5) == approx(2.5 * plain)
    assert stdp_change(reversal, -0.3) == -plain
    assert (stdp_change(gate(0.5), 0.6), stdp_change(gate(0.5), 0.5)) == (approx(plain), 0)


def test_an_intrinsic_signal_is_the_rate_whatever_the_reward():
    layer = Layer(LIF(reset_to_zero=True), [[2.0, 0.0]])
    one, other = PopulationRate(layer, 10), PopulationRate(layer, 10)
    for step in range(100):
        layer.step([1])
        assert (rate := one(step)) == other(-step)
    assert rate == approx(500, rel=1e-3)


def test_shuffling_keeps_a_networks_values_and_loses_their_times():
    generator = np.random.default_rng(0)
    signals = generator.normal(size=(500, 2)) + np.array([0, 100])
    given = np.array(list(map(Shuffled(generator.random, 100), signals)))
    assert all(np.isin(given[:, n], signals[:, n]).all() for n in range(2))
    assert abs(np.corrcoef(given[:, 0], signals[:, 0])[0, 1]) < 0.15


def test_homeostasis():
    layer = Layer(LIF(), [[1.0, 2.0, 0.0], [3.0, 2.0, 0.0]])
    homeostasis.normalise(layer, 2)
    assert layer.weights.tolist() == [[0.5, 1, 0], [1.5, 1, 0]]
    homeostasis.scale_synapses(layer, np.array([10, 900, 0]), target=20)
    assert layer.weights == approx(np.array([[0.525, 0.5, 0], [1.575, 0.5, 0]]))
    homeostasis.adapt_thresholds(layer, np.array([90, 110, 0]), target=100)
    assert layer.neuron.threshold == approx([0.9, 1.1, 0.5])


def test_mistakes_are_named_and_change_nothing():
    layer = Layer(LIF(), np.ones((2, 2)))
    rule = stdp(layer)
    with pytest.raises(ModelError, match="step first"):
        rule.learn()
    with pytest.raises(ModelError, match="has 2 inputs"):
        layer.step([1, 1, 1])
    layer.step([1, 1])
    with pytest.raises(ModelError, match="not finite"):
        rule.learn(np.nan)
    with pytest.raises(ModelError, match="one a neuron"):
        rule.learn(np.ones(3))
    assert (layer.weights == 1).all()
    with pytest.raises(ModelError, match="inputs \\+ neurons"):
        Layer(LIF(), np.ones((2, 3)), recurrent=True)
    with pytest.raises(ModelError, match="outside the rule's bounds"):
        stdp(Layer(LIF(), [[-1.0]]))
    with pytest.raises(ModelError, match="positive"):
        LowPass(0)


def test_the_docs_examples_learn_as_written():
    page = (Path(__file__).parents[2] / "docs/research.md").read_text("utf-8")
    page = re.search("### From reward(.*?)###", page, re.DOTALL)[1]
    new_rule, agent = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len([line for line in new_rule.splitlines() if line]) <= 22
    exec(new_rule, names := {})
    first, second = names["layer"].weights.mean(0)
    assert first > 0.1 and second < 0.025
    exec(agent, names)
    assert np.mean([episode.steps for episode in names["episodes"][-3:]]) > 100
