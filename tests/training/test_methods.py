"""Each published few-shot method against its equations."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from torch.nn import functional

from everspike.fewshot import normalise
from everspike.nn import Backbone, Neuron, Rectifier
from everspike.training import Objective
from everspike.training.methods import cec, centred, closer, fact, lda, ranpac, safa, teen

RANDOM = np.random.default_rng(0)


def test_teen_by_hand():
    base, new = np.eye(2, 3) * 5, np.array([[3.0, 3, 0], [0, 0, 2]])
    np.testing.assert_allclose(teen.calibrate(new, base, 0), normalise(new))
    between = np.array([1, 1, 0]) / math.sqrt(2)
    expected = [between, 0.75 * np.array([0, 0, 1]) + 0.25 * between]
    np.testing.assert_allclose(teen.calibrate(new, base, 0.25), expected)


def given(features):
    return SimpleNamespace(features=features)


def test_teen_leaves_earlier_scores_alone():
    asked, means = given(RANDOM.normal(size=(9, 6))), RANDOM.normal(size=(4, 6))
    method = teen.Teen(SimpleNamespace(model=None, means=means), {"safa": {"alpha": 0.5}})
    method.learn({"e": given(RANDOM.normal(size=(5, 6)))})
    earlier = method.scores(asked)
    method.learn({"f": given(RANDOM.normal(size=(5, 6)))})
    np.testing.assert_allclose(method.scores(asked)[:, :5], earlier)
    np.testing.assert_allclose(earlier[:, :4], normalise(asked.features) @ normalise(means).T)


def test_centring_ignores_a_vector_that_all_spikes_share():
    counts, labels = RANDOM.poisson(2, (3, 12, 6)), np.arange(12) % 3

    def scores(shift):
        base, new, asked = (SimpleNamespace(spikes=each + shift) for each in counts)
        method = centred.Centred(SimpleNamespace(model=None, studied=(base, labels)), {})
        method.learn({"new": new})
        return method.scores(asked)

    np.testing.assert_allclose(scores(0), scores(5 * np.arange(6)), atol=1e-9)


def test_tet_loss_matches_a_value_worked_by_hand():
    logits = torch.tensor([[[0.0, 0.0]], [[math.log(3), 0.0]]])
    entropy = (math.log(2) + math.log(4 / 3)) / 2
    level = (3 * 25 + (5 - math.log(3)) ** 2) / 4
    loss = safa.tet_loss(logits, torch.tensor([0]))
    assert loss.item() == pytest.approx(0.95 * entropy + 0.05 * level)


def test_ranpacs_sums_give_the_joint_ridge_solution_in_any_grouping():
    classes = [RANDOM.normal(label, size=(count, 7)) for label, count in enumerate((40, 5, 12))]
    (first, left), (second, right) = ranpac.sums(classes[:2]), ranpac.sums(classes[2:])
    labels = np.repeat(range(3), [40, 5, 12])
    peer = Ridge(0.3, fit_intercept=False)
    peer.fit(np.concatenate(classes), np.eye(3)[labels], 1 / np.bincount(labels)[labels])
    ours = ranpac.solve(first + second, np.hstack([left, right]), 0.3)
    np.testing.assert_allclose(ours, peer.coef_.T, atol=1e-9)


def test_with_one_base_class_a_calibrated_covariance_is_the_mean_of_the_two():
    examples, base = RANDOM.normal(size=(5, 3)), RANDOM.normal(size=(1, 3))
    mean, covariance = ranpac.calibrated(examples, base, np.eye(3)[None])
    np.testing.assert_allclose(mean, 0.9 * examples.mean(0) + 0.1 * base[0])
    np.testing.assert_allclose(covariance, (np.cov(examples.T) + np.eye(3)) / 2)


def test_lda_agrees_with_scikit_learn():
    labels = np.arange(400) % 4
    features = RANDOM.normal(size=(400, 5)) @ RANDOM.normal(size=(5, 5)) + np.eye(4, 5)[labels]
    means = np.stack([features[labels == label].mean(0) for label in range(4)])
    scores = lda.discriminants(features, means, lda.precision(features - means[labels]))
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(features, labels)
    assert np.mean(scores.argmax(1) == peer.predict(features)) > 0.99
    nearest = np.square(features[:, None] - means).sum(2)
    np.testing.assert_allclose(lda.discriminants(features, means, np.eye(5)), -nearest / 2)


def test_closer_terms_by_hand():
    labels = torch.tensor([0, 0, 1, 1])
    apart = torch.eye(2)[labels] @ torch.eye(2)[labels].T
    assert closer.closeness(torch.ones(4, 4), labels) == 1
    assert closer.closeness(apart, labels) == 0
    assert closer.contrast(torch.ones(4, 4)) == pytest.approx(math.log(3))
    assert closer.contrast(apart) == pytest.approx(0, abs=1e-6)


def test_fact_with_no_weight_is_the_shared_baseline(monkeypatch):
    torch.manual_seed(0)
    backbone = Backbone("small", (8, 8, 1), Neuron(burst=4), 1)
    ours, plain = fact.Forecasting(backbone, 4), Objective(backbone, 4)
    plain.classifier = ours.classifier
    batch = torch.rand(1, 8, 8, 8, 1), torch.arange(8) % 4
    assert ours(*batch) > plain(*batch)
    assert [block.batches for block in backbone.blocks] == [2] * len(backbone.blocks)
    monkeypatch.setattr(fact, "WEIGHT", 0)
    assert ours(*batch).item() == pytest.approx(plain(*batch).item())


def test_fact_masks_the_true_class_and_closed_rows():
    logits = torch.tensor([[9.0, 0, 5, 0]], requires_grad=True)
    loss = fact.reservation(logits, torch.tensor([0]), torch.tensor([[False, True], [True, True]]))
    loss.backward()
    assert loss.item() == pytest.approx(math.log(2 + math.exp(5)))
    assert logits.grad[0, 0] == 0


@torch.no_grad()
def test_cec_equals_attention_over_the_prototypes_and_one_query():
    torch.manual_seed(0)
    layer, queries, prototypes = cec.Attention(6).eval(), torch.randn(4, 6), 3 * torch.randn(5, 6)
    logits = layer(queries, prototypes)
    for query, row in zip(queries, logits, strict=True):
        x = torch.cat([prototypes, query[None]])[None]
        mixed = functional.scaled_dot_product_attention(
            layer.query(x), layer.key(x), layer.value(x)
        )
        adapted = layer.norm(x + layer.output(mixed))[0]
        expected = 16 * functional.cosine_similarity(adapted[:-1], adapted[-1:])
        torch.testing.assert_close(row, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(layer(queries, prototypes.flip(0)), logits.flip(1))


@torch.no_grad()
def test_the_twin_is_an_ordinary_convolutional_network():
    twin = Backbone("vgg5", (8, 8, 3), Rectifier(), 1).eval()
    images = torch.rand(2, 3, 8, 8)
    found = twin(images.permute(0, 2, 3, 1)[None])[0]
    for block in twin.blocks:
        currents = functional.conv2d(images, block.weight, padding=1)
        scaled = functional.batch_norm(currents, block.mean, block.variance, block.gain)
        images = functional.avg_pool2d(scaled.relu(), block.how.pool)
    torch.testing.assert_close(found, twin.linear(images.permute(0, 2, 3, 1).flatten(1)))
