"""Each published few-shot method against its equations."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from torch.nn import functional

from everspike.bench.fewshot import measures
from everspike.bench.fewshot.methods import cec, closer, fact, lda, shared, teen
from everspike.fewshot.prototypes import normalise
from everspike.nn import Backbone, Neuron, Rectifier

RANDOM = np.random.default_rng(0)


def test_teen_by_hand():
    base, new = np.eye(2, 3) * 5, np.array([[3.0, 3, 0], [0, 0, 2]])
    np.testing.assert_allclose(teen.calibrate(new, base, 0), normalise(new))
    between = np.array([1, 1, 0]) / math.sqrt(2)
    expected = [between, 0.75 * np.array([0, 0, 1]) + 0.25 * between]
    np.testing.assert_allclose(teen.calibrate(new, base, 0.25), expected)


def test_teen_leaves_earlier_scores_alone():
    head = teen.Teen(SimpleNamespace(names="abcd", alpha=0.5))
    features, means = RANDOM.normal(size=(9, 6)), RANDOM.normal(size=(7, 6))
    later = head.scores(features, means)
    np.testing.assert_allclose(later[:, :5], head.scores(features, means[:5]))
    np.testing.assert_allclose(later[:, :4], normalise(features) @ normalise(means[:4]).T)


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
    ours, plain = fact.Fact(backbone, 4, False, 0), shared.Cosine(backbone, 4, False, 0)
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


def test_auroc_agrees_with_scikit_learn():
    positive, negative = RANDOM.integers(2, 9, 50), RANDOM.integers(0, 6, 70)
    expected = roc_auc_score([1] * 50 + [0] * 70, [*positive, *negative])
    assert measures.auroc(positive, negative) == pytest.approx(expected)


def test_an_increments_figures_by_hand():
    first = np.array([1, 1, 1, 0, 1, 1], bool)
    right = np.array([1, 1, 0, 0, 1, 0, 0, 0], bool)
    assert measures.recognition(right, first, base=4) == pytest.approx(
        {
            "accuracy": 3 / 8,
            "base_accuracy": 1 / 2,
            "new_accuracy": 1 / 4,
            "harmonic_mean": 1 / 3,
            "forgetting": 2 / 6,
            "floor": 3 / 8,
        }
    )
