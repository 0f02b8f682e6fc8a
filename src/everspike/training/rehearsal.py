"""What methods that keep old samples or an old network have in common."""

import torch
from torch import Tensor
from torch.nn import functional


def herd(features: Tensor, count: int) -> Tensor:
    """Rows in the order that keeps their running mean nearest the mean of all:

    p_k = argmin over unused x of |mu - (f(x) + sum_{j<k} f(p_j)) / k|, with f and mu of length 1
    """
    features = functional.normalize(features)
    centre = functional.normalize(features.mean(0), dim=0)
    costs, missing, chosen = features.square().sum(1), torch.zeros_like(centre), []
    for _ in range(min(count, len(features))):
        missing += centre
        chosen.append(row := int(torch.addmv(costs, features, missing, alpha=-2).argmin()))
        missing -= features[row]
        costs[row] = torch.inf
    return torch.tensor(chosen, dtype=torch.int64)


def distil(logits: Tensor, targets: Tensor, temperature: float) -> Tensor:
    """tau^2 (-sum_c q_c log p_c), with q = softmax(targets / tau) and p = softmax(logits / tau)."""
    soft = (targets / temperature).softmax(1)
    return temperature**2 * functional.cross_entropy(logits / temperature, soft)


class Alignment:
    """ALADE-SNN's offset on the new classes' logits. It takes up their gap to the old classes at
    first, when the gap changes sign, and when it has fallen by an eighth and stalled. If the gap
    grows, the offset takes up the growth."""

    def __init__(self) -> None:
        self.offset, self.taken, self.fastest, self.epochs = 0.0, 0.0, 0.0, 0
        self.gap: float | None = None

    def follow(self, gap: float) -> None:
        last, self.gap = self.gap, gap
        if last is not None and gap * last > 0:
            fall = abs(last) - abs(gap)
            self.fastest = max(self.fastest, fall)
            if fall < 0:
                self.offset += gap - last
            if fall < 0 or abs(gap) >= 7 / 8 * self.taken or fall >= self.fastest / 4:
                return
        self.offset, self.taken, self.fastest = self.offset + gap, abs(gap), 0.0
