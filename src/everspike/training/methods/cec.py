"""CEC (Zhang et al. 2021): one attention layer adapts the prototypes to each query."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.training import loop
from everspike.training.base_stage import Examples
from everspike.training.method import Kept, OwnHead
from everspike.training.objective import LOGIT_SCALE

WAYS = 15
QUERIES = 4
EPISODES = 400
RATE = 2e-4
DROPOUT = 0.5


class Attention(nn.Module):
    """X' = LayerNorm(X + softmax(X Wq (X Wk)^T / sqrt(d)) X Wv Wo), on the prototypes and a query.

    The prototypes' attention to each other is the same for every query, so it is computed once.
    Each query then takes its own share of every prototype's softmax.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(size, size, bias=False) for _ in range(3))
        self.output, self.norm = nn.Linear(size, size, bias=False), nn.LayerNorm(size)

    def forward(self, queries: Tensor, prototypes: Tensor) -> Tensor:
        rows, count = torch.cat([prototypes, queries]), len(prototypes)
        logits = self.query(rows) @ self.key(rows).T / rows.shape[1] ** 0.5
        values, own = self.output(self.value(rows)), logits.diagonal()[count:]
        among = logits[:, :count].softmax(1) @ values[:count]
        weight = logits[:, :count].logsumexp(1)
        share = (logits[:count, count:].T - weight[:count]).sigmoid()[:, :, None]
        moved = among[:count].lerp(values[count:, None], share)
        asked = among[count:].lerp(values[count:], (own - weight[count:]).sigmoid()[:, None])
        adapted, seeking = (
            self.norm(start + functional.dropout(change, DROPOUT, self.training))
            for start, change in ((prototypes, moved), (queries, asked))
        )
        products = (adapted @ functional.normalize(seeking)[:, :, None])[:, :, 0]
        return LOGIT_SCALE * products / adapted.norm(dim=2)


class Cec(OwnHead):
    title = "CEC"
    network = "means"

    @cached_property
    def attention(self) -> Attention:
        """Trained on episodes of base and pseudo-new classes, with one example of each. A
        pseudo-new class is a base class after its own number of quarter turns."""
        (examples, labels), seed = self.base.studied, self.settings["seed"]
        pseudo = examples.turned((1, 2, 3))[np.arange(len(labels)), labels % 3]
        both = [examples.features, pseudo]
        features = torch.from_numpy(np.concatenate(both)).float()
        members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        random = np.random.default_rng(seed)
        torch.manual_seed(seed)
        attention = Attention(features.shape[1])
        optimizer = torch.optim.Adam(attention.parameters(), RATE)

        def learn(step: int, progress: float) -> float:
            episode = [
                random.choice(members[label], 1 + QUERIES) + offset
                for offset in (0, len(labels))
                for label in random.permutation(len(members))[:WAYS]
            ]
            drawn = features[np.array(episode)]
            logits = attention(drawn[:, 1:].flatten(0, 1), drawn[:, 0])
            truth = torch.arange(len(drawn)).repeat_interleave(QUERIES)
            loss = functional.cross_entropy(logits, truth)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            return loss.item()

        schedule = loop.Schedule(EPISODES, EPISODES, seed)
        loop.fit(learn, loop.Position(), schedule, lambda: None, "Attention")
        return attention.eval()

    def kept(self) -> Kept:
        return [self.means, *self.attention.parameters()]

    def scores(self, asked: Examples) -> np.ndarray:
        attention, prototypes = self.attention, torch.from_numpy(self.means).float()
        with torch.no_grad():
            parts = torch.from_numpy(asked.features).float().split(64)
            return torch.cat([attention(part, prototypes) for part in parts]).numpy()


METHOD = Cec
