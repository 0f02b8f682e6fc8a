"""The event-driven convolution against torch's in float64."""

from collections.abc import Callable, Iterator

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import Tensor  # noqa: E402

from everspike.nn import _sparse, sparse  # noqa: E402
from everspike.nn.sparse import spike_conv2d  # noqa: E402

needs_kernels = pytest.mark.skipif(not _sparse.supported(), reason="needs AVX-512")


@pytest.fixture(autouse=True)
def two_threads() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def forced(monkeypatch: pytest.MonkeyPatch) -> None:
    """Use the kernels even where torch would be faster."""
    monkeypatch.setattr(sparse, "_shape_pays", lambda spikes, weight: True)
    monkeypatch.setattr(sparse, "_max_density", lambda outputs: 1.0)


def example(shape: tuple[int, ...], density: float) -> tuple[Tensor, Tensor, Tensor]:
    """Spikes, weights and an output gradient."""
    images, inputs, outputs, height, width = shape
    torch.manual_seed(0)
    spikes = torch.rand(images, height, width, inputs) * 4 + 0.1
    spikes *= torch.rand_like(spikes) < density
    gradient = torch.randn(images, height, width, outputs)
    weight = torch.randn(outputs, inputs, 3, 3)
    return spikes.permute(0, 3, 1, 2), weight, gradient.permute(0, 3, 1, 2)


def dense_conv2d(spikes: Tensor, weight: Tensor) -> Tensor:
    return torch.nn.functional.conv2d(spikes, weight, padding=1)


def results(conv: Callable, spikes: Tensor, weight: Tensor, gradient: Tensor) -> list[Tensor]:
    leaves = [spikes.detach().requires_grad_(), weight.detach().requires_grad_()]
    output = conv(*leaves)
    return [output, *torch.autograd.grad(output, leaves, gradient)]


def is_event_driven(output: Tensor) -> bool:
    return "SparseConv" in output.grad_fn.name()


def assert_kernels_match_torch(*tensors: Tensor) -> None:
    actual = results(spike_conv2d, *tensors)
    assert is_event_driven(actual[0])
    assert actual[0].is_contiguous(memory_format=torch.channels_last)
    expected = results(dense_conv2d, *(tensor.double() for tensor in tensors))
    for ours, theirs in zip(actual, expected, strict=True):
        tolerance = 1e-5 * theirs.abs().max().item()
        torch.testing.assert_close(ours.double(), theirs, rtol=0, atol=tolerance)


@needs_kernels
@pytest.mark.usefixtures("forced")
class TestKernels:
    @pytest.mark.parametrize("density", [0.0, 0.15, 1.0])
    @pytest.mark.parametrize(
        "shape",
        [
            (1, 16, 16, 1, 1),
            (3, 16, 32, 1, 7),
            (2, 32, 16, 5, 1),
            (5, 80, 48, 7, 9),  # a short last block of channels
            (41, 144, 16, 8, 8),  # several blocks, chunks and bands
            (3, 64, 32, 35, 33),  # images larger than a chunk and a band
            (1, 16, 16, 3, 600),  # a row larger than a band
        ],
    )
    def test_match_torch(self, shape: tuple[int, ...], density: float) -> None:
        assert_kernels_match_torch(*example(shape, density))

    @pytest.mark.parametrize("threads", [1, 3, 7])
    def test_are_right_and_repeatable_on_any_number_of_threads(self, threads: int) -> None:
        torch.set_num_threads(threads)
        tensors = example((5, 32, 32, 6, 6), 0.3)
        assert_kernels_match_torch(*tensors)
        first, second = results(spike_conv2d, *tensors), results(spike_conv2d, *tensors)
        assert all(map(torch.equal, first, second))

    def test_take_any_memory_layout(self) -> None:
        spikes, weight, gradient = example((4, 32, 48, 5, 6), 0.3)
        assert_kernels_match_torch(
            spikes.contiguous()[::2],
            weight.contiguous(memory_format=torch.channels_last),
            gradient[:1].expand(2, -1, -1, -1),
        )

    @pytest.mark.parametrize("wanted", [0, 1])
    def test_give_one_gradient_alone(self, wanted: int) -> None:
        *leaves, gradient = example((2, 16, 16, 4, 4), 0.3)
        expected = results(spike_conv2d, *leaves, gradient)[1 + wanted]
        leaves[wanted].requires_grad_()
        spike_conv2d(*leaves).backward(gradient)
        assert torch.equal(leaves[wanted].grad, expected)

    def test_allow_changing_the_output_in_place(self) -> None:
        spikes, weight, _ = example((2, 16, 16, 4, 4), 0.3)
        spike_conv2d(spikes, weight.requires_grad_()).mul_(0).sum().backward()
        assert not weight.grad.any()

    def test_pass_nan_on(self) -> None:
        spikes, weight, _ = example((1, 16, 16, 5, 5), 0.3)
        spikes[0, 3, 2, 2] = torch.nan
        assert spike_conv2d(spikes, weight).isnan().sum() == 9 * 16


@needs_kernels
@pytest.mark.parametrize(
    ("shape", "density", "expected"),
    [
        ((16, 64, 64, 8, 8), 0.1, True),
        ((16, 64, 64, 8, 8), 0.9, False),
        ((2, 64, 64, 4, 4), 0.1, False),
        ((16, 3, 64, 8, 8), 0.1, False),
        ((16, 64, 40, 8, 8), 0.1, False),
        ((0, 64, 64, 8, 8), 0.1, False),
    ],
)
def test_choice_of_kernel(shape: tuple[int, ...], density: float, expected: bool) -> None:
    spikes, weight, _ = example(shape, density)
    assert is_event_driven(spike_conv2d(spikes, weight.requires_grad_())) == expected


@pytest.mark.usefixtures("forced")
def test_other_types_and_devices_go_to_torch(monkeypatch: pytest.MonkeyPatch) -> None:
    spikes, weight, _ = example((2, 16, 16, 4, 4), 0.1)
    weight.requires_grad_()
    assert spike_conv2d(spikes.double(), weight.double()).dtype == torch.float64
    assert spike_conv2d(spikes.to("meta"), weight.to("meta")).is_meta
    with torch.autocast("cpu", torch.bfloat16):
        assert spike_conv2d(spikes, weight).dtype == torch.bfloat16
    monkeypatch.setattr(_sparse, "supported", lambda: False)
    assert not is_event_driven(spike_conv2d(spikes, weight))


@needs_kernels
@pytest.mark.parametrize("name", ["forward", "weight_gradient"])
def test_kernels_refuse_arguments_that_do_not_fit(name: str) -> None:
    kernel = getattr(_sparse, name)
    weights, output = torch.zeros(16 * 16 * 9).numpy(), np.zeros(4 * 16, np.float32)
    arrays = [np.ones(4, np.int16), np.ones(4, np.float32)]
    arrays += [weights, output] if name == "forward" else [output, weights]
    shape = (1, 2, 2, 16, 16)
    kernel(shape, *arrays, 1)
    for short in range(len(arrays)):
        with pytest.raises(ValueError, match="not match"):
            kernel(shape, *(a[:-1] if i == short else a for i, a in enumerate(arrays)), 1)
    for wrong in [(-1, -2, 2, 16, 16), (1, 2, 2, 8, 32), (0, 2, 2, 16, 16)]:
        with pytest.raises(ValueError, match="shape"):
            kernel(wrong, *arrays, 1)
    with pytest.raises(ValueError, match="threads"):
        kernel(shape, *arrays, 0)


@needs_kernels
def test_compress_refuses_a_short_buffer() -> None:
    dense = np.ones(32, np.float32)
    with pytest.raises(ValueError, match="not match"):
        _sparse.compress(dense, np.empty(2, np.int16), np.empty(31, np.float32), 1)
