"""What `evaluate` finds, as plain JSON values."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from everspike.answers import Prediction
from everspike.assemble import Extractor
from everspike.assemble.validation import threshold_for
from everspike.engine import Meter
from everspike.errors import InputError
from everspike.inputs import Sample
from everspike.model.energy import energy_report
from everspike.modelfile.state import State
from everspike.progress import track

FALSE_ACCEPTS = 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5


def _share(hits: np.ndarray) -> float | None:
    return float(hits.mean()) if len(hits) else None


def accuracies(right: np.ndarray, is_base: np.ndarray) -> dict[str, Any]:
    """Every class is a candidate for every sample, so the total is the parts' weighted mean."""
    base, new = _share(right[is_base]), _share(right[~is_base])
    harmonic = None if base is None or new is None else 2 * base * new / (base + new or 1)
    return {
        "samples": len(right),
        "accuracy": _share(right),
        "base_accuracy": base,
        "new_accuracy": new,
        "harmonic_mean": harmonic,
        "base_samples": int(is_base.sum()),
        "new_samples": int((~is_base).sum()),
    }


def openness(
    right: np.ndarray, scores: np.ndarray, untaught: np.ndarray, threshold: float | None
) -> dict[str, Any]:
    """Hits, which are both right and known, against false accepts of untaught samples."""

    def point(least: float | None) -> dict[str, float | None]:
        return {
            "threshold": least,
            "hits": None if least is None else _share(right & (scores >= least)),
            "false_accepts": None if least is None else _share(untaught >= least),
        }

    allowed = [rate * len(untaught) for rate in FALSE_ACCEPTS]
    curve = [point(threshold_for(untaught, count)) for count in allowed if count >= 1]
    return {**point(threshold), "negatives": len(untaught), "curve": curve}


def _answers(
    state: State, extractor: Extractor, samples: Sequence[Sample], meter: Meter | None
) -> tuple[list[int], list[Prediction]]:
    """A prediction for each thing in the samples, and the position of the sample that it is in."""
    places: list[int] = []

    def prepared() -> Iterable[np.ndarray]:
        for place, sample in enumerate(track(samples, "Evaluating", len(samples))):
            for frames in state.format.examples(sample):
                places.append(place)
                yield frames

    return places, state.bank.decide(extractor.features(prepared(), meter))


def evaluate(
    state: State,
    extractor: Extractor,
    classes: Mapping[str, Sequence[Sample]],
    negatives: Sequence[Sample],
) -> dict[str, Any]:
    bank = state.bank
    if unknown := [name for name in classes if name not in bank.classes]:
        others = f" and {len(unknown) - 1} more" * (len(unknown) > 1)
        raise InputError(
            f"the model has no class named '{unknown[0]}'{others}: teach it with learn, "
            "or leave it out with --skip-unknown"
        )
    given = [(name, n, each) for name in classes for n, each in enumerate(classes[name])]
    if not given:
        raise InputError("there are no samples of the model's classes to evaluate")
    meter = Meter(extractor.engine)
    places, answers = _answers(state, extractor, [sample for *_, sample in given], meter)
    asked = [(*given[place], answer) for place, answer in zip(places, answers, strict=True)]
    right = np.array([answer.label == name for name, _, _, answer in asked])
    is_base = np.array([bank[name].base is not None for name, *_ in asked])
    scores = np.array([answer.score for answer in answers])
    untaught = np.array([each.score for each in _answers(state, extractor, negatives, None)[1]])
    mistakes = [
        {
            "path": str(sample) if isinstance(sample, str | PathLike) else None,
            "index": index,
            "take": row - bisect_left(places, places[row]),
            "truth": name,
            "label": answer.label,
            "score": answer.score,
        }
        for row, (name, index, sample, answer) in enumerate(asked)
        if answer.label != name
    ]
    confusions = Counter((each["truth"], each["label"]) for each in mistakes)
    return {
        **accuracies(right, is_base),
        "classes": _by_class([(name, answer) for name, _, _, answer in asked]),
        "confusions": [
            {"truth": truth, "label": label, "count": count}
            for (truth, label), count in confusions.most_common()
        ],
        "mistakes": mistakes,
        "known": openness(right, scores, untaught, bank.calibration.known_score),
        "energy": energy_report(state, meter.costs()),
    }


def _by_class(asked: Iterable[tuple[str, Prediction]]) -> dict[str, dict[str, Any]]:
    groups: dict[str, list[Prediction]] = {}
    for name, answer in asked:
        groups.setdefault(name, []).append(answer)
    return {
        name: {
            "samples": len(answers),
            "accuracy": _share(np.array([each.label == name for each in answers])),
            "hits": None
            if answers[0].known is None
            else _share(np.array([each.label == name and each.known for each in answers])),
        }
        for name, answers in sorted(groups.items())
    }
