import math
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from streams import blobs
from torch import nn
from torch.nn import functional

from everspike.continual.federation import Federation, fedavg, fedlec, skewed

CLIENTS = [blobs(labels, count) for labels, count in (([0, 1, 2], 8), ([1, 2, 3], 6), ([3, 0], 7))]
CLIENTS = [type(each)(each.inputs * 255, each.labels) for each in CLIENTS]


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.BatchNorm1d(6), nn.Linear(6, 4)).double()


def test_fedlec_with_equal_shares_and_zero_logits_is_log_k():
    loss = fedlec(torch.zeros(6, 4), torch.arange(6) % 4, torch.full((4,), 0.25), None)
    assert loss.item() == pytest.approx(math.log(4))


def test_fedlec_by_hand():
    logits, labels = torch.tensor([[1.0, 0, 2, 0], [3, 0, 0, 0]]), torch.tensor([0, 1])
    loss = fedlec(logits, labels, torch.tensor([0.75, 0.25, 0, 0]), lambda: torch.zeros(2, 4))
    calibration = 0.75 * math.log((1 + math.exp(3) / 3) / 2) + 0.25 * math.log((1 + 1) / 2)
    divergence = (math.log(0.5) + math.log(1 + math.exp(2)) - 1) / 2
    expected = functional.cross_entropy(logits, labels) + 0.005 * calibration + 0.1 * divergence
    assert loss.item() == pytest.approx(expected.item())


def test_a_round_averages_weights_and_statistics_by_sample_counts():
    plan, together, wanted = Federation(rounds=1, turnout=1, rate=0.1), network(), []
    for client in CLIENTS:
        plan.train(alone := network(), [client], 4)
        wanted.append({key: value * len(client) / 56 for key, value in alone.state_dict().items()})
    values = 4 * 6 + 6 * 4 + 4
    assert plan.train(together, CLIENTS, 4) == 3 * 2 * values * 8
    for key in ("0.running_mean", "0.weight", "1.weight"):
        torch.testing.assert_close(together.state_dict()[key], sum(each[key] for each in wanted))


@pytest.mark.parametrize("loss", [fedavg, fedlec])
def test_clients_that_each_lack_classes_learn_them_all(loss):
    shared, test = network()[1], blobs(range(4), draw=1)
    Federation(loss, rounds=20, turnout=1, epochs=10, batch_size=8, rate=0.1).train(
        shared, CLIENTS, 4
    )
    assert (shared(test.inputs).argmax(1) == test.labels).double().mean() > 0.9


def test_skewed_labels_deal_every_sample_once_and_unevenly():
    labels = np.arange(5000) % 5
    parts = skewed(labels, 10, 0.5, np.random.default_rng(0))
    assert sorted(np.concatenate(parts)) == list(range(5000))
    counts = np.array([np.bincount(labels[rows], minlength=5) for rows in parts])
    assert counts.std() > 50  # an even deal would give about 10


def test_two_processes_train_what_one_does(tmp_path):
    plan, start = Federation(fedlec, rounds=3, turnout=1, rate=0.1), network()
    torch.save((plan, start, CLIENTS), tmp_path / "given")
    script = (
        "import sys, torch\n"
        "rank, folder = int(sys.argv[1]), sys.argv[2]\n"
        "torch.distributed.init_process_group('gloo', f'file://{folder}/meet', None, 2, rank)\n"
        "plan, network, clients = torch.load(f'{folder}/given', weights_only=False)\n"
        "plan.train(network, clients, 4)\n"
        "torch.save(network.state_dict(), f'{folder}/{rank}')\n"
    )
    loopback = {**os.environ, "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    commands = ([sys.executable, "-c", script, str(rank), tmp_path] for rank in range(2))
    workers = [subprocess.Popen(command, env=loopback) for command in commands]
    plan.train(start, CLIENTS, 4)
    assert [worker.wait(300) for worker in workers] == [0, 0]
    for rank in "01":
        torch.testing.assert_close(torch.load(tmp_path / rank), start.state_dict())
