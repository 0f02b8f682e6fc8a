"""Feature distillation (Jung et al. 2016): the loss gains strength mean_x |f(x) - f_old(x)|^2."""

from dataclasses import dataclass

from torch import Tensor

from everspike.continual.hooks import Method, Step


@dataclass(eq=False)
class FeatureDistillation(Method):
    strength: float = 0.01
    distils = True

    def term(self, step: Step) -> Tensor | float:
        if step.teacher is None:
            return 0.0
        return self.strength * (step.features - step.teacher[0]).square().sum(1).mean()

    def before_update(self, step: Step) -> None:
        """Steady features are no use to a head that drifts, so the old classes' part is held,
        unless this task has those classes too or replay speaks for them."""
        context = step.context
        if step.teacher is None or step.recalled or not self.strength:
            return
        if min(context.tasks[-1]) >= step.teacher[1].shape[1]:
            for layer in context.net.head.layers[:-1]:
                layer.zero_grad()
