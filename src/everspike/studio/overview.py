"""What the page shows of a model, as JSON values."""

from typing import Any

from everspike.assemble import calibrating
from everspike.bank import Lessons
from everspike.decoders.kinds import PLURAL
from everspike.modelfile.state import State


def _class(name: str, lessons: Lessons) -> dict[str, Any]:
    return {
        "name": name,
        "base": lessons.count - lessons.taught,
        "summed": lessons.taught - len(lessons.examples),
        "examples": [mark.hex() for mark in sorted(lessons.examples)],
        "kept": [mark.hex() for mark in sorted(lessons.kept)],
        "verdicts": lessons.judged,
    }


def overview(state: State) -> dict[str, Any]:
    bank = state.bank
    threshold = bank.calibration.known_score
    return {
        "identity": state.identity,
        "takes": PLURAL[state.format.kind],
        "sensors": state.format.sensors,
        "dynamics": state.network.summary()["dynamics"],
        "classes": [_class(name, bank[name]) for name in bank.names],
        "threshold": threshold,
        "stale": threshold is not None and calibrating.advice(bank) is not None,
        "negatives": sum(map(len, bank.negatives.values())),
    }
