"""The field's baseline: plain class means, scored by their cosines."""

from everspike.fewshot.method import Method


class Means(Method):
    name = "means"


METHOD = Means
