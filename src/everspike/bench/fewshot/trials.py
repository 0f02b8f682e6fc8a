"""Take one method through a protocol, once for each draw of shots."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from everspike.bench.datasets.protocols import Protocol
from everspike.bench.fewshot import measures
from everspike.bench.fewshot.gain import GAINS, Duel
from everspike.bench.fewshot.measures import Figures
from everspike.progress import track
from everspike.training import FewShotMethod
from everspike.training.base_stage import BaseStage, Examples

Series = dict[str, list[float]]
"""Each figure's value in every draw."""


class Trials:
    """A protocol's test set on one network, which every method on that network shares."""

    def __init__(self, protocol: Protocol, stage: BaseStage, draws: int) -> None:
        self.protocol, self.stage, self.draws = protocol, stage, draws
        self.test, self.labels = stage.labelled(list(protocol.test.values()))
        self.base = int(np.searchsorted(self.labels, len(protocol.base)))
        """How many test samples are of base classes. They come first."""

    def every_increment(self, method: FewShotMethod, gain: float | None) -> dict[str, Any]:
        """The figures of the base and of each increment, and the first draw's last confusions."""
        stages: list[list[Figures]] = [[] for _ in range(len(self.protocol.increments) + 1)]
        metered: dict[tuple[bytes, int], Figures] = {}
        labels, duels = self.labels, []
        for number in track(range(self.draws), method.title, self.draws):
            first = np.zeros(0, bool)
            for stage, _ in zip(stages, self._increments(method, number), strict=True):
                scores = method.scores(self.test)
                seen = int(np.searchsorted(labels, scores.shape[1]))
                given = scores[:seen].argmax(1)
                right = given == labels[:seen]
                if (key := (method.model.state.running.thresholds.tobytes(), seen)) not in metered:
                    metered[key] = measures.activity(
                        method, self.test.frames[:seen], scores.shape[1]
                    )
                openness = measures.openness(scores.max(1), self.base, seen, method.known_score)
                stage.append(
                    measures.recognition(right, first, self.base) | openness | metered[key]
                )
                first = np.concatenate([first, right[len(first) :]])
            duels.append(Duel.of(scores, labels, len(self.protocol.base)))
            if number == 0:
                pairs, counts = np.unique(np.stack([labels, given]), axis=1, return_counts=True)
        return {
            "increments": list(map(_series, stages)),
            "confusion": [*pairs.tolist(), counts.tolist()],
            **({} if gain is None else {"gained": self._accuracies(duels, gain)}),
        }

    def last_increment(self, method: FewShotMethod, shots: int) -> Series:
        """The accuracies after all increments of this many shots."""
        return self._accuracies(self._duels(method, shots), 1)

    def best_gain(self, method: FewShotMethod) -> Mapping[str, Any]:
        """The one with the highest harmonic mean. Only a validation protocol may choose it."""
        duels = self._duels(method, self.protocol.shots)
        gain = float(
            max(GAINS, key=lambda each: sum(self._accuracies(duels, each)["harmonic_mean"]))
        )
        plain, gained = (self._accuracies(duels, each) for each in (1, gain))
        return {"gain": gain, "plain": plain, "gained": gained}

    def _increments(
        self, method: FewShotMethod, draw: int, shots: int | None = None
    ) -> Iterator[None]:
        """Yields at the base stage, and after each increment."""
        method.reset()
        drawn = self.protocol.draw(draw, shots)
        yield
        for names in self.protocol.increments:
            method.learn({name: Examples(self.stage, drawn[name], True) for name in names})
            yield

    def _duels(self, method: FewShotMethod, shots: int) -> list[Duel]:
        duels = []
        for number in track(range(self.draws), method.title, self.draws):
            list(self._increments(method, number, shots))
            duels.append(Duel.of(method.scores(self.test), self.labels, len(self.protocol.base)))
        return duels

    def _accuracies(self, duels: list[Duel], gain: float) -> Series:
        return _series([measures.accuracy(duel.outcome(gain), self.base) for duel in duels])


def _series(draws: list[Figures]) -> Series:
    defined = [name for name, value in draws[0].items() if value is not None]
    return {name: [round(draw[name] or 0.0, 4) for draw in draws] for name in defined}
