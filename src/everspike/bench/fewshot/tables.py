"""A few-shot result as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from everspike.bench.report import Table

ACCURACIES = {
    "accuracy": "Overall",
    "base_accuracy": "Base",
    "new_accuracy": "New",
    "harmonic_mean": "Harmonic mean",
}
SPREAD = "Percent: the mean over draws of shots, and the standard deviation where they differ."


def spread(values: Sequence[float] | None, scale: float = 100, digits: int = 1) -> str:
    if values is None:
        return "-"
    mean = f"{scale * np.mean(values):,.{digits}f}"
    return f"{mean} ± {scale * np.std(values, ddof=1):.{digits}f}" if np.ptp(values) else mean


def accuracies(stage: Mapping[str, Any]) -> list[str]:
    return [spread(stage.get(key)) for key in ACCURACIES]


def neurons(methods: Sequence[Mapping[str, Any]]) -> str:
    recipe = methods[0]["training"]["recipe"]
    kind = {"lif": "LIF", "burst": "burst"}.get(recipe["neuron"], recipe["neuron"])
    steps = "one step" if recipe["steps"] == 1 else f"{recipe['steps']} steps"
    return f"The spiking networks have {kind} neurons and run for {steps}."


def last(methods: Sequence[Mapping[str, Any]]) -> Table:
    rows = [["Method", "Before", *ACCURACIES.values(), "No learning", "uJ"]]
    for method in methods:
        first, *_, end = method["increments"]
        others = spread(end["floor"]), spread([np.mean(end["microjoules"])], 1)
        rows.append([method["title"], spread(first["accuracy"]), *accuracies(end), *others])
    note = (
        "No learning: the overall accuracy of a model that never predicts a new class. Energy is "
        "an estimate."
    )
    return Table("After the last increment", rows, f"{SPREAD} {note} {neurons(methods)}")


def known(methods: Sequence[Mapping[str, Any]]) -> Table:
    keys = "known_base", "known_new", "known_untaught"
    rows = [["Method", "AUROC", "AUROC, new only", "Known: base", "Known: new", "Known: untaught"]]
    for method in methods:
        stage = method["increments"][(len(method["increments"]) - 1) // 2]
        areas = (spread(stage.get(key), 1, 3) for key in ("auroc", "auroc_new"))
        rows.append([method["title"], *areas, *(spread(stage.get(key)) for key in keys)])
    note = (
        "Halfway through the increments, when the classes still to come are the untaught ones. "
        "The last three columns are the percent of each kind of sample that counts as known."
    )
    return Table("Telling taught classes from untaught ones", rows, note)


def gains(methods: Sequence[Mapping[str, Any]]) -> Table:
    keys = "accuracy", "harmonic_mean"
    with_gain = (f"{title}, with it" for title in ACCURACIES.values())
    rows = [["Method", "Epochs", "Before", *map(ACCURACIES.__getitem__, keys), "Gain", *with_gain]]
    for method in methods:
        first, *_, plain = method["increments"]
        gain, pace = method["validation"]["gain"], method["validation"]["pace"]
        title = method["title"] + f", at {pace:g} times its rate" * (pace != 1)
        start = title, f"{method['training']['epochs']:.1f}", spread(first["accuracy"])
        without = (spread(plain[key]) for key in keys)
        rows.append([*start, *without, f"{gain:.3f}", *accuracies(method["gained"])])
    note = (
        "After the last increment. The gain lifts the scores of new classes. Each method's is the "
        "one with the best harmonic mean on held-out base classes, with a network trained without "
        "them, and so is the rate of a method that goes on training. The gain comes on top of any "
        "that the method has itself."
    )
    return Table("With a validated gain", rows, f"{SPREAD} {note} {neurons(methods)}")


def validation(methods: Sequence[Mapping[str, Any]]) -> Table:
    rows = [
        ["Method", "Overall", "Harmonic mean", "Gain", "Overall, with it", "Harmonic mean, with it"]
    ]
    for method in methods:
        run = method["validation"]
        plain, gained = (accuracies(run[key])[::3] for key in ("plain", "gained"))
        rows.append([method["title"], *plain, f"{run['gain']:.3f}", *gained])
    note = "Base training data alone, with the last third of its classes acting as new ones."
    return Table("Validation", rows, f"{SPREAD} {note}")


def costs(methods: Sequence[Mapping[str, Any]]) -> Table:
    rows = [["Method", "Passes for a prediction", "Stored, kB"]]
    for method in methods:
        end = method["increments"][-1]
        rows.append([method["title"], *(spread(end.get(k), 1, 0) for k in ("passes", "kilobytes"))])
    note = "After the last increment, beside one network. Real numbers count as float32."
    return Table("Costs", rows, note)


def main(result: Mapping[str, Any]) -> dict[str, Table]:
    methods = list(result["methods"].values())
    tables = {"last": last(methods)}
    if "gained" in methods[0]:
        tables["gain"], tables["validation"] = gains(methods), validation(methods)
    tables["known"], tables["costs"] = known(methods), costs(methods)
    for name, ablation in result.get("ablation", {}).items():
        rows = [[*ablation["parts"], *ACCURACIES.values()]]
        for row in ablation["rows"]:
            rows.append([*("on" if on else "off" for on in row["on"]), *accuracies(row)])
        title = f"The parts of {result['methods'][name]['title']}"
        tables[f"ablation/{name}"] = Table(title, rows, SPREAD)
    if shots := result.get("shots"):
        rows = [["Harmonic mean, by shots", *next(iter(shots.values()))]]
        for name, by_count in shots.items():
            means = (spread(row["harmonic_mean"]) for row in by_count.values())
            rows.append([result["methods"][name]["title"], *means])
        tables["shots"] = Table("By the number of shots", rows, f"{SPREAD} No validated gain.")
    return tables


def details(result: Mapping[str, Any]) -> list[Table]:
    tables = []
    shares = {"forgetting": "Forgetting", "floor": "No learning", "firing_rate": "Firing"}
    training = [["Method", "Epochs", "Minutes", "Threads", "Device"]]
    for method in result["methods"].values():
        rows = [["Increment", *ACCURACIES.values(), *shares.values(), "uJ"]]
        for number, stage in enumerate(method["increments"]):
            others = *(spread(stage.get(key)) for key in shares), spread(stage["microjoules"], 1)
            rows.append([str(number or "base"), *accuracies(stage), *others])
        tables.append(Table(method["title"], rows))
        effort = (method["training"][key] for key in ("epochs", "minutes", "threads", "device"))
        training.append([method["title"], *map(str, effort)])
    listed = result["settings"]["standard_lists"]
    note = "The first draw is the standard list." if listed else "Shots are drawn by seed."
    return [*tables, Table("Training", training), Table("Protocol", result["protocol"], note)]
