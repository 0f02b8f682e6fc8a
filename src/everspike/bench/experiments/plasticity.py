"""Run three-factor rules on a task, each beside its control."""

import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import ArrayLike
from typer import Argument, Option

from everspike.bench.plasticity import plots, tasks
from everspike.bench.plasticity.task import Setup
from everspike.bench.report import Plot, Result, Rows, Table
from everspike.bench.store import Store
from everspike.errors import InputError

POINTS = 40
"""The most that a stored curve has."""


def measure(
    store: Store,
    task: Annotated[str | None, Argument(help="Leave it out to list the tasks.")] = None,
    data: Annotated[Path | None, Option(help="The data, for a task that needs some.")] = None,
    seeds: Annotated[int, Option(min=3, max=100, help="How many seeds to run.")] = 3,
    seed: Annotated[int, Option(min=0, help="The first seed.")] = 0,
    tiny: Annotated[bool, Option("--tiny", help="Only check that the task runs.")] = False,
) -> Result:
    """The seeds share one simulation, so the store keeps no part of it."""
    if task is None:
        typer.echo("\n".join(f"{name}\t{tasks.find(name).title}" for name in tasks.names()))
        raise typer.Exit
    chosen, setup = tasks.find(task), Setup(range(seed, seed + seeds), tiny, data)
    if chosen.data and data is None:
        raise InputError(f"{task} needs --data: {chosen.data}")
    if data is not None and not chosen.data:
        raise InputError(f"{task} makes its own data, and takes no --data")
    if data is not None and not data.exists():
        raise InputError(f"{data}: no such folder")
    store.out.mkdir(parents=True, exist_ok=True)
    start = time.process_time()
    outcome = chosen.run(setup)
    store.plots += [plots.raster(outcome.raster), plots.weights(outcome.weights), *outcome.plots]
    return {
        "task": task,
        "settings": {"seeds": list(setup.seeds), **outcome.settings},
        "cpu_seconds": round(time.process_time() - start, 1),
        "measure": chosen.measure,
        "scores": {key: _rounded(values) for key, values in outcome.scores.items()},
        "length": outcome.length,
        "curves": {key: _rounded(_thinned(values)) for key, values in outcome.curves.items()},
        "tables": {key: table._asdict() for key, table in outcome.tables.items()},
    }


def _rounded(values: ArrayLike) -> Any:
    return np.vectorize(lambda value: float(f"{value:.4g}"))(np.asarray(values, float)).tolist()


def _thinned(curves: ArrayLike) -> np.ndarray:
    """Means over at most `POINTS` stretches of each seed's curve."""
    curves = np.asarray(curves, float)
    stretches = np.array_split(curves, min(POINTS, curves.shape[1]), axis=1)
    return np.stack([stretch.mean(1) for stretch in stretches], 1)


def _rows(result: Result) -> Rows:
    """Each rule's score, its control's, its source and the published figure."""
    task = tasks.find(result["task"])

    def score(name: str) -> str:
        values = result["scores"][name]
        return f"{np.mean(values):{task.style}} ± {np.std(values, ddof=1):{task.style}}"

    return [
        [rule, score(rule), f"{score(control)} ({control})" if control else "-", source, published]
        for rule, control, source, published in task.claims
    ]


def tables(result: Result) -> dict[str, Table]:
    task, seeds = tasks.find(result["task"]), len(result["settings"]["seeds"])
    rows = [["Rule", task.measure, "Control"], *(row[:3] for row in _rows(result))]
    note = f"{task.about} Means and standard deviations over {seeds} seeds."
    own = {key: Table(**table) for key, table in result["tables"].items()}
    return {"": Table(task.title, rows, note), **own}


def details(result: Result) -> list[Table | Plot]:
    sources = [["Rule", "Source", "Published"], *([row[0], *row[3:]] for row in _rows(result))]
    curves = plots.curves(result["curves"], result["length"], tasks.find(result["task"]).axes)
    return [Table("Sources", sources), curves]


def summary(results: dict[str, Result]) -> dict[str, Table]:
    """A table for each family of rules."""
    found: dict[str, Table] = {}
    for name, result in results.items():
        task, heading = tasks.find(name), ["Rule", "Task", "Ours", "Control", "Source", "Published"]
        measured = f"`{name}`: {task.measure[0].lower()}{task.measure[1:]}"
        table = found.setdefault(f"family/{task.family}", Table(task.family.title(), [heading]))
        table.rows.extend([rule, measured, *others] for rule, *others in _rows(result))
    return found
