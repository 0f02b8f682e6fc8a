"""Progressive neural networks (Rusu et al. 2016): a new column for each task, the old ones frozen.

h_i^k = act(W_i^k h_{i-1}^k + sum_{j<k} U_i^{k,j} h_{i-1}^j)
"""

from typing import cast

from everspike.continual.context import Context
from everspike.continual.growth import Columns, layers_of
from everspike.continual.hooks import Method
from everspike.continual.task import Task


class Progressive(Method):
    scenarios = ("task",)
    combines = False

    def vet(self, context: Context, task: Task) -> None:
        layers_of(context.net.body)

    def grow(self, context: Context) -> None:
        net = context.net
        if len(context.tasks) == 1:
            net.body = Columns(net.body, lateral=True)
        else:
            cast(Columns, net.body).add()
            net.head.requires_grad_(False)
