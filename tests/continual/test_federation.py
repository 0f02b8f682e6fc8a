import math
import sys

import numpy as np
import pytest
import torch
from streams import blobs
from torch import nn
from torch.nn import functional

from everspike.continual.federation import Federation, fedlec, skewed
from everspike.errors import EverspikeError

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
    for number, client in enumerate(CLIENTS):
        alone = plan.local(network(), client, 4, 0, number)
        wanted.append({key: value * len(client) / 56 for key, value in alone.state_dict().items()})
    values = 4 * 6 + 6 * 4 + 4
    assert plan.train(together, CLIENTS, 4) == 3 * 2 * values * 8
    for key in ("0.running_mean", "0.weight", "1.weight"):
        torch.testing.assert_close(together.state_dict()[key], sum(each[key] for each in wanted))


def test_clients_that_each_lack_classes_learn_them_all():
    shared, test = network()[1], blobs(range(4), draw=1)
    Federation(fedlec, rounds=20, turnout=1, epochs=10, batch_size=8, rate=0.1).train(
        shared, CLIENTS, 4
    )
    assert (shared(test.inputs).argmax(1) == test.labels).double().mean() > 0.9


def test_skewed_labels_deal_every_sample_once_and_unevenly():
    labels = np.arange(5000) % 5
    parts = skewed(labels, 10, 0.5, np.random.default_rng(0))
    assert sorted(np.concatenate(parts)) == list(range(5000))
    counts = np.array([np.bincount(labels[rows], minlength=5) for rows in parts])
    assert counts.std() > 50  # an even deal would give about 10


def test_a_client_that_fails_stops_the_run_and_leaves_the_network():
    def broken(*_):
        raise ValueError("no such label")

    shared = network()
    with pytest.raises(EverspikeError, match=r"(?s)a client failed.*no such label"):
        Federation(broken, rounds=2).train(shared, CLIENTS, 4)
    torch.testing.assert_close(shared.state_dict(), network().state_dict())
    assert sys.modules["flwr.supercore.telemetry"].FLWR_TELEMETRY_ENABLED == "0"
