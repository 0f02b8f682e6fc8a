"""What holds for every method."""

import copy

import pytest
import torch
from streams import blobs, learner, scenario_for, stream, taught, weights
from torch import nn

from everspike.continual import METHODS, Method, Perceptron, Task
from everspike.continual.methods import describe, parse
from everspike.errors import InputError, ModelError
from everspike.nn import Backbone, Neuron, backbones
from everspike.training import loop

EVERY = [*METHODS, "ewc+lwf+replay", "si+features+der++"]


def answers(student):
    inputs = blobs(range(6), draw=1, count=2, shape=student.context.shape).inputs
    return student.scores(inputs, 0 if student.scenario == "task" else None)


@pytest.mark.parametrize("name", EVERY)
def test_a_seed_fixes_the_result_and_a_run_resumes_from_any_checkpoint(name, tmp_path, monkeypatch):
    whole = taught(name)

    # Start a new learner from the file after every third checkpoint, within tasks and between them.
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr("os.fsync", lambda _: None)
    path, stops = tmp_path / "learner", 0
    student = learner(name)
    while student.finished < 3:
        saves = iter(range(2))

        def save_then_stop(path, save=student.save, saves=saves):
            if next(saves, None) is None:
                save(path)
                raise KeyboardInterrupt

        student.save = save_then_stop
        try:
            for task in stream(student.scenario)[student.finished :]:
                student.learn(task, path)
        except KeyboardInterrupt:
            stops += 1
            student = learner(name)
            torch.rand(stops)
            student.load(path)
    assert stops >= 3
    assert torch.equal(weights(student), weights(whole))
    assert torch.equal(answers(student), answers(whole))


@pytest.mark.parametrize("scenario", ["class", "task"])
@pytest.mark.parametrize(
    ("name", "off"),
    [
        *((name, "strength=0") for name in ("ewc", "online-ewc", "si", "mas", "lwf", "features")),
        ("replay", "strength=0"),
        ("generative", "strength=0"),
        ("der++", "alpha=0:beta=0"),
    ],
)
def test_strength_zero_is_fine_tuning(name, off, scenario):
    bound = weights(taught("finetune", scenario, tasks=2))
    torch.testing.assert_close(weights(taught(f"{name}:{off}", scenario, tasks=2)), bound)
    assert not torch.allclose(weights(taught(name, scenario, tasks=2)), bound)


@pytest.mark.parametrize("name", [name for name in EVERY if scenario_for(name) == "class"])
def test_no_task_identity_reaches_a_class_incremental_test(name):
    student, test = taught(name), blobs(range(6), draw=1, count=3)
    with pytest.raises(InputError, match="hides which task"):
        student.predict(test.inputs, task=0)
    together = student.scores(test.inputs)
    assert together.shape == (18, 6)
    assert together.min() > -1e3
    # Nor can a method tell the task from the company that a sample keeps.
    torch.testing.assert_close(torch.cat([student.scores(x[None]) for x in test.inputs]), together)


class Recurrent(nn.Module):
    """A user's own spiking module: batch norm, and a layer that runs once for each step."""

    def __init__(self):
        super().__init__()
        self.first, self.norm, self.second = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Linear(8, 5)

    def forward(self, pictures):
        currents = self.norm(self.first(pictures[:, 0].permute(0, 3, 1, 2)))
        spikes = Neuron().run(currents[None] + 1, torch.tensor(1.0), 2)
        return sum(self.second(step.flatten(1)) for step in spikes)


@pytest.mark.parametrize("kind", ["backbone", "own"])
@pytest.mark.parametrize("name", METHODS)
def test_a_method_trains_a_backbone_and_a_users_own_module(name, kind, monkeypatch):
    monkeypatch.setitem(backbones.PLANS, "tiny", backbones.Plan(((16,), (16,)), 2, 8))
    torch.manual_seed(0)
    body = Backbone("tiny", (4, 4, 1), Neuron(burst=4), 1) if kind == "backbone" else Recurrent()
    student = learner(f"{name}:samples=2" if "ewc" in name else name, scenario_for(name), body)
    before = [weight.detach().clone() for weight in body.parameters()]
    for task in stream(count=4, shape=(1, 4, 4, 1))[:2]:
        student.learn(Task((task.inputs * 255).byte(), task.labels))
    assert not torch.equal(before[0], next(body.parameters())[: len(before[0])])
    assert answers(student)[:, :2].isfinite().all()


@pytest.mark.parametrize("name", ["finetune", "replay", "der++", "icarl", "expanse", "alade"])
def test_stored_samples_prevent_the_forgetting_that_fine_tuning_shows(name):
    test = blobs(range(6), draw=1)
    accuracy = (taught(name, epochs=8).predict(test.inputs) == test.labels).double().mean()
    assert accuracy < 0.7 if name == "finetune" else accuracy > 0.8


def test_labels_are_any_numbers_and_may_come_back():
    student = learner("replay", epochs=10)
    for labels in ([70, 3], [3, -5]):
        student.learn(blobs(labels))
    test = blobs([70, 3, -5], draw=1)
    assert student.predict(test.inputs).tolist() == test.labels.tolist()


def test_tasks_may_share_labels_when_their_identity_is_given():
    student = learner("progressive", epochs=10)
    for task in stream("domain"):
        student.learn(task)
    for number, test in enumerate(stream("domain", draw=1)):
        assert student.predict(test.inputs, number).tolist() == test.labels.tolist()
    with pytest.raises(InputError, match="needs a task from 0 to 2"):
        student.predict(test.inputs)


def test_a_users_own_method_joins_in():
    class Shrink(Method):
        def term(self, step):
            return 10 * step.logits.square().mean()

    shrunk, free = (answers(taught(methods, epochs=4)) for methods in ([Shrink()], "finetune"))
    assert shrunk.abs().mean() < free.abs().mean() / 2


@pytest.mark.parametrize(
    ("text", "scenario", "fault"),
    [
        ("ewk", "class", "unknown method 'ewk'"),
        ("ewc:power=2", "class", "no setting 'power'"),
        ("ewc:strength=-1", "class", "at least 0"),
        ("ewc:strength=nan", "class", "finite"),
        ("replay:memory=0", "class", "at least 1"),
        ("replay:memory=1.5", "class", "a whole number"),
        ("progressive", "class", "needs the task scenario"),
        ("la-maml+ewc", "class", "cannot be combined"),
        ("ewc", "online", "unknown scenario"),
    ],
)
def test_unusable_methods_are_refused(text, scenario, fault):
    with pytest.raises(InputError, match=fault):
        learner(text, scenario)


def test_another_seed_gives_another_result():
    body = learner("replay").net.body
    first, second = (taught("replay", body=copy.deepcopy(body), seed=seed) for seed in (0, 1))
    assert not torch.equal(weights(first), weights(second))


def test_a_description_reads_back():
    text = describe(parse("der+++ewc:strength=1e+20+lwf"))
    assert text.startswith("der++:alpha=") and "+ewc:strength=1e+20:" in text
    assert describe(parse(text)) == text


def test_another_learners_file_is_refused(tmp_path):
    taught("replay", tasks=1).save(tmp_path / "saved")
    with pytest.raises(ModelError, match="had methods = replay"):
        learner("ewc").load(tmp_path / "saved")
    with pytest.raises(ModelError, match="another network"):
        learner("replay", body=nn.Linear(6, 3)).load(tmp_path / "saved")
    (tmp_path / "saved").write_bytes(b"nothing")
    with pytest.raises(ModelError, match="damaged"):
        learner("replay").load(tmp_path / "saved")


@pytest.mark.parametrize("name", ["ewc+der++", "si", "la-maml", "icarl", "joint"])
def test_a_checkpoint_changes_device(name, tmp_path, monkeypatch):
    first = taught(name, tasks=1)
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
        first.save(tmp_path / "from a GPU")
    (second := learner(name)).load(tmp_path / "from a GPU")
    for task in stream()[1:]:
        second.learn(task)
    assert torch.equal(weights(second), weights(taught(name)))

    # The meta device stands in for a GPU: weights and importances go there, and samples stay.
    elsewhere = learner(name, body=Perceptron(6, (32,)).double().to("meta"))
    with pytest.warns(UserWarning, match="meta"):
        elsewhere.load(tmp_path / "from a GPU")
    for method in elsewhere.methods:
        held = {key: places(value) for key, value in method.state_dict().items() if places(value)}
        samples = "reservoir", "exemplars", "samples"
        assert held and held == {key: {"cpu" if key in samples else "meta"} for key in held}


def places(state):
    if isinstance(state, dict | list):
        return set().union(*map(places, state.values() if isinstance(state, dict) else state))
    return {state.device.type} if isinstance(state, torch.Tensor) else set()


def test_a_checkpoint_replaces_only_the_learners_own_file_and_stays_private(tmp_path):
    path, copied = tmp_path / "learner", tmp_path / "copy"
    path.write_bytes(b"a photo")
    student, tasks = learner("replay"), stream()
    with pytest.raises(ModelError, match="already exists"):
        student.learn(tasks[0], path)
    assert path.read_bytes() == b"a photo" and not student.tasks
    student.learn(tasks[0], path, force=True)
    path.chmod(0o600)
    (student := learner("replay")).load(path)
    student.learn(tasks[1], path)
    student.save(copied)
    assert [each.stat().st_mode & 0o777 for each in (path, copied)] == [0o600, 0o600]
