"""The field's shared baseline: train cosine logits, then replace the classifier by class means."""

from everspike.training.method import FewShotMethod


class ClassMeans(FewShotMethod):
    title = "Class means"


METHOD = ClassMeans
