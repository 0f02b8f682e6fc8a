"""The figures of one increment."""

from dataclasses import replace
from math import prod

import numpy as np

from everspike.engine import Meter
from everspike.model.energy import energy_report
from everspike.model.evaluation import accuracies
from everspike.training import FewShotMethod

METERED_SAMPLES = 100
Figures = dict[str, float | None]


def auroc(positive: np.ndarray, negative: np.ndarray) -> float | None:
    """The chance that a positive scores above a negative, with ties counting half."""
    if not (len(positive) and len(negative)):
        return None
    ranks = sum(np.searchsorted(np.sort(negative), positive, side) for side in ("left", "right"))
    return float(np.mean(ranks) / 2 / len(negative))


def accuracy(right: np.ndarray, base: int) -> Figures:
    """For test samples of which the first `base` are of base classes."""
    figures = accuracies(right, np.arange(len(right)) < base)
    return {name: value for name, value in figures.items() if "samples" not in name}


def recognition(right: np.ndarray, first: np.ndarray, base: int) -> Figures:
    """`first` says, for samples of earlier classes, if they were right when those were learned."""
    return {
        **accuracy(right, base),
        "forgetting": float(first.mean() - right[: len(first)].mean()) if len(first) else None,
        "floor": float((first if len(first) else right)[:base].sum() / len(right)),
    }


def openness(best: np.ndarray, base: int, seen: int, known_score: float | None) -> Figures:
    """How the best score tells taught classes from those that are still to come."""
    taught, new, untaught = best[:seen], best[base:seen], best[seen:]
    figures = {"auroc": auroc(taught, untaught), "auroc_new": auroc(new, untaught)}
    for name, part in (("base", best[:base]), ("new", new), ("untaught", untaught)):
        counted = known_score is not None and len(part)
        figures[f"known_{name}"] = float(np.mean(part >= known_score)) if counted else None
    return figures


def stored_bytes(method: FewShotMethod) -> int:
    """A sample's value or a mask's takes one, and any other number four."""
    return sum(prod(each.shape) * (1 if each.itemsize == 1 else 4) for each in method.kept())


def activity(method: FewShotMethod, frames: np.ndarray, classes: int) -> Figures:
    """Costs, on evenly spaced test samples. Energy is an estimate, in which every pass costs what
    one through the base network does."""
    state, extractor = method.model.state, method.model.extractor
    # A head of the method's own is charged as the bank would be for as many classes.
    stand_ins = dict.fromkeys(map(str, range(classes)), state.bank[state.bank.names[0]])
    charged = state.with_bank(replace(state.bank, classes=stand_ins))
    figures: Figures = {"passes": method.passes, "kilobytes": stored_bytes(method) / 1000}
    if not method.base.objective.spiking:
        energy = energy_report(charged, state.base_costs)["prediction"]
        return figures | {"firing_rate": None, "microjoules": 1e6 * energy["dense_joules"]}
    frames, meter = frames[:: -(-len(frames) // METERED_SAMPLES)], Meter(extractor.engine)
    extractor.features(frames, meter)
    energy = energy_report(charged, meter.costs())["prediction"]
    figures["firing_rate"] = energy["firing_rate"]
    figures["microjoules"] = 1e6 * energy["joules"] * method.passes
    for name, channels in method.channel_groups().items():
        figures[f"{name}_threshold"] = float(state.running.thresholds[channels].mean())
        figures[f"{name}_rate"] = float(extractor.rates(frames)[channels].mean())
    return figures
