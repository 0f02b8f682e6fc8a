"""What `info` says about a model, as plain JSON values."""

from dataclasses import asdict
from typing import Any

from everspike.bank.bank import WHOLE_CLASS
from everspike.model.energy import energy_report
from everspike.modelfile.state import State


def describe(state: State) -> dict[str, Any]:
    """A model's card. Its sparsity and energy are those on the base data."""
    bank, network, adaptation = state.bank, state.network.summary(), state.adaptation
    energy, origin = energy_report(state, state.base_costs), state.training.get("origin")
    classes = {name: bank[name] for name in bank.names}
    settings = bank.method.to_file()[0]
    return {
        "classes": [*classes],
        "method": bank.method.name,
        "base_classes": [name for name, each in classes.items() if each.base],
        "new_classes": [name for name, each in classes.items() if not each.base],
        "examples": {name: each.count for name, each in classes.items()},
        "input": {"kind": state.format.kind, **asdict(state.format), "encoder": state.encoder.code},
        "identity": state.identity,
        "origin": origin if isinstance(origin, dict) else None,
        "sparsity": {
            "firing_rate": energy["prediction"]["firing_rate"],
            "zero_weights": network.pop("zero_weights"),
        },
        "network": network,
        "threshold": bank.calibration.known_score,
        "adaptation": adaptation and {"samples": adaptation.samples, "gain": adaptation.gain},
        "feedback": {name: each.judged for name, each in classes.items() if each.judged},
        "kept_samples": {name: len(each.kept) for name, each in classes.items() if each.kept},
        "negatives": sum(map(len, bank.negatives.values())),
        "retired_classes": sorted(name for name, mark in bank.retired if mark == WHOLE_CLASS),
        "retired_examples": sum(mark != WHOLE_CLASS for _, mark in bank.retired),
        "safa": None,
        **({bank.method.name: settings} if settings else {}),
        "training": state.training,
        "energy": energy,
    }
