"""The reward-driven rules, against their equations."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from pytest import approx

from everspike.errors import ModelError
from everspike.plasticity import LIF, Delayed, Escape, Filtered, Layer, Pairing, Rule
from everspike.plasticity.actor_critic import CRITICS, ActorCritic
from everspike.plasticity.control import CYCLE, ActionCells, PlaceCells
from everspike.plasticity.first_spike import FirstSpike
from everspike.plasticity.modulators import Dopamine, Success, TDError
from everspike.plasticity.policy_gradient import PolicyGradient
from everspike.plasticity.rmax import excess, rmax
from everspike.plasticity.stdp import mstdp, mstdpet, rstdp
from everspike.plasticity.synapses import EventSynapses

PAIR = np.exp(-5 / 20)
NO, YES = np.array(False), np.array(True)


def one_pair(make, rewards, steps=30):
    """The input leaves at step 0 and arrives at 1; the neuron fires at 5."""
    layer = Layer(LIF(), np.zeros((1, 1)))
    rule = make(layer)
    for step in range(steps):
        layer.step([step == 1], drive=1.5 * (step == 5))
        rule.learn(rewards.get(step, 0.0))
    return layer.weights.item()


def test_mstdp_pairs_a_reward_with_the_step_before():
    def make(layer):
        return mstdp(layer, 0.1)

    assert one_pair(make, {6: 2}) == approx(0.2 * PAIR) == -one_pair(make, {6: -2})
    assert one_pair(make, {5: 1, 7: 1}) == 0


@pytest.mark.parametrize("reward", [1, -1])
def test_mstdpet_remembers_a_pair(reward):
    change = one_pair(lambda layer: mstdpet(layer, 0.5), {16: reward})
    assert change == approx(0.5 * reward * PAIR / 25 * np.exp(-10 / 25))


def test_a_late_pulse_of_dopamine_converts_what_is_left_of_the_trace():
    def make(layer):
        return rstdp(layer, Dopamine(tonic=0), rate=1e-3)

    each = 1e-3 * 0.1 * PAIR * 0.5 * 1000 * 200 / 1200
    # The first reward does not use the trace up.
    expected = each * (np.exp(-0.5) + np.exp(-1))
    assert one_pair(make, {506: 1, 1006: 1}, 2500) == approx(expected, rel=0.005)
    assert one_pair(make, {}) == 0


@pytest.mark.parametrize(("nearest", "tau"), [(False, 25), (True, 25), (False, 0)])
def test_event_driven_synapses_equal_the_plain_rule(nearest, tau):
    generator, size = np.random.default_rng(0), 12
    others = np.array([np.delete(np.arange(size), own) for own in range(size)])
    targets = generator.permuted(np.stack([others] * 2), axis=-1)[..., :7]
    weights, dense = generator.normal(0, 0.2, targets.shape), np.zeros((2, size, size))
    np.put_along_axis(dense, targets, weights, -1)
    exists = dense != 0
    synapses = EventSynapses(targets, weights, Pairing(1, 1.5, nearest=nearest), tau)
    layer = Layer(neuron := LIF(), dense, recurrent=True)
    pairs = Delayed(Pairing(1, 1.5, nearest=nearest))
    rule = Rule(layer, Filtered(pairs, tau) if tau else pairs)
    state = neuron.rest((2, size))
    for drive in 0.3 * generator.random((120, 2, size)):
        reward = (0.002 if tau else 0.02) * generator.normal(1, 1, (2, 1))
        state = neuron.step(state, synapses.step(state.spikes, reward[:, 0]) + drive)
        assert (layer.step([], drive) == state.spikes).all()
        rule.learn(reward)
        layer.weights *= exists
    assert synapses.weights == approx(np.take_along_axis(layer.weights, targets, -1), abs=1e-5)
    assert abs(synapses.weights - weights).max() > 0.05


def test_event_driven_synapses_keep_each_sources_bounds():
    bounds = np.array([0, -1]), np.array([2, -1])
    synapses = EventSynapses([[1], [0]], [[1.0], [-1.0]], Pairing(), 25, bounds)
    for spikes in [[1, 0], [0, 1], *[[0, 0]] * 110]:
        synapses.step(np.array(spikes), 10.0)
    assert synapses.weights.tolist() == [[2], [-1]]
    assert synapses.step(np.array([1, 1]), 0.0).tolist() == [-1, 2]
    with pytest.raises(ModelError, match="from 0 to 1"):
        EventSynapses([[2], [0]], [[1.0], [1.0]], Pairing(), 25)


def test_the_rmax_increment_has_no_mean_and_its_bias_is_hebbian():
    chance = np.linspace(0.01, 0.99, 9)
    assert chance * excess(1, chance) + (1 - chance) * excess(0, chance) == approx(0)
    assert excess(1, 0.2, bias=5) == approx(0.9)
    assert excess(np.array([0, 1]), 0.2, bias=1e9) == approx([0, 1], abs=1e-6)


def test_rmax_follows_the_gradient_of_the_spikes_likelihood():
    generator = np.random.default_rng(0)
    inputs, spikes = generator.random((40, 3)) < 0.3, generator.random(40) < 0.1

    def replay(weights):
        forced = iter(np.where(spikes, -1, 1))
        neuron = Escape(lambda _: next(forced), threshold=5, softness=2, rate=1e-3)
        layer = Layer(neuron, weights[:, None])
        rule, likelihood = rmax(layer, 1.0, tau=1e9), 0
        for step, (pre, spike) in enumerate(zip(inputs, spikes, strict=True)):
            layer.step(pre)
            rule.learn(step == 39)
            likelihood += np.log(layer.state.chance if spike else 1 - layer.state.chance).item()
        return likelihood, layer.weights[:, 0] - weights

    start = np.full(3, 0.3)
    slopes = [(replay(start + h)[0] - replay(start - h)[0]) / 2e-3 for h in 1e-3 * np.eye(3)]
    assert replay(start)[1] == approx(slopes, rel=0.01)
    with pytest.raises(ModelError, match="Escape"):
        rmax(Layer(LIF(), [[0.0]]), 1.0)


def test_each_stimulus_has_its_own_baseline():
    success = Success()
    trials = [(1, "a"), (10, "b"), (6, "a"), (10, "b"), (6, "a")]
    assert [success(*trial) for trial in trials] == [0, 0, 5, 0, 4]


def test_td_error():
    error = TDError(horizon=40)
    assert [error(np.exp(step / 40), 0) for step in range(5)] == approx([0] * 5)
    # No difference is taken across a reset.
    assert error(7.0, 3, terminated=True) == approx(3 - np.exp(0.1))
    assert error(99.0, 3, truncated=True) == 0


def agent_of(kind, **settings):
    noise = np.random.default_rng(0).random
    return kind(PlaceCells([0], [1], [5]), ActionCells(Discrete(2)), noise, **settings)


def coincidences(pre, post):
    potentials, potential, unit, total = [], 0, 0, 0
    for spikes in pre:
        potentials.append(potential := potential * np.exp(-1 / 20) + spikes)
        total += (unit := unit * np.exp(-1 / 20) + 1)
    return sum(map(np.outer, potentials, post)) / total


def test_td_ltp_is_the_error_times_the_faded_coincidences():
    agent = agent_of(ActorCritic, critic_rate=0.1, actor_rate=0.3, tau=4)
    cycles = [agent.decide([place]) for place in (0.1, 0.9, 0.5)]
    agent.learn(cycles[0], 0.0, NO, NO)
    agent.learn(cycles[1], 0.0, NO, NO)
    agent.learn(cycles[2], 0.5, YES, NO)
    first, second, third = (coincidences(cycle.pre, cycle.spikes) for cycle in cycles)
    expected = 0.5 * (np.exp(-1 / 4) * first + second)
    assert agent.weights[:, :CRITICS] == approx(0.1 * expected[:, :CRITICS], abs=1e-6)
    assert agent.weights[:, CRITICS:] == approx(0.3 * expected[:, CRITICS:], abs=1e-6)
    assert agent.trace == approx(third, abs=1e-6)


def test_the_critic_learns_a_states_value():
    agent = agent_of(ActorCritic, scale=10)
    for _ in range(150):
        agent.learn(cycle := agent.decide([0.5]), -6.0, YES, NO)
    assert agent.value(cycle) == approx(-6, abs=0.5)


def test_the_policy_gradient_agent_is_reward_times_biased_excess():
    agent = agent_of(PolicyGradient, rate=0.5, bias=5, bound=9)
    cycle = agent.decide([0.3])
    agent.learn(cycle, 0.0, NO, NO)
    agent.learn(agent.decide([0.9]), 2.0, YES, NO)
    post = cycle.spikes - cycle.chances / (1 + 5 * cycle.chances)
    assert agent.weights == approx(coincidences(cycle.pre, post), abs=1e-6)


def test_place_cells_fire_by_their_tuning():
    cells, noise = PlaceCells([0, 0], [2, 1], [3, 2]), np.random.default_rng(0).random
    spikes = cells.spikes(np.tile([0.5, 9.0], (500, 1)), noise)
    tuning = np.outer(np.exp(-2 * (np.arange(3) - 0.5) ** 2), np.exp([-2, 0])).ravel()
    assert spikes.shape == (500, CYCLE, 6) and (spikes.sum(-1) == 1).all()
    assert spikes.mean((0, 1)) == approx(tuning / tuning.sum(), abs=0.003)
    with pytest.raises(ModelError, match="2 finite numbers"):
        cells.spikes([np.nan, 0], noise)


def test_action_cells_form_one_bump_and_read_it():
    cells, noise = ActionCells(Box(-1, 1, (2,))), np.random.default_rng(0).random
    assert cells.read(5 * np.eye(24)[6], noise) == approx([0, 1], abs=0.01)
    assert ActionCells(Discrete(3, start=-1)).read(np.eye(12)[0], noise) == -1
    agent = ActorCritic(PlaceCells([0], [1], [2]), cells, noise)
    cycle = agent.decide(np.zeros((200, 1)))
    counts = cycle.spikes[..., CRITICS:].sum(-2)
    assert ((counts @ cells.preferred) * cycle.action).sum() / counts.sum() > 0.5
    with pytest.raises(ModelError, match="discrete or a heading"):
        ActionCells(Box(-1, 1, (3,)))


@pytest.mark.parametrize(
    ("right", "change"),
    [(True, [0.004, 0.004, -0.003, -0.003]), (False, [-0.004] * 2 + [5e-4] * 2)],
)
def test_only_the_first_to_fire_learns_and_only_from_order(right, change):
    start = np.array([[0.3, 0.5, 0.6, 0.3], [0.3, 0.5, 0.6, 0.3], [0.7] * 4, [0.7] * 4])
    layer = FirstSpike(start, classes=4, threshold=0.9)
    decision = layer.decide(np.arange(9)[:, None] == [0, 5, 6, 99])
    assert (decision.label, decision.times.tolist()) == (2, [6, 5, 5, 6])
    layer.learn(decision, right)
    expected = np.outer(change, [0, 0, 0.75 if right else 0.25, 0])
    assert layer.weights - start == approx(expected)


def test_a_silent_layer_learns_nothing_and_hits_set_the_rates():
    layer = FirstSpike(np.full((2, 2), 0.5), 2, threshold=0.9, window=4)
    layer.learn(silent := layer.decide(np.zeros((3, 2))), True)
    assert silent.label == -1 and (layer.weights == 0.5).all()
    for right in (True, True, True, False):
        layer.learn(layer.decide(np.ones((3, 2))), right)
    assert layer.hit == 0.75
