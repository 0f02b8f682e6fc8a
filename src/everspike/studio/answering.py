"""Answers for the page, each from the model as its file then holds it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from everspike.answers import Prediction
from everspike.inputs import Sample
from everspike.studio import thumbnails
from everspike.studio.activity import activity
from everspike.studio.shared_model import SharedModel

TOP = 5
MOST_ANSWERS = 200
"""For one long recording."""
_REMEMBERED = 256
"""A front end reports a window some time after it had it classified."""


class Answerer:
    def __init__(self, shared: SharedModel) -> None:
        self._shared = shared
        self._recent = deque[tuple[float, np.ndarray]](maxlen=_REMEMBERED)

    def classify(self, prepared: Iterable[np.ndarray]) -> list[Prediction]:
        """A model without classes gives no label, but its spikes can be seen."""
        model, windows = self._shared.current().model, list(prepared)
        found = [Prediction("", 0.0, False)] * len(windows)
        if model.classes:
            found = model.state.bank.decide(model.extractor.features(windows), TOP)
        self._recent.extendleft(zip((each.score for each in found), windows, strict=True))
        return found

    def described(self, answer: Prediction, metered: bool, pictured: bool) -> dict[str, Any]:
        model, found = self._shared.current().model, asdict(answer)
        frames = next((frames for score, frames in self._recent if score == answer.score), None)
        if frames is not None and metered:
            found["activity"] = activity(model, frames)
        if frames is not None and pictured:
            found["picture"] = thumbnails.inline(frames, model.state.format)
        return found

    def answers(self, sample: Sample, metered: bool, pictured: bool) -> dict[str, Any]:
        """One answer, or one for each thing in a long recording, with extras for the first."""
        found: list[dict[str, Any]] = []
        for answer in self._shared.current().model.state.format.answers(sample, self.classify):
            if len(found) == MOST_ANSWERS:
                return {"answers": found, "more": True}
            found.append(self.described(answer, metered and not found, pictured and not found))
        return {"answers": found}
