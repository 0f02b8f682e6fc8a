"""What EWC, SI and MAS share: the loss gains c sum_i importance_i (w_i - anchor_i)^2."""

from dataclasses import dataclass

from torch import Tensor

from everspike.continual.hooks import Method, Step
from everspike.continual.net import Net


@dataclass(eq=False)
class Penalty(Method):
    strength: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.importance: dict[str, Tensor] = {}
        self.anchor: dict[str, Tensor] = {}

    @property
    def coefficient(self) -> float:
        return self.strength

    def consolidate(self, net: Net, importance: dict[str, Tensor], kept: float = 1.0) -> None:
        """Add to a share `kept` of the importance so far, and anchor it all at today's weights."""
        for name, weight in net.trained().items():
            self.importance[name] = kept * self.importance.get(name, 0) + importance[name]
            self.anchor[name] = weight.detach().clone()

    def before_update(self, step: Step) -> None:
        """The penalty's gradient is known, so it never enters the graph."""
        for name, weight in step.context.net.trained().items():
            if name in self.anchor and weight.grad is not None:
                moved = weight - self.anchor[name]
                weight.grad.addcmul_(self.importance[name], moved, value=2 * self.coefficient)
