"""These run only where PyTorch sees a GPU."""

import copy

import numpy as np
import pytest
import torch
from samples import drawing

from everspike.nn import Neuron, SpikingBlock
from everspike.nn.firing import Firing
from everspike.training import Recipe, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(("burst", "steps"), [(1, 4), (4, 1)])
def test_the_gpu_kernels_match_the_cpu_kernels(burst, steps, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    on_cpu = SpikingBlock(16, 32, Firing(Neuron(burst=burst), steps, (2, 2)))
    activity, weights = torch.rand(steps, 8, 12, 12, 16), torch.randn(steps, 8, 6, 6, 32)
    results = []
    for block in (copy.deepcopy(on_cpu).cuda(), on_cpu):
        spikes = block(activity.to(block.gain))
        (spikes * weights.to(spikes)).sum().backward()
        results.append([part.cpu() for part in (spikes, block.weight.grad, block.gain.grad)])
    for gpu, cpu in zip(*results, strict=True):
        assert (gpu - cpu).norm() < 0.02 * cpu.norm()


@pytest.mark.parametrize("method", ["whitened", "safa"])
def test_a_model_trained_on_the_gpu_works_on_the_engine(method, tmp_path):
    classes = {str(shape): [drawing(shape, take) for take in range(40)] for shape in range(3)}
    torch.cuda.reset_peak_memory_stats()
    model = train(classes, tmp_path / "m.espk", Recipe(method, epochs=40, batch_size=32))
    assert torch.cuda.max_memory_allocated() > 0
    labels = [model.predict([drawing(shape, 99)])[0].label for shape in range(3)]
    assert labels == ["0", "1", "2"]
    record = model.state.training
    assert np.isclose(record["held_out_accuracy"], record["held_out_float_accuracy"], atol=0.1)
