"""Each method against its equations, in float64."""

import itertools
from collections import Counter
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from streams import blobs, learner, plain, stream, taught, weights
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from everspike.continual import Method, Perceptron, Task, growth, sensitivity
from everspike.continual.memory import Reservoir
from everspike.continual.methods import ewc, parse
from everspike.errors import InputError
from everspike.nn import Backbone, Neuron, backbones
from everspike.training.rehearsal import Alignment, distil, herd

SGD = torch.optim.SGD


class Watch(Method):
    """Calls `look(step)` once the gradients are there."""

    def __init__(self, look):
        self.look = look

    def after_backward(self, step):
        self.look(step)


def watched(student, look):
    student.methods.append(Watch(look))
    return student


def gradients(student):
    return {name: weight.grad.clone() for name, weight in student.net.trained().items()}


def test_the_perceptron_is_made_of_the_one_neuron():
    torch.manual_seed(0)
    body, inputs = Perceptron(5, (400,)).double(), 3 * torch.randn(9, 5).double()
    neuron, (layer,) = Neuron(burst=4, gradient="surrogate"), body.layers
    defined = neuron.run(layer((inputs - 0.3) * 4)[None], torch.tensor(1.0), 1)[0]
    assert torch.equal(body(inputs), defined)
    assert defined.unique().tolist() == [0, 1, 2, 3, 4]
    assert_close(
        *(torch.autograd.grad(s.square().sum(), layer.weight) for s in (body(inputs), defined))
    )


def test_joint_training_sees_everything_in_the_steps_of_fine_tuning():
    batches = {"finetune": [], "joint": []}
    for name, seen in batches.items():
        student = watched(learner(name), lambda step, seen=seen: seen.append(step.batch.labels))
        for task in stream():
            student.learn(task)
    assert len(batches["joint"]) == len(batches["finetune"]) == 6
    assert torch.cat(batches["joint"][-2:]).bincount().tolist() == [8] * 6


@pytest.mark.parametrize("dense", [True, False])
def test_importances_of_a_linear_softmax(dense, monkeypatch):
    if not dense:
        monkeypatch.setattr(sensitivity, "_through_dense_layers", lambda *_: None)
    student, task = learner("ewc+mas", body=plain()), blobs([0, 1, 2])
    student.learn(task)
    logits = student.scores(task.inputs)
    chances, (fisher, mas) = logits.softmax(1), (m.importance for m in student.methods)
    assert_close(fisher["head.0.weight"], (chances * (1 - chances)).T @ task.inputs**2 / 24)
    assert_close(fisher["head.0.bias"], (chances * (1 - chances)).mean(0))
    assert_close(
        mas["head.0.weight"], (2 * logits[:, :, None] * task.inputs[:, None]).abs().mean(0)
    )


def test_the_dense_short_cut_equals_one_sample_at_a_time(monkeypatch):
    body = nn.Sequential(Perceptron(6, (7,)), nn.Linear(7, 5), nn.ReLU(inplace=True)).double()
    student, task = taught("finetune", "task", tasks=2, body=body), stream()[1]
    monkeypatch.setattr(sensitivity, "_singly", None)
    quick = ewc.fisher(student.context, task)
    monkeypatch.undo()
    monkeypatch.setattr(sensitivity, "_through_dense_layers", lambda *_: None)
    assert_close(quick, ewc.fisher(student.context, task))
    assert not quick["head.0.weight"].any() and quick["head.1.weight"].any()


def test_with_many_classes_the_fisher_information_is_drawn_without_bias(monkeypatch):
    student, task = taught("finetune", tasks=2, body=plain()), blobs([0, 1, 2, 3], count=2000)
    exact = ewc.fisher(student.context, task)
    monkeypatch.setattr(ewc, "MOST_SUMMED", 1)
    assert_close(ewc.fisher(student.context, task), exact, rtol=0.1, atol=0.002)


@pytest.mark.parametrize("online", [False, True])
def test_ewc_adds_the_gradient_of_its_penalty(online):
    student = learner("online-ewc:strength=3:decay=0.5" if online else "ewc:strength=3")
    ends = []
    for task in stream()[:2]:
        student.learn(task)
        ends.append(
            (
                ewc.fisher(student.context, task),
                {n: w.clone().detach() for n, w in student.net.trained().items()},
            )
        )
    penalty, trained = 0, student.net.trained()
    for weight in trained.values():
        weight.data += torch.randn_like(weight)
        weight.grad = torch.zeros_like(weight)
    for share, (fisher, anchors) in zip([0.5 if online else 1, 1], ends, strict=True):
        for name, values in fisher.items():
            anchor = ends[-1][1][name] if online else anchors[name]
            penalty += 3 / 2 * share * (values * (trained[name] - anchor) ** 2).sum()
    with torch.no_grad():
        student.methods[0].before_update(SimpleNamespace(context=student.context))
    assert_close(
        [*gradients(student).values()], [*torch.autograd.grad(penalty, [*trained.values()])]
    )


def test_si_under_plain_sgd_sums_the_rate_times_squared_gradients():
    student, seen = learner("si", body=plain(), optimizer=SGD, rate=0.5, epochs=2), []
    watched(student, lambda _: seen.append((gradients(student), weights(student)))).learn(
        stream()[0]
    )
    rates = [0.5 * (1 - step / 4) for step in range(4)]
    path = sum(rate * g["head.0.weight"] ** 2 for rate, (g, _) in zip(rates, seen, strict=True))
    moved = (weights(student) - seen[0][1])[:12].view(2, 6)
    assert_close(student.methods[0].importance["head.0.weight"], path / (moved**2 + 0.1))


def test_the_gradient_of_target_distillation():
    torch.manual_seed(0)
    logits, old = torch.randn(1, 5).double().requires_grad_(), torch.randn(1, 5).double()
    (gradient,) = torch.autograd.grad(distil(logits, old, 2), logits)
    assert_close(gradient, 2 * ((logits / 2).softmax(1) - (old / 2).softmax(1)))


@pytest.mark.parametrize("name", ["lwf", "features"])
def test_distillation_starts_at_rest_and_its_teacher_stays_put(name):
    student, pulls = taught(name, tasks=1), []
    before = weights(student)

    class Probe(Method):
        def term(self, step):
            named, term = student.net.trained(), student.methods[0].term(step)
            sent = torch.autograd.grad(term, [*named.values()], None, True, materialize_grads=True)
            pulls.append({name: float(g.abs().max()) for name, g in zip(named, sent, strict=True)})
            assert torch.equal(weights(SimpleNamespace(net=student.context.teacher)), before)
            assert not student.context.teacher.training
            return 0.0

    student.methods.append(Probe())
    student.learn(stream()[1])
    assert max(pulls[0].values()) < 1e-12 < pulls[1]["body.layers.0.weight"]
    if name == "features":
        assert pulls[1]["head.0.weight"] == pulls[1]["head.1.weight"] == 0
        assert torch.equal(student.net.head[0].bias, before[-2:])


@pytest.mark.parametrize("cuts", [[4], [1, 1, 1, 1], [3, 1]])
def test_a_reservoir_keeps_each_sample_with_equal_chance(cuts):
    kept = Counter()
    for third, fourth in itertools.product(range(3), range(4)):
        draws = {3: third, 4: fourth}
        random = SimpleNamespace(integers=lambda limits, draws=draws: [draws[n] for n in limits])
        reservoir = Reservoir(2)
        for part in torch.arange(4).split(cuts):
            reservoir.offer(Task(part, part), random)
        kept.update(reservoir.columns[1].tolist())
    assert kept == dict.fromkeys(range(4), 6)


def test_replay_counts_across_tasks_and_stores_samples_unaugmented():
    student = taught("replay", epochs=2, augment=lambda inputs, _: inputs + 5)
    assert student.methods[0].reservoir.offered == 48
    assert student.methods[0].reservoir.columns[0].max() <= 1


def test_replay_minimises_the_mean_over_the_joined_batch():
    checked = []

    class Probe(Method):
        def blend(self, loss, step):
            for stored, _ in step.recalled.values():
                labels = torch.cat([step.batch.labels, stored.labels])
                checked.append(loss - functional.cross_entropy(step.logits, labels))
            return loss

    taught([*parse("replay"), Probe()])
    assert len(checked) == 5 and max(map(abs, checked)) < 1e-12


def test_herding_follows_its_definition():
    torch.manual_seed(0)
    raw = torch.randn(30, 4).double() + 1
    features, chosen = functional.normalize(raw), []
    centre = functional.normalize(features.mean(0), dim=0)
    for k in range(1, 9):
        distances = (centre - (features + features[chosen].sum(0)) / k).norm(dim=1)
        distances[chosen] = torch.inf
        chosen.append(int(distances.argmin()))
        assert herd(raw, k).tolist() == chosen


def test_icarl_shrinks_from_the_end_and_measures_its_means_again():
    student = taught("icarl", tasks=1)
    first = student.methods[0].exemplars.inputs[0]
    student.learn(stream()[1])
    stored, test = student.methods[0].exemplars.inputs, blobs(range(4), draw=1).inputs
    assert len(first) == 6 and torch.equal(stored[0], first[:3])
    unit = partial(functional.normalize, dim=-1)
    means = torch.stack([unit(unit(student.context.features(inputs)).mean(0)) for inputs in stored])
    assert_close(
        student.scores(test), -(unit(student.context.features(test))[:, None] - means).norm(dim=2)
    )


@pytest.mark.parametrize("name", ["icarl", "alade", "expanse"])
def test_a_memory_without_room_for_each_class_is_refused(name):
    student = taught(f"{name}:memory=3", tasks=1)
    before = weights(student)
    with pytest.raises(InputError, match="3 samples cannot hold 4 classes"):
        student.learn(stream()[1])
    assert student.labels == [0, 1] and torch.equal(weights(student), before)


def test_generative_replay_begins_as_fine_tuning_and_then_dreams_of_old_classes():
    student, dreams = taught("generative", tasks=1), []
    assert_close(weights(student), weights(taught("finetune", tasks=1)))
    watched(student, lambda step: dreams.extend(d.labels for d, _ in step.recalled.values()))
    student.learn(stream()[1])
    assert len(dreams) == 2 and torch.cat(dreams).max() < 2


def test_der_keeps_raw_logits_as_they_first_were():
    student, first = learner("der++:memory=20"), {}

    def note(step):
        for sample, logits in zip(step.batch.inputs, step.logits, strict=False):
            first[tuple(sample.tolist())] = logits.detach()

    for task in stream():
        watched(student, note).learn(task)
    inputs, _, logits = student.methods[0].reservoir.columns
    assert not logits.requires_grad and logits.isnan().any()
    for sample, stored in zip(inputs, logits, strict=True):
        assert torch.equal(stored[~stored.isnan()], first[tuple(sample.tolist())])


@pytest.mark.parametrize("pieces", [1, 2])
def test_la_maml_matches_autograd_through_its_look_ahead(pieces):
    student, seen = (
        learner(f"la-maml:pieces={pieces}:rate=0.2:meta_rate=5:clip=1e9", body=plain()),
        [],
    )
    student.context.augment = lambda inputs, _: seen.append((inputs, weights(student))) or inputs
    task = blobs([0, 1], count=4)
    student.learn(task)
    ((inputs, start),) = seen
    labels = task.labels[torch.cdist(inputs, task.inputs).argmin(1)]

    def loss(u, rows):
        return functional.cross_entropy(inputs[rows] @ u[:12].view(2, 6).T + u[12:], labels[rows])

    rates, meta = torch.full_like(start, 0.2).requires_grad_(), 0
    ahead = start.requires_grad_()
    for rows in torch.arange(8).chunk(pieces):
        ahead = ahead - rates * torch.autograd.grad(loss(ahead, rows), ahead)[0]
        meta = meta + loss(ahead, slice(None)) / pieces
    by_rate, by_weight = torch.autograd.grad(meta, [rates, start])
    rates = rates - 5 * by_rate
    assert_close(torch.cat([a.flatten() for a in student.methods[0].rates.values()]), rates)
    assert_close(weights(student), start - rates.relu() * by_weight)


@pytest.fixture(params=["chain", "shortcuts", "own"])
def normed_body(request, monkeypatch):
    """A body with batch norm, and the shape that it takes."""
    torch.manual_seed(0)
    if request.param == "own":
        layers = nn.Conv2d(1, 3, 3), nn.BatchNorm2d(3), nn.Tanh(), nn.Flatten(), nn.Linear(12, 5)
        return nn.Sequential(*layers), (1, 4, 4)
    plan = backbones.Plan(((16,), (32,)), 2, 8, shortcuts=request.param == "shortcuts")
    monkeypatch.setitem(backbones.PLANS, "tiny", plan)
    return Backbone("tiny", (4, 4, 1), Neuron(burst=4), 1), (1, 4, 4, 1)


def test_progressive_columns_forget_exactly_nothing(normed_body):
    body, shape = normed_body
    student, test, earlier = (
        learner("progressive", body=body),
        blobs([0, 3], shape=shape).inputs,
        [],
    )
    for number, task in enumerate(stream(shape=shape)):
        student.learn(task)
        earlier.append(student.scores(test, number)[:, -2:])
    for number, logits in enumerate(earlier):
        assert torch.equal(student.scores(test, number)[:, 2 * number :][:, :2], logits)


def test_a_progressive_column_reads_the_earlier_ones():
    body = nn.Sequential(nn.Linear(6, 4), nn.Tanh(), nn.Linear(4, 3)).double()
    student, inputs = taught("progressive", body=body), blobs([0]).inputs
    columns = student.net.body.columns
    hidden = torch.cat([column[:2](inputs) for column in columns], 1)
    assert columns[2][0].weight.shape == (4, 6)
    assert_close(student.context.features(inputs)[:, 6:], columns[2][2](hidden))


def test_widening_leaves_old_logits_alone_and_step_one_leaves_old_weights(normed_body):
    body, shape = normed_body
    decaying = partial(SGD, momentum=0.9, weight_decay=0.5)
    student = learner("expanse:units=16:clean_epochs=3", body=body, optimizer=decaying)
    first, second, _ = stream(shape=shape)
    student.learn(first)
    before, widths = student.scores(first.inputs), [len(x.weight) for x in growth.layers_of(body)]

    def stop_at_step_two(_):
        if student.methods[0].second:
            raise KeyboardInterrupt

    student.methods[0].recall = stop_at_step_two
    with pytest.raises(KeyboardInterrupt):
        student.learn(second)
    assert [len(layer.weight) - 16 for layer in growth.layers_of(body)] == widths
    assert_close(student.scores(first.inputs)[:, :2], before)


def test_a_body_that_widening_would_change_is_refused():
    body = nn.Sequential(nn.Linear(6, 4), nn.LayerNorm(4), nn.Linear(4, 3)).double()
    with pytest.raises(InputError, match="cannot widen"):
        taught("expanse", body=body)


def test_alade_suppresses_old_features_in_step_one_and_drops_its_offset_in_tests():
    student, blocks = taught("alade", tasks=1), []
    old = [weight.clone() for weight in student.net.body.parameters()]
    watched(student, lambda _: blocks.append(student.net.head[1].weight.clone())).learn(stream()[1])
    assert len(blocks) == 3
    assert not any(block[:, :32].any() for block in blocks) and blocks[-1][:, 32:].all()
    assert student.net.head[1].weight[:, :32].all()
    assert all(map(torch.equal, old, student.net.body.parameters()))
    assert student.methods[0].alignment.offset != 0
    inputs = stream()[0].inputs
    assert torch.equal(student.scores(inputs), student.net(inputs)[1])


def test_alades_offset_follows_the_gap():
    alignment, offsets = Alignment(), []
    # First; falling fast; stalled; growing; barely fallen; a change of sign.
    for gap in (4, 2, 1.9, 2.1, 2.09, -1):
        alignment.follow(gap)
        offsets.append(alignment.offset)
    np.testing.assert_allclose(offsets, [4, 4, 5.9, 6.1, 6.1, 5.1])
