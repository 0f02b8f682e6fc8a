"""La-MAML (Gupta et al. 2020): look ahead along the batch, and learn a rate a for each weight.

With B the batch and as many stored samples, and g_k the gradient on the batch's k-th piece,

    u_0 = w,  u_k = u_{k-1} - a g_k(u_{k-1}),  meta = mean_k L(B; u_k)
    a <- a - meta_rate d meta / da,  then  w <- w - max(a, 0) d meta / dw

To first order du_k / dw = 1 and du_k / da = -(g_1 + ... + g_k), so no graph spans the pieces.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from everspike.continual.context import Context
from everspike.continual.hooks import Method, Phase, Step
from everspike.continual.memory import Reservoir
from everspike.continual.task import Task


@dataclass(eq=False)
class LaMaml(Method):
    rate: float = 0.05
    meta_rate: float = 0.1
    pieces: int = 2
    clip: float = 2.0
    """The longest that any gradient may be."""
    memory: int = 500
    combines = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.reservoir = Reservoir(self.memory)
        self.rates: dict[str, Tensor] = {}

    def begin(self, context: Context, task: Task) -> None:
        for name, weight in context.net.trained().items():
            self.rates.setdefault(name, torch.full_like(weight, self.rate))

    def phases(self, context: Context, task: Task) -> Iterable[Phase]:
        return [Phase(task, learn=self._learn, parameters=[])]

    @torch.no_grad()
    def _learn(self, step: Step) -> float:
        context, count, named = step.context, len(step.batch), step.context.net.trained()
        weights: list[Tensor] = list(named.values())
        rates, start = [self.rates[name] for name in named], [w.clone() for w in weights]
        parts = [*filter(None, [step.batch, self.reservoir.draw(count, step.random)])]
        inputs, labels = context.prepared(parts, step.random), torch.cat([p.labels for p in parts])

        @torch.enable_grad()
        def gradient(rows: Tensor | slice) -> tuple[float, list[Tensor]]:
            loss = context.entropy(context.net(inputs[rows])[1], labels[rows])
            return loss.item(), [*torch.autograd.grad(loss, weights, materialize_grads=True)]

        walked, by_weight, by_rate = ([torch.zeros_like(w) for w in weights] for _ in range(3))
        # A piece has two samples or more, as batch norm needs.
        pieces, meta = torch.arange(count).tensor_split(min(self.pieces, count // 2)), 0.0
        for piece in pieces:
            inner = self._clipped(gradient(piece)[1])
            torch._foreach_addcmul_(weights, rates, inner, -1)
            torch._foreach_add_(walked, inner)
            loss, outer = gradient(slice(None))
            torch._foreach_add_(by_weight, outer, alpha=1 / len(pieces))
            torch._foreach_addcmul_(by_rate, walked, outer, -1 / len(pieces))
            meta += loss / len(pieces)
        torch._foreach_add_(rates, self._clipped(by_rate), alpha=-self.meta_rate)
        torch._foreach_copy_(weights, start)
        torch._foreach_addcmul_(weights, [a.relu() for a in rates], self._clipped(by_weight), -1)
        return meta

    def _clipped(self, gradients: list[Tensor]) -> list[Tensor]:
        length = float(torch.nn.utils.get_total_norm(gradients))
        return [g * (self.clip / length) for g in gradients] if length > self.clip else gradients

    def after_update(self, step: Step) -> None:
        if step.last_pass:
            self.reservoir.offer(step.batch, step.random)
