"""Random sequences of changes, against a plain model of the bank: dictionaries and float64."""

import numpy as np
import pytest
from samples import changed, drawing, reference_features, untrained_model

import everspike

PICTURES = [drawing(shape, take) for shape in range(10, 14) for take in range(3)]
NAMES = "abcd"
START = changed(untrained_model(), classes={})
FEATURES = reference_features(START, PICTURES)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


class PlainBank:
    def __init__(self):
        self.examples, self.verdicts = {}, {}

    def scores(self):
        columns = []
        for name, examples in sorted(self.examples.items()):
            total = FEATURES[[*examples]].sum(0)
            for number, (_, weight) in self.verdicts[name].items():
                total += weight * FEATURES[number]
            columns.append(unit(FEATURES) @ unit(total) * (1 + 0.01 / len(examples)) ** 0.5)
        return np.array(columns).reshape(-1, len(PICTURES)).T

    def learn(self, name, numbers):
        self.examples.setdefault(name, set()).update(numbers)
        self.verdicts.setdefault(name, {})

    def forget(self, name):
        del self.examples[name], self.verdicts[name]

    def forget_example(self, name, number):
        self.examples[name].remove(number)
        self.verdicts[name].pop(number, None)
        if not self.examples[name]:
            self.forget(name)

    def rename(self, old, new):
        self.examples[new], self.verdicts[new] = self.examples.pop(old), self.verdicts.pop(old)

    def feedback(self, name, number, right):
        if self.verdicts[name].get(number, [None])[0] == right:
            return
        self.verdicts[name].pop(number, None)
        beliefs = np.exp(15 * self.scores()[number])
        belief = beliefs[sorted(self.examples).index(name)] / beliefs.sum()
        self.verdicts[name][number] = right, 0.25 + 1.5 * (1 - belief) if right else -0.4 * belief


@pytest.mark.parametrize("seed", range(10))
def test_any_sequence_of_changes_matches_the_plain_model(seed, tmp_path):
    random, file = np.random.default_rng(seed), tmp_path / "model.espk"
    model, plain = everspike.Model(START.state), PlainBank()
    for _ in range(80):
        name, other = random.choice([*NAMES], 2).tolist()
        numbers, right = random.integers(len(PICTURES), size=3).tolist(), random.random() < 0.7
        action = random.choice(
            ["learn", "feedback", "example", "forget", "rename", "reset", "save"]
        )
        if action == "learn" or name not in plain.examples:
            new = len({*numbers} - plain.examples.get(name, set()))
            assert model.learn(name, [PICTURES[number] for number in numbers]) == new
            plain.learn(name, numbers)
        elif action == "feedback":
            for number in numbers:
                model.feedback([PICTURES[number]], name, right=right)
                plain.feedback(name, number, right)
        elif action == "example":
            number = min(plain.examples[name])
            model.forget_examples([PICTURES[number]], name)
            plain.forget_example(name, number)
        elif action == "forget":
            model.forget(name)
            plain.forget(name)
        elif action == "rename" and other not in plain.examples:
            model.rename(name, other)
            plain.rename(name, other)
        elif action == "reset":
            assert model.reset_feedback(name) == len(plain.verdicts[name])
            plain.verdicts[name] = {}
        else:
            before = model.scores(PICTURES)
            model.save(file)
            model = everspike.load(file)
            np.testing.assert_array_equal(model.scores(PICTURES), before)
        assert model.classes == sorted(plain.examples)
        np.testing.assert_allclose(model.scores(PICTURES), plain.scores(), atol=5e-3)
