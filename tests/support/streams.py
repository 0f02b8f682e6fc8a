"""Tiny streams of tasks in float64, and bodies to learn them with."""

import torch
from torch import nn

from everspike.continual import METHODS, Learner, Perceptron, Task
from everspike.continual.methods import parse

SMALL = {
    "expanse": {"units": 3, "memory": 12, "clean_epochs": 1},
    "alade": {"memory": 12, "head_epochs": 4},
    "generative": {"hidden": 8, "latents": 2},
    **{name: {"memory": 12} for name in ("replay", "icarl", "der++", "la-maml")},
}


def blobs(labels, count=8, draw=0, shape=(6,)):
    """Each label is a cloud about a corner of its own, from 0 to 1."""
    noise = torch.Generator().manual_seed(1000 * draw + labels[0])
    clouds = []
    for label in labels:
        corner = torch.rand(shape, generator=torch.Generator().manual_seed(label)).round()
        clouds.append(0.8 * corner + 0.2 * torch.rand(count, *shape, generator=noise))
    return Task(torch.cat(clouds).double(), torch.tensor(labels).repeat_interleave(count))


def stream(scenario="class", **options):
    tasks = [blobs(labels, **options) for labels in ([0, 1], [2, 3], [4, 5])]
    return [Task(t.inputs, t.labels % 2) for t in tasks] if scenario == "domain" else tasks


def scenario_for(name):
    return "class" if name not in METHODS else METHODS[name].scenarios[0]


def learner(name, scenario=None, body=None, seed=0, **options):
    torch.manual_seed(seed)
    body = Perceptron(6, (32,)).double() if body is None else body
    options = {"epochs": 1, "batch_size": 8, "rate": 0.02, **options}
    methods = parse(name, SMALL) if isinstance(name, str) else name
    return Learner(body, methods, scenario or scenario_for(str(name)), seed=seed, **options)


def taught(name, scenario=None, tasks=3, **options):
    student = learner(name, scenario, **options)
    for task in stream(student.scenario)[:tasks]:
        student.learn(task)
    return student


def weights(student):
    return torch.cat([values.flatten() for values in student.net.state_dict().values()])


def plain():
    """No parameters, so the network is its linear head."""
    body = nn.Identity()
    body.unused = nn.Parameter(torch.empty(0, dtype=torch.float64), requires_grad=False)
    return body
