"""Federated training: FedAvg (McMahan et al. 2017), and FedLEC's loss (Yu et al. 2025).

Each round, some clients copy the shared network and train it on their own data. Their weights are
then averaged in proportion to their sample counts.
"""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.continual import flower
from everspike.continual.net import frozen
from everspike.continual.task import Task
from everspike.errors import InputError
from everspike.training import loop

CALIBRATION_WEIGHT = 0.005
DISTILLATION_WEIGHT = 0.1

LocalLoss = Callable[[Tensor, Tensor, Tensor, Callable[[], Tensor]], Tensor]
"""From a batch's logits and labels, the client's class shares, and the shared network's logits."""


def fedavg(logits: Tensor, labels: Tensor, shares: Tensor, shared: Callable[[], Tensor]) -> Tensor:
    return functional.cross_entropy(logits, labels)


def fedlec(logits: Tensor, labels: Tensor, shares: Tensor, shared: Callable[[], Tensor]) -> Tensor:
    """CE + 0.005 G + 0.1 D. With K classes of shares p, and m_ic = 1 unless sample i is a c:

    G = sum_c p_c log(mean_i exp(m_ic (z_ic - log(K p_c))))
    D = KL(softmax of the shared logits || softmax of z), over the classes that the client lacks
    """
    held, classes = shares > 0, len(shares)
    others = 1 - functional.one_hot(labels, classes)[:, held]
    excess = others * (logits[:, held] - (classes * shares[held]).log())
    calibration = shares[held] @ (excess.logsumexp(0) - math.log(len(labels)))
    loss = functional.cross_entropy(logits, labels) + CALIBRATION_WEIGHT * calibration
    if (~held).sum() < 2:
        return loss
    own, target = (each[:, ~held].log_softmax(1) for each in (logits, shared()))
    divergence = functional.kl_div(own, target, reduction="batchmean", log_target=True)
    return loss + DISTILLATION_WEIGHT * divergence


def skewed(
    labels: np.ndarray, clients: int, concentration: float, random: np.random.Generator
) -> list[np.ndarray]:
    """Each client's rows. Every class is dealt out in shares drawn from a Dirichlet."""
    owners = np.empty(len(labels), np.int64)
    for label in np.unique(labels):
        rows, shares = np.flatnonzero(labels == label), random.dirichlet([concentration] * clients)
        owners[rows] = random.choice(clients, len(rows), p=shares)
    return [np.flatnonzero(owners == client) for client in range(clients)]


@dataclass(frozen=True)
class Federation:
    loss: LocalLoss = fedavg
    rounds: int = 20
    turnout: float = 0.2
    """The share of the clients that train in a round."""
    epochs: int = 1
    batch_size: int = 64
    rate: float = 1e-3
    """Adam's. It falls in a straight line over the rounds."""
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.rounds, self.epochs, self.batch_size) < 1 or not 0 < self.turnout <= 1:
            raise InputError("a federation needs a round, an epoch, a batch and some turnout")

    def train(self, network: nn.Module, clients: Sequence[Task], classes: int) -> int:
        """Train `network`, which maps uint8 inputs over 255 to logits, in place. Returns the bytes
        that would travel: each client that takes part gets the weights, and sends its own back."""
        able = [number for number, client in enumerate(clients) if len(client)]
        count = min(max(round(self.turnout * len(clients)), 1), len(able))
        draws = (np.random.default_rng([self.seed, number]) for number in range(self.rounds))
        turns = [random.choice(able, count, replace=False).tolist() for random in draws]

        def train(arrays: flower.Arrays, number: int, client: int) -> tuple[flower.Arrays, int]:
            shared = _holding(copy.deepcopy(network), arrays)
            local = self.local(shared, clients[client], classes, number, client)
            return _arrays(local), len(clients[client])

        _holding(network, arrays := flower.average(_arrays(network), train, turns, len(clients)))
        return 2 * count * self.rounds * sum(values.nbytes for values in arrays)

    def local(
        self, network: nn.Module, data: Task, classes: int, number: int, client: int
    ) -> nn.Module:
        """A copy of the shared network, after one client's training in that round."""
        local, shared = copy.deepcopy(network).train(), frozen(network)
        like = next(local.parameters())
        weights = [weight for weight in local.parameters() if weight.requires_grad]
        optimizer = torch.optim.Adam(weights, self.rate * (1 - number / self.rounds), fused=True)
        shares = (data.labels.bincount(minlength=classes) / len(data)).to(like)
        random = np.random.default_rng(loop.seed_torch(self.seed, number, client))
        for _ in range(self.epochs):
            batches = max(len(data) // self.batch_size, 1)
            for rows in np.array_split(random.permutation(len(data)), batches):
                inputs, labels = data.inputs[rows].to(like) / 255, data.labels[rows].to(like.device)
                optimizer.zero_grad()
                self.loss(local(inputs), labels, shares, partial(shared, inputs)).backward()
                optimizer.step()
        return local


def _travelling(network: nn.Module) -> list[Tensor]:
    """The trained weights, and statistics such as batch norm's."""
    held = {name for name, weight in network.named_parameters() if not weight.requires_grad}
    state = network.state_dict().items()
    return [values for name, values in state if name not in held and values.is_floating_point()]


def _arrays(network: nn.Module) -> flower.Arrays:
    return [values.cpu().numpy() for values in _travelling(network)]


def _holding(network: nn.Module, arrays: flower.Arrays) -> nn.Module:
    for values, given in zip(_travelling(network), arrays, strict=True):
        values.copy_(torch.tensor(given))
    return network
