"""What training does for photos, and how LIF networks start as bursts."""

import numpy as np
import pytest
import torch
from samples import drawings
from torch import nn
from torch.nn import functional

from everspike.continual.update import judging, update
from everspike.graph.weights import quantise
from everspike.inputs import ImageFormat
from everspike.nn import Backbone, Neuron
from everspike.nn.backbones import PLANS, chain_work
from everspike.nn.graph_module import GraphModule
from everspike.training import Recipe, bursts_first, loop, train
from everspike.training.optimizers import WHITENING_FLOOR, Muon
from everspike.training.rounding import quantise_for

PHOTO = ImageFormat(32, 32)


def photos(label, takes, side=16):
    """Coloured gradients, which are noisy and the same either way round."""
    colours = np.random.default_rng(label).uniform(40, 215, (2, 3))
    ramp = np.linspace(*colours, side)[:, None].repeat(side, 1)
    noises = (np.random.default_rng([label, take]).normal(0, 12, ramp.shape) for take in takes)
    return [np.clip(ramp + noise, 0, 255).astype(np.uint8) for noise in noises]


def test_rounding_errors_cancel_between_taps_that_see_the_same():
    """On flat pictures only a filter's sum counts. Plain rounding would lose 8 times 0.4."""
    weight = np.array([127, *[0.4] * 8], np.float32).reshape(3, 3, 1, 1)
    flat = np.arange(50, 250, 50).reshape(4, 1, 1, 1) * np.ones((4, 5, 5, 1), np.uint8)
    rounded, unit = quantise_for(weight, flat)
    assert (rounded.dtype, unit.item(), rounded.sum()) == (np.int8, 1, 130)
    assert quantise_for(weight, 0 * flat)[0].sum() == 127


def test_a_whitened_layer_trains_as_a_plain_one_on_whitened_patches():
    torch.manual_seed(0)
    images = torch.randn(8, 6, 6, 1).double() + 0.1 * torch.randn(8, 6, 6, 4).double()
    values, axes = np.linalg.eigh(np.cov(images.flatten(0, 2).numpy().T, bias=True))
    matrix = torch.tensor(axes / np.sqrt(values / values[-1] + WHITENING_FLOOR) @ axes.T)
    start, wanted = torch.randn(5, 4, 1, 1).double(), torch.randn(8, 5, 6, 6).double()
    outputs = []
    for given in images, images @ matrix:
        optimizer = Muon([weight := nn.Parameter(start.clone())], 0.1)
        if given is images:
            optimizer.whiten(weight, images)
        for _ in range(4):
            optimizer.zero_grad()
            output = functional.conv2d(given.permute(0, 3, 1, 2), weight)
            functional.mse_loss(output, wanted).backward()
            optimizer.step()
        outputs.append(output)
    torch.testing.assert_close(*outputs)


def test_a_chain_s_work_by_hand():
    layers = 1024 * 3 * 32 + 256 * 32 * 64 + 64 * (64 + 128) * 128 + 16 * 128 * 256
    assert chain_work(PLANS["small"], (32, 32, 3)) == 9 * layers


@pytest.mark.parametrize(
    ("settings", "form", "samples", "chosen"),
    [
        ({}, PHOTO, 30_000, ("medium", 128)),
        ({"minutes": 2}, PHOTO, 30_000, ("small", 64)),
        ({"minutes": 60}, PHOTO, 30_000, ("large", 128)),
        ({"minutes": 60, "neuron": "lif"}, PHOTO, 30_000, ("large", 128)),
        ({"minutes": 85}, PHOTO, 30_000, ("large", 128)),
        ({"minutes": 90}, PHOTO, 30_000, ("huge", 128)),
        ({"minutes": 600}, PHOTO, 6_000, ("medium", 128)),
        ({"minutes": 60}, PHOTO, 2_000, ("small", 64)),
        ({"minutes": 60}, ImageFormat(128, 128), 30_000, ("small", 64)),
        ({"epochs": 60}, PHOTO, 30_000, ("small", 64)),
        ({"minutes": 60, "backbone": "tiny", "batch_size": 8}, PHOTO, 30_000, ("tiny", 8)),
    ],
)
def test_the_data_and_the_minutes_choose_the_backbone(settings, form, samples, chosen):
    recipe = Recipe(**settings).settled("image").sized(form, samples, threads=3)
    assert (recipe.backbone, recipe.batch_size) == chosen


@pytest.mark.parametrize(
    ("settings", "form", "variants"),
    [
        ({"minutes": 20}, PHOTO, False),
        ({"minutes": 150}, PHOTO, False),
        ({"minutes": 150, "backbone": "large"}, PHOTO, True),
        ({"minutes": 300}, PHOTO, True),
        ({"minutes": 300, "backbone": "sew-resnet19"}, PHOTO, False),
        ({"epochs": 69}, PHOTO, False),
        ({"epochs": 70}, PHOTO, True),
        ({"epochs": 300, "optimizer": "adam"}, PHOTO, False),
        ({"epochs": 1, "variants": True}, PHOTO, True),
        ({"epochs": 1}, ImageFormat(32, 32, 1, plain=True), True),
    ],
)
def test_photos_get_variants_only_in_a_long_run(settings, form, variants):
    recipe = Recipe(**settings).settled("image").sized(form, 30_000, threads=2)
    assert recipe.variants is variants


@pytest.mark.parametrize(("mirror", "from_scratch"), [(True, 8), (False, 2)])
def test_turned_photos_are_classes_only_while_training_from_scratch(
    tmp_path, monkeypatch, mirror, from_scratch
):
    def watched(objective, optimizers, activity, labels, progress, learn_batch=loop.learn_batch):
        seen.update(labels.tolist())
        return learn_batch(objective, optimizers, activity, labels, progress)

    monkeypatch.setattr(loop, "learn_batch", watched)
    classes = {str(label): photos(label, range(8)) for label in range(2)}
    recipe = Recipe(backbone="tiny", epochs=70, size=16, mirror=mirror)
    for name, start, outputs in ("first", None, from_scratch), ("next", tmp_path / "first", 2):
        seen = set()
        model = train(classes, tmp_path / name, recipe, start=start)
        assert seen == set(range(outputs))
        assert [each.label for each in model.predict(photos(1, range(20, 23)))] == ["1"] * 3


def test_a_network_that_saw_mirror_images_learns_the_same_from_either(tmp_path):
    classes = {str(label): photos(label, range(16)) for label in range(4)}
    recipe = Recipe(backbone="tiny", epochs=4, batch_size=16, mirror=True)
    model = train(classes, tmp_path / "model.espk", recipe)
    shots = photos(7, range(3))
    model.learn_classes({"as taken": shots, "mirrored": [each[:, ::-1] for each in shots]})
    scores = model.scores(photos(7, range(10, 15)))
    np.testing.assert_array_equal(scores[:, -1], scores[:, -2])
    assert (scores.argmax(1) >= 4).all()


@pytest.mark.parametrize(
    ("settings", "side", "sides"),
    [
        ({}, 32, [24] * 4 + [32]),
        ({"mirror": False}, 32, [32] * 5),
        ({"optimizer": "adam"}, 32, [32] * 5),
        ({}, 16, [16] * 5),
    ],
)
def test_photos_of_things_start_as_crops(tmp_path, monkeypatch, settings, side, sides):
    def watched(objective, optimizers, activity, *others, learn_batch=loop.learn_batch):
        seen.append(activity.shape[2])
        return learn_batch(objective, optimizers, activity, *others)

    monkeypatch.setattr(loop, "learn_batch", watched)
    classes, seen = {str(label): photos(label, range(8), side) for label in range(2)}, []
    recipe = Recipe(backbone="tiny", epochs=5, size=side, **{"mirror": True, **settings})
    train(classes, tmp_path / "first.espk", recipe)
    train(classes, tmp_path / "second.espk", recipe, start=tmp_path / "first.espk")
    assert seen == sides + [side] * 5


def test_every_cell_of_the_grid_gets_the_mean_of_a_crop():
    backbone = Backbone("tiny", (32, 32, 3), Neuron(burst=4), 1)
    spikes = backbone.spikes(torch.rand(1, 5, 24, 24, 3))
    assert spikes[-1].shape == (1, 5, 3, 3, 128)
    even = spikes[-1].mean((2, 3), keepdim=True).expand(-1, -1, 4, 4, -1)
    torch.testing.assert_close(backbone.last(spikes), backbone.last([*spikes[:-1], even]))


def test_bursts_start_as_a_burst_network_does_and_leave_lif_neurons():
    backbones = []
    for neuron, steps in (Neuron(burst=4), 1), (Neuron(), 4):
        torch.manual_seed(0)
        backbones.append(Backbone("tiny", (16, 16, 3), neuron, steps))
    (bursts, lif), activity = backbones, torch.rand(1, 8, 16, 16, 3)
    bursts_first.begin(lif)
    torch.testing.assert_close(lif(activity), bursts(activity))
    teacher = bursts_first.Teacher(lif)
    assert lif.spikes(activity)[2].unique().tolist() == [0, 1] and len(lif(activity)) == 4
    same = bursts.eval().last(bursts.spikes(activity))
    assert teacher(activity, 0.3 * same + 1).item() == pytest.approx(0, abs=1e-5)
    assert teacher(activity, -same).item() == pytest.approx(2 * bursts_first.PULL)


@pytest.mark.parametrize("steps_done", [3, 10])
def test_a_lif_run_resumes_from_either_part(tmp_path, monkeypatch, steps_done):
    classes = {str(label): photos(label, range(18)) for label in range(3)}
    recipe, steps = Recipe(backbone="tiny", neuron="lif", epochs=4, batch_size=16), []
    whole = train(classes, tmp_path / "whole.espk", recipe)
    assert whole.state.network.steps == 4
    assert {layer.burst for layer in whole.state.network.layers.values()} == {1}

    def interrupted(objective, *others, learn_batch=loop.learn_batch):
        if len(steps) == steps_done:
            raise KeyboardInterrupt
        steps.append(objective.backbone.blocks[0].how.steps)
        return learn_batch(objective, *others)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "learn_batch", interrupted)
        train(classes, tmp_path / "broken.espk", recipe)
    assert steps == ([1] * 9 + [4])[:steps_done]
    train(classes, tmp_path / "broken.espk", recipe, resume=True)
    assert (tmp_path / "broken.espk").read_bytes() == (tmp_path / "whole.espk").read_bytes()


def test_a_lif_run_of_one_step_still_ends_with_its_own_neurons(tmp_path):
    classes = {str(shape): drawings(shape, range(8)) for shape in range(2)}
    model = train(classes, tmp_path / "m.espk", Recipe(backbone="tiny", neuron="lif", epochs=1))
    assert {layer.burst for layer in model.state.network.layers.values()} == {1}


def test_an_update_rounds_the_first_layer_to_suit_photos(tmp_path, monkeypatch):
    def watched(module, *given, network=GraphModule.network):
        exact.append(module.tunable["0"].values()[0].detach().numpy())
        return network(module, *given)

    def error(weight, scale):
        kernels = torch.tensor(weight * scale - exact[0]).float().permute(3, 2, 0, 1)
        return functional.conv2d(unseen, kernels).square().mean().sqrt()

    exact, unseen = [], torch.tensor(np.array(photos(9, range(4)))).float().permute(0, 3, 1, 2)
    monkeypatch.setattr(GraphModule, "network", watched)
    monkeypatch.setattr(judging, "MOST_LOSS", 1)
    old, new = ({str(n): photos(n, range(20)) for n in part} for part in (range(4), range(4, 7)))
    train(old, tmp_path / "old", Recipe(backbone="tiny", epochs=2, batch_size=16))
    first = update(tmp_path / "old", new, tmp_path / "new", old=old).state.network.nodes[0]
    assert error(first.weight, first.scale) < 0.6 * error(*quantise(exact[0]))


@pytest.mark.parametrize(
    ("backbone", "make", "inputs"),
    [("medium", photos, 4 * 512 + 128), ("medium", drawings, 4 * 512), ("small", photos, 4 * 256)],
)
def test_a_larger_backbone_reads_two_layers_of_photos(tmp_path, backbone, make, inputs):
    classes = {str(label): make(label, range(20)) for label in range(3)}
    recipe = Recipe(backbone=backbone, epochs=3, batch_size=16, size=16)
    state = train(classes, tmp_path / "model.espk", recipe).state
    assert len(state.network.readout.weight) == inputs
    assert state.training["held_out_float_accuracy"] == state.training["held_out_accuracy"] == 1
