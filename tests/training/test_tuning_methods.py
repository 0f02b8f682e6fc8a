"""The few-shot methods that turn their samples or go on training, against their equations."""

import math
from copy import deepcopy

import numpy as np
import pytest
import torch
from samples import write_drawings
from torch.nn import functional

from everspike.bench.datasets import protocols
from everspike.bench.fewshot import measures, networks
from everspike.bench.fewshot.comparison import entrants
from everspike.errors import InputError
from everspike.nn import Backbone, Neuron
from everspike.training import Recipe, methods
from everspike.training.augment import turn, turn_each
from everspike.training.base_stage import Examples
from everspike.training.methods import alade, asp, bidist, s3c, savc, warp


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """A method at its base stage, with one class to learn and the test samples."""
    folder = tmp_path_factory.mktemp("methods")
    protocol = protocols.load("folder", write_drawings(folder / "data", range(5), range(12)))
    ((name,), _), shots = protocol.increments, protocol.draw(0)

    def start(method, backbone="tiny"):
        network = methods.find(method).network or method
        recipe = Recipe(network, backbone, epochs=6, size=16).settled(protocol.kind)
        stage = networks.obtain(folder / f"{network}.espk", recipe, protocol, "cpu")
        asked = stage.labelled(list(protocol.test.values()))[0]
        found = methods.find(method)(stage, recipe.record())
        return found, {name: Examples(stage, shots[name])}, asked

    return start


def test_turns_are_numpys_and_an_oblong_gets_four_different_ones():
    frames = torch.rand(2, 4, 3, 3, 1)
    turned = turn_each(frames, torch.arange(4))
    for count in range(4):
        assert np.array_equal(turned[:, count], np.rot90(frames[:, count], count, (1, 2)))
    oblong = torch.arange(6).view(1, 1, 2, 3, 1)
    assert sorted(int(turn(oblong, count)[0, 0, 0, 0]) for count in range(4)) == [0, 2, 3, 5]


def test_warp_keeps_the_weights_and_never_moves_what_is_frozen(started):
    method, new, _ = started("warp")
    for own, plain in zip(
        method.backbone.blocks, method.base.objective.backbone.blocks, strict=True
    ):
        torch.testing.assert_close(own.weight, plain.weight, atol=1e-5, rtol=0)
    before, frozen = deepcopy(warp.coefficients(method.backbone)), method.frozen
    assert torch.cat([*map(torch.flatten, frozen)]).float().mean() == pytest.approx(0.1, abs=1e-3)
    method.learn(new)
    after = warp.coefficients(method.backbone)
    for old, now, mask, grown in zip(before, after, frozen, method.frozen, strict=True):
        assert torch.equal(old[mask], now[mask]) and not torch.equal(old, now)
        assert grown[mask].all()
    method.reset()
    assert all(map(torch.equal, before, warp.coefficients(method.backbone)))


def test_warps_basis_is_that_of_the_patches():
    backbone = Backbone("tiny", (8, 8, 1), Neuron(burst=4), 1).eval()
    warp.rotate(backbone, backbone.blocks[:1], [torch.ones(1, 1, 8, 8, 1)])
    padded = np.pad(np.ones((8, 8)), 1)
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).reshape(64, 9)
    vectors = backbone.blocks[0].parametrizations.weight[0].vectors.numpy()
    moment = vectors.T @ patches.T @ patches @ vectors
    np.testing.assert_allclose(moment, np.diag(moment.diagonal()), atol=1e-3)


def test_warp_adds_the_sizes_of_gradients_and_not_the_gradients():
    entries = torch.ones(10, requires_grad=True)
    (mask,) = warp.important([5 * entries[0] + entries[1], -5 * entries[0] + entries[1]], [entries])
    assert mask.tolist() == [True] + [False] * 9


def test_s3c_draws_rows_in_training_alone(started):
    torch.manual_seed(0)
    assert s3c.drawn(*torch.zeros(2, 50, 4, 500)).std() == pytest.approx(0.01815, rel=0.01)
    method, new, asked = started("s3c")
    method.learn(new)
    assert np.array_equal(method.scores(asked), method.scores(asked))
    assert measures.stored_bytes(method) == 4 * 4 * 64 * (1 + 4 + 4)


def test_each_turn_meets_its_own_row():
    features, rows = np.array([[[2.0, 0], [0, 3]]]), np.array([np.eye(2), np.eye(2)[::-1]])
    np.testing.assert_allclose(s3c.agreement(features, rows), [[1, 0]])


@pytest.mark.parametrize("positives", [1, 5])
def test_savcs_positives_do_not_compete(positives):
    positive = torch.arange(positives + 7)[None] < positives
    loss = savc.contrast(torch.full(positive.shape, 0.3), positive)
    assert loss.item() == pytest.approx(math.log(1 + 7))


def test_savc_queues_virtual_labels_and_its_copy_follows_slowly():
    torch.manual_seed(0)
    objective = savc.VirtualContrast(Backbone("tiny", (8, 8, 1), Neuron(burst=4), 1), 3)
    bias = objective.backbone.linear.bias.detach().clone()
    objective.backbone.linear.bias.data += 1
    objective(torch.rand(1, 8, 8, 8, 1), torch.tensor([2, 0]).repeat_interleave(4)).backward()
    assert objective.queued[:5].tolist() == [2, 5, 0, 3, -1]
    torch.testing.assert_close(objective.follower[0].linear.bias, bias + 0.005)
    assert all(each.grad is None for each in objective.follower.parameters())


def test_bidists_teacher_by_hand():
    first, previous = torch.tensor([[16 * math.log(3), 0]]), torch.zeros(1, 2)
    assert bidist.distillation(first, first, previous, torch.ones(1)) == 0
    halfway = bidist.distillation(first / 2, first, previous, torch.tensor([0.5]))
    assert halfway.item() == pytest.approx(0, abs=1e-4)
    expected = 256 * (0.75 * math.log(1.5) + 0.25 * math.log(0.5))
    loss = bidist.distillation(previous, first, previous, torch.ones(1))
    assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_bidist_tunes_the_last_layers_and_keeps_a_sample_of_each_class(started, monkeypatch):
    monkeypatch.setattr(bidist, "STEPS", 3)
    method, new, _ = started("bidist")
    method.learn(new)
    pairs = list(zip(method.backbone.blocks, method.base.objective.backbone.blocks, strict=True))
    assert [torch.equal(a.weight, b.weight) for a, b in pairs] == [True] * 4 + [False] * 2
    assert all(torch.equal(a.mean, b.mean) for a, b in pairs)
    (examples,) = new.values()
    nearest = functional.cosine_similarity(
        features := method.on_engine(method.backbone, examples.frames), features.mean(0)
    )
    assert len(method.stored) == 4
    assert np.array_equal(method.stored[-1], examples.frames[nearest.argmax()])


def test_alade_keeps_old_features_from_new_classes_and_old_extractors_as_they_are(
    started, monkeypatch
):
    monkeypatch.setattr(alade, "STEPS", 3)
    method, new, asked = started("alade")
    heads, extend = [], method.extend
    monkeypatch.setattr(method, "extend", lambda *given: heads.append(extend(*given)))
    method.learn(new)
    first = deepcopy(method.added[0].state_dict())
    method.learn(new)
    assert all(map(torch.equal, first.values(), method.added[0].state_dict().values()))
    assert not heads[1][4:, :128].any() and heads[1][4:, 128:].all()
    assert method.passes == 3 and method.scores(asked).shape[1] == 5


def test_an_increment_of_asp_changes_only_the_usual_prompt_and_new_rows(started, monkeypatch):
    monkeypatch.setattr(asp, "EPOCHS", 1)
    method, new, asked = started("asp", "spikingformer")
    before, rows = deepcopy(method.prompts.state_dict()), method.rows
    assert before["learned"].any()
    method.learn(new)
    after = method.prompts.state_dict()
    assert [name for name in before if not torch.equal(before[name], after[name])] == ["usual"]
    features = torch.from_numpy(next(iter(new.values())).features).float()
    wanted = 0.99 * before["usual"] + 0.01 * method.prompts.distribution(features).mean.mean(0)
    torch.testing.assert_close(after["usual"], wanted)
    assert torch.equal(method.rows[:-1], rows)
    assert np.array_equal(method.scores(asked), method.scores(asked))


@pytest.mark.parametrize(
    ("name", "cause"), [("asp", "--backbone spikingformer"), ("whitened+fact", "its own network")]
)
def test_a_method_on_a_network_that_it_cannot_use_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        entrants([name], None)
