"""The error-driven rules against autograd, and against their equations followed step by step."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch

from everspike.errors import ModelError
from everspike.plasticity import LIF, Filtered, Izhikevich, Layer, Rule
from everspike.plasticity.bptt import BPTT
from everspike.plasticity.drtp import DRTP
from everspike.plasticity.eligibility import Eligibility
from everspike.plasticity.eprop import EProp
from everspike.plasticity.etlp import ETLP
from everspike.plasticity.mdgl import MDGL
from everspike.plasticity.supervised import Adam, Learner, Network

INPUTS, NEURONS, OUTPUTS, BATCH, STEPS = 4, 6, 2, 3, 40
NEURON = LIF(8, 0.6, 2, np.array([0, 0.2, 0, 0.1, 0.3, 0]), 30)
TYPES = np.array([0, 0, 1, 0, 1, 0])


def network(seed=0, neuron=NEURON, recurrent=True, **options):
    random = np.random.default_rng(seed)
    weights = random.normal(0.1, 0.3, (INPUTS + recurrent * NEURONS, NEURONS))
    readout = random.normal(size=(NEURONS, OUTPUTS))
    return Network(Layer(neuron, weights, recurrent), readout, tau=5, **options)


def stream(seed=0, steps=STEPS):
    """Two steps in three have targets."""
    random = np.random.default_rng(seed)
    for step in range(steps):
        target = np.eye(OUTPUTS)[random.integers(OUTPUTS, size=BATCH)]
        yield 1.0 * (random.random((BATCH, INPUTS)) < 0.4), target if step % 3 else None


def autograd(net, steps, detach, pressure=0.0):
    """Gradients for the weights, the readout and each step's spikes, from the equations."""
    neuron, threshold = net.layer.neuron, net.layer.neuron.threshold
    alpha, rho, kappa = np.exp(-1 / np.array([neuron.tau, neuron.tau_adaptation, net.tau]))
    weights = torch.tensor(net.layer.weights, requires_grad=True)
    readout = torch.tensor(net.readout, requires_grad=True)
    v = a = z = torch.zeros(BATCH, NEURONS, dtype=torch.float64)
    since, y, loss, read = z + 99, 0, 0, []
    for x, target in steps:
        sent = z.detach() if detach else z
        pre = torch.cat([torch.tensor(x), sent], 1)[:, : len(weights)]
        v = alpha * v + pre @ weights - threshold * sent
        a = rho * a + z
        since = torch.where(z > 0, 1, since + 1)
        distance = (v - threshold - torch.tensor(neuron.beta) * a) / threshold
        ramp = 0.3 * (1 - distance.abs()).clamp(min=0).detach() * distance
        z = ((distance > 0) + (ramp - ramp.detach())) * (since > neuron.refractory)
        read.append(z.clone())
        y = kappa * y + (1 - kappa) * read[-1] @ readout
        loss = loss + (torch.tensor(pressure) * z).sum() / BATCH
        if target is not None and net.classify:
            loss = loss + torch.nn.functional.cross_entropy(y, torch.tensor(target))
        elif target is not None:
            loss = loss + (y - torch.tensor(target)).square().sum() / 2 / BATCH
    found = torch.autograd.grad(loss, [weights, readout, *read], materialize_grads=True)
    assert found[0].abs().max() > 0.05
    return found[0].numpy(), found[1].numpy(), torch.stack(found[2:]).numpy()


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize(
    ("rule", "detach"), [(EProp, True), (BPTT, False)], ids=["e-prop", "baseline"]
)
@pytest.mark.parametrize(
    "options",
    [
        {"chunk": 1},
        {"chunk": 7, "classify": False},
        {"chunk": 100},
        {"chunk": 9, "recurrent": False},
        {"chunk": 16, "neuron": replace(NEURON, beta=0.0, refractory=0)},
    ],
    ids=["stepwise", "squared error", "one chunk", "feed-forward", "plain LIF"],
)
def test_gradients_equal_autograd(rule, detach, options):
    net = network(options["chunk"], **options)
    found = rule(net).gradients(stream())
    for ours, wanted in zip(found, autograd(net, stream(), detach), strict=False):
        assert_close(ours, wanted)


@pytest.mark.parametrize(("rule", "detach"), [(EProp, True), (BPTT, False)])
def test_the_penalty_pulls_by_the_rates_of_the_stream_before(rule, detach):
    net = network(chunk=7)
    rates = np.mean([net.layer.step(x) for x, _ in stream(1)], (0, 1))
    learner = rule(net, penalty=3.0, firing=0.05)
    learner.gradients(stream(1))
    wanted = autograd(net, stream(), detach, 3 * (rates - 0.05))[0]
    assert_close(learner.gradients(stream())[0], wanted)


def test_random_e_prop_in_chunks_equals_the_online_rule():
    net, feedback = network(chunk=7, classify=False), np.arange(12).reshape(6, 2) - 5.0
    found = EProp(net, feedback=feedback).gradients(stream())[0]
    outputs = net.outputs(x for x, _ in stream())
    # The rule writes into a second layer, so that its changes do not alter the spikes.
    total = Layer(NEURON, np.zeros((INPUTS + NEURONS, NEURONS)))
    trace = Filtered(Eligibility(NEURON), net.tau, 1 - net.kappa)
    rule = Rule(total, trace, lambda error: error @ feedback.T, 1 / BATCH)
    net.layer.reset()
    for (x, target), y in zip(stream(), outputs, strict=True):
        net.layer.step(x)
        total.pre, total.state = net.layer.pre, net.layer.state
        rule.learn(0 * y if target is None else y - target)
    assert_close(found, total.weights)


@pytest.mark.parametrize("adaptive", [False, True])
def test_only_adaptive_feedback_follows_the_readout(adaptive):
    net, first = network(), np.ones((NEURONS, OUTPUTS))
    learner = EProp(net, readout_decay=0.1, feedback=first, adaptive=adaptive)
    before = net.readout.copy()
    step = -0.005 * np.sign(Learner(net).gradients(stream())[1])  # Adam's first
    learner.learn(stream())
    np.testing.assert_allclose(net.readout, 0.9 * (before + step), atol=1e-7)
    np.testing.assert_allclose(learner.feedback, 0.9 * (first + step) if adaptive else 1, atol=1e-7)


@pytest.mark.parametrize("options", [{"adaptive": True}, {"feedback": np.ones((OUTPUTS, NEURONS))}])
def test_missing_or_transposed_feedback_is_refused(options):
    with pytest.raises(ModelError, match="the readout's shape"):
        EProp(network(), **options)


def test_adams_first_two_steps():
    weights = np.zeros(1)
    adam = Adam([weights], [0.1])
    adam.step([np.array([2.0])])
    adam.step([np.array([-1.0])], pace=0.5)
    mean, square = (0.09 * 2 - 0.1) / 0.19, (0.000999 * 4 + 0.001) / 0.001999
    np.testing.assert_allclose(weights, -0.1 - 0.05 * mean / square**0.5, 1e-6)


def traces(layer, inputs):
    layer.reset()
    trace, found = Eligibility(layer.neuron), []
    for x in inputs:
        spikes = layer.step(x)
        found.append((trace(layer.pre, layer.state), layer.neuron.slope(layer.state), spikes))
    return map(np.array, zip(*found, strict=True))


def test_mdgl_adds_one_hop_through_each_neurons_targets():
    exists = np.random.default_rng(0).random((INPUTS + NEURONS, NEURONS)) < 0.7
    net = network(chunk=7, bounds=(-9.0 * exists, 9.0 * exists))
    wanted, _, direct = autograd(net, stream(), detach=True)
    e, slope, _ = traces(net.layer, (x for x, _ in stream()))
    synapses = [(j, k) for j, k in np.argwhere(exists[INPUTS:]) if j != k]
    for j, k in synapses:
        alike = [(p, q) for p, q in synapses if (TYPES[p], TYPES[q]) == (TYPES[j], TYPES[k])]
        mean = np.mean([net.layer.weights[INPUTS + p, q] for p, q in alike])
        wanted[:, j] += mean * np.einsum("tbi,tb->i", e[:-1, ..., j], (direct * slope)[1:, :, k])
    assert_close(MDGL(net, types=TYPES).gradients(stream())[0], wanted)


def test_mdgl_without_mean_weights_is_e_prop():
    net = network(chunk=7)
    upper = np.triu(net.layer.weights[INPUTS:], 1)
    net.layer.weights[INPUTS:] = upper - upper.T
    found = MDGL(net, types=np.zeros(NEURONS)).gradients(stream())[0]
    assert_close(found, autograd(net, stream(), detach=True)[0])


def test_learning_keeps_bounds_and_makes_no_self_connections():
    net = network(bounds=(0, 0.5), readout_bounds=(0, 1))
    EProp(net, rate=1, readout_rate=1).learn(stream())
    assert (net.layer.weights.min(), net.layer.weights.max()) == (0, 0.5)
    assert (net.readout.min(), net.readout.max()) == (0, 1)
    assert not np.diag(net.layer.weights[INPUTS:]).any()


def test_memory_is_flat_for_e_prop_and_grows_for_the_baseline():
    def peak(rule, steps):
        learner, step = rule(network(chunk=10)), (np.ones((64, INPUTS)), np.ones((64, OUTPUTS)))
        tracemalloc.start()
        learner.learn(step for _ in range(steps))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(EProp, 400) < 1.1 * peak(EProp, 40)
    assert peak(BPTT, 400) > 4 * peak(BPTT, 40)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([], "no steps"),
        ([(np.ones(INPUTS), None)], r"\(batch, inputs\)"),
        ([(np.ones((2, INPUTS)), np.array([0, 1]))], r"targets must be \(2, 2\)"),
        ([(np.full((2, INPUTS), np.nan), np.eye(2))], "not finite"),
    ],
)
@pytest.mark.parametrize("rule", [EProp, BPTT])
def test_a_bad_stream_is_refused_and_changes_nothing(rule, steps, cause):
    net = network()
    learner = rule(net, penalty=1.0)
    with pytest.raises(ModelError, match=cause):
        learner.learn(steps)
    assert np.array_equal(net.layer.weights, network().layer.weights)
    assert not learner.excess.any()


@pytest.mark.parametrize("neuron", [Izhikevich(), LIF(reset_to_zero=True)])
def test_neurons_that_the_trace_does_not_describe_are_refused(neuron):
    with pytest.raises(ModelError, match="reset by subtraction"):
        EProp(network(neuron=neuron)).learn(stream())


def etlp():
    random = np.random.default_rng(0)
    output = Layer(LIF(8, 0.6), random.normal(0.2, 0.3, (NEURONS, OUTPUTS)))
    return ETLP(network().layer, output, random.normal(size=(OUTPUTS, NEURONS)))


def test_etlp_sums_its_two_rules_over_the_label_spikes():
    rule = etlp()
    lesson = [(x, np.zeros((BATCH, OUTPUTS)) if y is None else y) for x, y in stream(steps=120)]
    inputs, labels = map(np.array, zip(*lesson, strict=True))
    first, _, hidden = traces(rule.hidden, inputs)
    second, _, spikes = traces(rule.output, hidden)
    error = (spikes - labels) * labels.any(-1, keepdims=True)
    found = rule.gradients(lesson)
    assert_close(found[0], -np.einsum("tbij,tbk,kj->ij", first, labels, rule.projection))
    assert_close(found[1], np.einsum("tbjk,tbk->jk", second, error))
    assert np.array_equal(rule.outputs(inputs), spikes)


def test_etlp_changes_nothing_without_a_label_spike():
    rule = etlp()
    rule.learn((x, np.eye(BATCH, OUTPUTS)) for x, _ in stream())
    before = rule.hidden.weights.copy(), rule.output.weights.copy()
    assert not np.array_equal(before[0], etlp().hidden.weights)
    rule.learn((x, np.zeros((BATCH, OUTPUTS))) for x, _ in stream())
    assert np.array_equal(before[0], rule.hidden.weights)
    assert np.array_equal(before[1], rule.output.weights)


@pytest.mark.parametrize("later", [0.0, 1.0, -3.0])
def test_drtp_projects_the_label_whatever_the_later_layers_hold(later):
    hidden = [np.array([[0.5], [0.0]]), np.array([[later]])]
    projections = [np.array([[2.0], [7.0]]), np.array([[1.0], [1.0]])]
    rule = DRTP(hidden, projections, np.array([[later, later]]), rate=0.1, readout_rate=1)
    rule.learn(np.array([[1.0, 3.0]]), np.array([[1.0, 0.0]]))
    step = 0.1 * 2 / np.cosh(0.5) ** 2
    assert_close(rule.rules[0].layer.weights, [[0.5 - step], [-3 * step]])
    feature = np.tanh(later * np.tanh(0.5))
    np.testing.assert_allclose(rule.readout, [[later + feature / 2, later - feature / 2]], 1e-6)
