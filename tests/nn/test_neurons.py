import math

import pytest
import torch
from torch.nn import functional

from everspike.nn import Backbone, Neuron, firing, fused, gradients
from everspike.nn.firing import Firing


def test_lif_matches_a_trace_worked_by_hand():
    # Channel 0: 0.7, 1.05 (fires), 0.7, 1.05 (fires). Channel 1 reaches 1.3125 < 1.5.
    spikes = Neuron().run(torch.full((1, 2), 0.7), torch.tensor([1.0, 1.5]), steps=4)
    assert spikes.T.tolist() == [[0, 1, 0, 1], [0, 0, 0, 0]]


def test_a_voltage_equal_to_the_threshold_does_not_fire():
    assert Neuron().run(torch.ones(1, 1), torch.ones(1), steps=1).item() == 0


def test_a_burst_acts_as_the_train_of_a_neuron_that_resets_by_subtraction():
    torch.manual_seed(0)
    current = torch.randint(-16, 56, (2, 3, 5, 5)) / 8
    weight = torch.randint(-127, 128, (4, 3, 3, 3)).float()
    voltage, received = current.clone(), 0
    for _ in range(4):
        fired = (voltage > 1).float()
        voltage -= fired
        received = received + functional.conv2d(fired, weight)
    counts = Neuron(burst=4).run(current[None], torch.ones(1), steps=1)[0]
    assert counts.unique().tolist() == [0, 1, 2, 3, 4]
    assert torch.equal(functional.conv2d(counts, weight), received)


def closed_form(distance):
    return math.exp(-(distance**2) / (2 * 0.25)) / (0.5 * math.sqrt(2 * math.pi))


@pytest.mark.parametrize("distance", [0.0, 0.2, -0.5, 1.0, -1.5])
def test_the_sampled_gradient_averages_to_its_closed_form(distance):
    torch.manual_seed(0)
    points = torch.full((200_000,), distance, requires_grad=True)
    gradients.spike(points, "zeroth-order").sum().backward()
    assert points.grad.std() > 0.01
    assert points.grad.mean().item() == pytest.approx(closed_form(distance), abs=0.003)
    assert gradients.zeroth_order_mean(torch.tensor(distance)) == pytest.approx(
        closed_form(distance)
    )


def test_draws_made_inside_the_c_kernel_have_the_same_mean_and_spread():
    # With a gain of zero the voltage is the offset, whose gradient sums the neurons' slopes.
    distances = torch.linspace(-1.5, 1.5, 16)
    how = Firing(Neuron(gradient="zeroth-order"), steps=1)

    def mean_slopes(side):
        offset = (1 + distances).requires_grad_()
        currents = torch.zeros(1, 2, side, side, 16)
        spikes, _, _ = fused.normalise_and_fire(
            currents, torch.zeros(16), offset, torch.ones(16), how
        )
        spikes.sum().backward()
        return offset.grad / (2 * side * side)

    torch.manual_seed(0)
    expected = torch.tensor([closed_form(distance) for distance in distances.tolist()])
    torch.testing.assert_close(mean_slopes(300), expected, atol=0.004, rtol=0)
    spread = torch.stack([mean_slopes(2) for _ in range(1000)]).std(0) * math.sqrt(8)
    plain = gradients.zeroth_order(distances.expand(50_000, 16)).std(0)
    torch.testing.assert_close(spread, plain, atol=0.005, rtol=0.12)


def test_the_forward_pass_draws_nothing():
    state = torch.get_rng_state()
    gradients.spike(torch.zeros(9, requires_grad=True), "zeroth-order")
    assert torch.equal(torch.get_rng_state(), state)


def test_the_surrogate_is_a_triangle():
    assert gradients.surrogate(torch.tensor([-2, -0.25, 0, 0.5])).tolist() == [0, 0.75, 1, 0.5]


def with_torch_batch_norm(currents, gain, offset, threshold, how):
    rows = functional.batch_norm(currents.flatten(0, 3), None, None, gain, offset, training=True)
    spikes = how.neuron.run(rows.view_as(currents), threshold, how.steps)
    pooled = functional.avg_pool2d(spikes.flatten(0, 1).permute(0, 3, 1, 2), how.pool)
    return (pooled.permute(0, 2, 3, 1).unflatten(0, spikes.shape[:2]),)


def spikes_and_gradients(function, frames, how, **options):
    torch.manual_seed(1)
    currents = (torch.randn(frames, 3, 7, 5, 32) * 2 + 1).requires_grad_()
    gain, offset = (torch.rand(32) + 0.7).requires_grad_(), torch.rand(32).requires_grad_()
    spikes = function(currents, gain, offset, torch.rand(32) + 0.5, how, **options)[0]
    spikes.backward(torch.randn(spikes.shape))
    return spikes, currents.grad, gain.grad, offset.grad


@pytest.mark.parametrize("gradient", ["zeroth-order-mean", "surrogate"])
@pytest.mark.parametrize(
    ("frames", "steps", "burst", "pool"),
    [(1, 4, 1, (1, 1)), (4, 4, 1, (2, 2)), (1, 1, 4, (2, 2)), (3, 3, 4, (3, 2))],
)
def test_fused_and_plain_layers_match_autograd(gradient, frames, steps, burst, pool):
    how = Firing(Neuron(burst=burst, gradient=gradient), steps, pool)
    expected = spikes_and_gradients(with_torch_batch_norm, frames, how)
    for actual in (
        spikes_and_gradients(fused.normalise_and_fire, frames, how),
        spikes_and_gradients(firing.normalise_and_fire, frames, how, fuse=False),
    ):
        torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_compiled_kernels_that_a_gpu_runs_match_autograd_on_the_cpu():
    how = Firing(Neuron(burst=2), steps=2, pool=(2, 2))
    torch.testing.assert_close(
        spikes_and_gradients(firing.normalise_and_fire, 2, how, fuse=True),
        spikes_and_gradients(with_torch_batch_norm, 2, how),
        atol=1e-3,
        rtol=1e-3,
    )


def started(seed):
    torch.manual_seed(seed)
    backbone = Backbone("small", (16, 16, 1), Neuron(), steps=4)
    backbone(torch.rand(1, 8, 16, 16, 1))
    return backbone.eval()


@torch.no_grad()
def test_no_voltage_passes_between_batches_or_networks():
    first, second = started(0), started(1)
    seven, one = torch.rand(1, 7, 16, 16, 1), torch.rand(1, 1, 16, 16, 1)
    alone = first(seven), second(seven)
    assert alone[0].std(1).min() > 0
    first(one)
    assert torch.equal(second(seven), alone[1])
    assert torch.equal(first(seven), alone[0])


def test_vgg9_has_the_published_layers():
    backbone = Backbone("vgg9", (32, 32, 3), Neuron(), steps=4)
    assert [len(block.weight) for block in backbone.blocks] == [64, 64, 128, 128, 256, 256, 256]
    assert [block.how.pool[0] for block in backbone.blocks] == [1, 2, 1, 2, 1, 1, 1]
    assert backbone.pool == (2, 2)
    assert backbone.linear.weight.shape == (1024, 4096)
