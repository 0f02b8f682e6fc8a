"""Fit a head and its rivals to stored records."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from everspike.assemble import whitening
from everspike.bank import Bank, Head, Records
from everspike.bank.head import directions
from everspike.graph import Readout

RANK = 256
MOST_ROWS = 4000
"""Of those that whitening is fitted on. More would add only time."""
MOST_RIVALS = 64
MOST_CLUSTERS = 256
CLUSTER = 4
"""The samples that make a group, where nobody said which show the same thing."""


def rows(records: Records) -> np.ndarray:
    """By digest, so that the order of teaching decides nothing."""
    return np.array([records[mark] for mark in sorted(records)])


def plain(readout: Readout) -> Head:
    return Head.plain(readout.scale, readout.bias)


def whitened(readout: Readout, groups: Sequence[np.ndarray]) -> Head:
    """Centred, and whitened within groups. Each holds the integer features of one thing."""
    most = max(MOST_ROWS // len(groups), 2)
    groups = [readout.features(group[:most]).astype(np.float32) for group in groups]
    means = np.array([group.mean(0) for group in groups])
    # The mean of very few things is a poor centre for those that come later.
    centre = means.mean(0) * max(1 - 2 / len(means), 0)
    labels = np.repeat(np.arange(len(groups)), [*map(len, groups)])
    plenty = len(labels) > len(centre)
    rank = 2 * RANK if plenty else RANK
    axes, factors = whitening.fit(np.concatenate(groups), labels, rank, None)
    if plenty and rank < len(centre):
        # So many samples scatter along every axis, and those left out must not outweigh these.
        factors = factors / factors[-1]
    head, worth = Head.plain(readout.scale, readout.bias - centre), factors < 0.999
    return head.damped(axes[worth], 1 - factors[worth]) if worth.any() else head


def with_rivals(bank: Bank, others: Sequence[np.ndarray]) -> Head:
    """The bank's head, whose rivals are the means of the groups that are most like a class."""
    totals, counts = np.array([g.sum(0) for g in others]), np.array([*map(len, others)])
    vectors = bank.head.vectors(totals, counts)
    if len(vectors) > MOST_RIVALS:
        likeness = (vectors @ bank.prototypes.weights.T).max(1)
        vectors = vectors[np.argsort(-likeness, kind="stable")[:MOST_RIVALS]]
    return replace(bank.head, rivals=directions(vectors))


def clustered(head: Head, features: np.ndarray, fewest: int) -> list[np.ndarray]:
    """Groups of similar rows, by k-means from starts that lie far apart."""
    vectors = head.vectors(features)
    vectors -= vectors.mean(0)
    lengths = np.square(vectors).sum(1)
    count = min(max(len(vectors) // CLUSTER, fewest), MOST_CLUSTERS, len(vectors))
    starts, gaps = [], lengths
    for _ in range(count):
        starts.append(start := int(gaps.argmax()))
        found = lengths + lengths[start] - 2 * vectors @ vectors[start]
        gaps = found if len(starts) == 1 else np.minimum(gaps, found)
    centres = vectors[starts]
    for _ in range(8):
        nearest = (2 * vectors @ centres.T - np.square(centres).sum(1)).argmax(1)
        centres = np.array([vectors[nearest == each].mean(0) for each in np.unique(nearest)])
    return [features[nearest == each] for each in np.unique(nearest)]
