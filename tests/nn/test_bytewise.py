"""The byte convolution against PyTorch's own."""

import pytest
import torch
from torch.nn import functional

from everspike.nn import _bytes, bytewise

pytestmark = pytest.mark.skipif(not bytewise.MOST_PRODUCT, reason="needs AVX2")

SHAPES = [(1, 1, 1, 1, 32, 32), (2, 3, 5, 7, 32, 96), (1, 9, 2, 19, 64, 32), (4, 2, 13, 11, 96, 64)]


def case(frames, samples, height, width, inputs, outputs):
    torch.manual_seed(0)
    spikes = torch.randint(0, 17, (frames, samples, height, width, inputs)) / 4
    weight = torch.randint(-127, 128, (outputs, inputs, 3, 3)).float()
    weight[:, 0, 0, 0] = 127
    gradient = torch.randn(frames, samples, height, width, outputs) * torch.rand(outputs)
    return spikes.requires_grad_(), weight.requires_grad_(), gradient


def dense(spikes, weight):
    images = functional.conv2d(spikes.flatten(0, 1).permute(0, 3, 1, 2), weight, padding=1)
    return images.permute(0, 2, 3, 1).unflatten(0, spikes.shape[:2])


def both_ways(convolve, spikes, weight, gradient):
    out = convolve(spikes, weight)
    return out, *torch.autograd.grad(out, (spikes, weight), gradient)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_output_is_exact_and_the_gradients_are_close(shape):
    given = case(*shape)
    ours, theirs = both_ways(bytewise.convolve, *given), both_ways(dense, *given)
    assert torch.equal(ours[0], theirs[0])
    for found, expected in zip(ours[1:], theirs[1:], strict=True):
        assert (found - expected).norm() < 0.035 * expected.norm()


@pytest.mark.parametrize("peak", [16, 17, 127])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_products_do_not_overflow(peak, sign):
    spikes, weight, gradient = case(1, 40, 4, 4, 64, 32)
    spikes.detach().fill_(peak / 4), weight.detach().fill_(sign * 127), gradient.fill_(sign)
    ours, theirs = (both_ways(way, spikes, weight, gradient) for way in (bytewise.convolve, dense))
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=0)


def test_gradients_far_below_one_unit_survive_on_average():
    spikes, weight, gradient = case(1, 64, 16, 16, 32, 32)
    gradient.fill_(0.001)[0, 0, 0, 0] = 1
    found, expected = (
        both_ways(convolve, spikes, weight, gradient)[2] for convolve in (bytewise.convolve, dense)
    )
    assert found.mean().item() == pytest.approx(expected.mean().item(), rel=0.01)
    assert (found - expected).norm() < 0.04 * expected.norm()


def test_threads_change_nothing():
    results, before = [], torch.get_num_threads()
    for threads in (1, 3):
        torch.set_num_threads(threads)
        results.append(both_ways(bytewise.convolve, *case(*SHAPES[-1])))
    torch.set_num_threads(before)
    assert all(map(torch.equal, *results))


def test_a_gradient_of_zeros_gives_zeros():
    spikes, weight, gradient = case(*SHAPES[1])
    assert not any(
        each.any() for each in both_ways(bytewise.convolve, spikes, weight, 0 * gradient)[1:]
    )


@pytest.mark.parametrize("value", [0.3, -1, 64, float("nan")])
def test_anything_but_spikes_is_left_to_torch(value):
    spikes, weight, _ = case(*SHAPES[1])
    spikes.detach()[1, 2, 4, 6, 31] = value
    assert bytewise.convolve(spikes, weight) is None


def test_arrays_of_the_wrong_size_are_refused():
    with pytest.raises(ValueError, match="cannot take"):
        _bytes.largest((1, 2, 2, 32), torch.zeros(127).numpy(), torch.zeros(32).numpy(), 1)
