"""The default: class means of whitened features, with a gain for classes of few examples."""

from everspike.fewshot.method import Method


class Whitened(Method):
    name = "whitened"
    whitens = True


METHOD = Whitened
