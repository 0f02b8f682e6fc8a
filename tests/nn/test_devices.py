"""A GPU that cannot run or compile is played by mocks."""

import pytest
import torch
from torch._dynamo.testing import CompileCounter

from everspike.errors import InputError
from everspike.nn import Neuron, SpikingBlock, devices, firing

HOW = firing.Firing(Neuron(burst=2), steps=1, pool=(2, 2))


@pytest.fixture
def old_card(monkeypatch):
    def fail(device):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with more flags")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_device", fail)


@pytest.fixture
def fresh_compiler():
    def clear():
        firing.compiled.cache_clear()
        firing.compiles.cache_clear()
        torch._dynamo.reset()

    clear()
    yield
    clear()


def test_a_gpu_that_cannot_run_gives_way_to_the_cpu(old_card, caplog):
    assert devices.choose("cpu").type == "cpu" and not caplog.messages
    assert devices.choose().type == "cpu"
    assert caplog.messages == [
        "The GPU cannot run PyTorch (CUDA error: no kernel image is available): "
        "training on the CPU."
    ]


def test_a_gpu_that_was_asked_for_or_that_other_processes_expect_is_not_left(old_card, monkeypatch):
    with pytest.raises(InputError, match=r"no kernel image.*--device cpu"):
        devices.choose("cuda")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InputError, match="--device cpu"):
        devices.choose()


def test_a_gpu_that_works_is_used(old_card, monkeypatch):
    monkeypatch.setattr(devices, "_exercise", lambda device: None)
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert devices.choose() == torch.device("cuda", 1)


def test_without_a_compiler_a_layer_runs_eagerly_and_says_so_once(
    fresh_compiler, monkeypatch, caplog
):
    def broken(*_):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(torch, "compile", lambda *_, **__: broken)
    block = SpikingBlock(3, 8, HOW).to("meta")
    for _ in range(2):
        assert block(torch.ones(1, 4, 6, 6, 3, device="meta")).shape == (1, 4, 3, 3, 8)
    assert len(caplog.messages) == 1 and "Failed to find C compiler" in caplog.messages[0]


def test_one_compilation_serves_every_size_of_batch(fresh_compiler, monkeypatch):
    counter, real = CompileCounter(), torch.compile
    monkeypatch.setattr(torch, "compile", lambda f, **how: real(f, backend=counter, **how))
    counts = []
    for samples in (16, 17, 32, 5):
        currents, ones = torch.randn(1, samples, 4, 4, 8, requires_grad=True), torch.ones(8)
        given = currents, ones, ones, ones, HOW
        fused, plain = (firing.normalise_and_fire(*given, fuse) for fuse in (True, False))
        torch.testing.assert_close(fused, plain)
        counts.append(counter.frame_count)
    assert counts == [2, 2, 2, 2]
