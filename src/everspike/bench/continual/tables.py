"""A result as tables."""

from typing import Any

import numpy as np

from everspike.bench.report import Result, Table

Runs = list[dict[str, Any]]

_NEURONS = "The neurons fire bursts, for one step on images and sound."
_NOTES = {
    "class": "Every class so far is a candidate.",
    "task": "A sample comes with its task, and only that task's classes are candidates.",
    "domain": "The answer is a class's place within its task, and the task is hidden.",
}
PUBLISHED = {
    "finetune": ("19.7 / 89.4 / 60.4", "F"),
    "joint": ("89.5 / - / -", "F"),
    "progressive": ("- / 95.1 / -", "C"),
    "expanse": ("none", ""),
    "alade": ("75.4 / - / -", "A"),
    "ewc": ("20.2 / 94.2 / 62.7", "F"),
    "online-ewc": ("19.9 / 85.2 / 57.6", "M"),
    "si": ("20.4 / 96.8 / 63.2", "F"),
    "mas": ("21.9 / 97.0 / 65.4", "F"),
    "lwf": ("24.2 / 99.6 / 71.0", "M"),
    "features": ("- / - / 88", "P"),
    "replay": ("79.0 / 97.1 / 87.7", "F"),
    "icarl": ("49.0 / - / -", "C"),
    "generative": ("91.2 / 99.5 / 95.7", "M"),
    "der++": ("72.7 / 93.9 / -", "C"),
    "la-maml": ("- / 70 / -", "L"),
}
"""Class, task and domain accuracy, and the letter of the protocol that the docs describe."""


def grouped(result: Result) -> dict[str, dict[str, Runs]]:
    """The runs by scenario and method."""
    groups: dict[str, dict[str, Runs]] = {}
    for run in result["runs"]:
        groups.setdefault(run["scenario"], {}).setdefault(run["method"], []).append(run)
    return groups


def points(runs: Runs, key: str, spread: bool = False) -> str:
    if runs[0][key] is None:
        return "-"
    values = 100 * np.array([run[key] for run in runs])
    mean = f"{values.mean():z.1f}"
    return f"{mean} ± {values.std(ddof=1):.1f}" if spread and len(runs) > 1 else mean


def summaries(result: Result) -> dict[str, Table]:
    keys = {
        "Average accuracy": "accuracy",
        "Over all stages": "incremental_accuracy",
        "Forgetting": "forgetting",
        "Backward transfer": "backward_transfer",
        "Forward transfer": "forward_transfer",
    }
    part, found = "validation" if result["settings"]["validate"] else "test", {}
    for scenario, methods in grouped(result).items():
        rows = [
            [name, *(points(runs, key, spread=key == "accuracy") for key in keys.values())]
            for name, runs in methods.items()
        ]
        note = (
            f"{_NOTES[scenario]} Percent of the {part} data, as the mean and standard deviation "
            "over seeds. Forward transfer exists only where tasks share their outputs. " + _NEURONS
        )
        title = f"{scenario.capitalize()}-incremental"
        found[scenario] = Table(title, [["Method", *keys], *rows], note)
    return found


def costs(result: Result) -> dict[str, Table]:
    heading = ["Method", "Network kB", "Other kB", "Training CPU s", "Training J", "Prediction uJ"]
    note = (
        "Bytes are those carried after the last task. Energy is an estimate from operation counts."
    )
    found = {}
    for scenario, methods in grouped(result).items():
        rows = [heading]
        for name, runs in methods.items():
            stored = (
                f"{runs[0]['stored_bytes'][part] / 1e3:,.0f}" for part in ("network", "method")
            )
            keys = "cpu_seconds", "training_joules", "prediction_joules"
            seconds, training, prediction = (np.mean([run[key] for run in runs]) for key in keys)
            rows.append(
                [name, *stored, f"{seconds:,.1f}", f"{training:,.2f}", f"{prediction * 1e6:,.2f}"]
            )
        found[scenario] = Table(f"Costs, {scenario}-incremental", rows, note)
    return found


def outline(result: Result) -> Table:
    rows = [
        [f"{number}: {', '.join(task['classes'])}", f"{task['train']:,}", f"{task['test']:,}"]
        for number, task in enumerate(result["tasks"], 1)
    ]
    return Table("Tasks", [["Classes", "Training samples", "Test samples"], *rows])


def methods(result: Result) -> Table:
    rows = {run["method"]: run["settings"] for run in result["runs"]}
    return Table("Methods", [["Method", "Settings"], *map(list, rows.items())])


def beside_published(result: Result) -> dict[str, Table]:
    """For the docs, from a result that has every method."""
    runs = sorted(result["runs"], key=lambda run: [*PUBLISHED].index(run["method"]))
    groups = grouped({"runs": runs})
    accuracy = [["Method", "Class", "Task", "Domain", "Published: class / task / domain"]]
    for name, (figures, protocol) in PUBLISHED.items():
        found = (groups.get(scenario, {}).get(name) for scenario in _NOTES)
        cells = [points(each, "accuracy", spread=True) if each else "-" for each in found]
        accuracy.append([f"`{name}`", *cells, f"{figures} ({protocol})" if protocol else figures])
    title, (heading, *rows), note = costs({"runs": runs})["class"]
    spent = [[heading[0], "Forgetting", *heading[1:]]]
    for name, *cells in rows:
        spent.append([f"`{name}`", points(groups["class"][name], "forgetting"), *cells])
    return {
        "accuracy": Table("Average accuracy, %", accuracy, _NEURONS),
        "costs": Table(title, spent, note),
    }
