"""Run an experiment and write its result and report. Make tables from recorded results."""

import inspect
from pathlib import Path
from typing import Any

from everspike.bench import experiments, provenance, report
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.errors import require
from everspike.storage import check_target


def run(
    name: str, out: Path, *, most_runs: int | None = None, force: bool = False, **settings: Any
) -> Result:
    """Make the runs that `out` lacks, and write result.json and report.html there."""
    experiment = experiments.find(name)
    details = getattr(experiment, "details", None)
    # What would stop the report must stop the run before it starts.
    for module in ("jinja2", "matplotlib") if details else ("jinja2",):
        require(module, "bench")
    for path in (out / "result.json", out / "report.html"):
        if path.exists():
            check_target(path, force or (out / "runs").is_dir())
    given = inspect.signature(experiment.measure).bind(None, **settings)
    given.apply_defaults()
    settings = dict(list(given.arguments.items())[1:])
    selectors = getattr(experiment, "SELECTORS", ())
    shared = {key: value for key, value in settings.items() if key not in selectors}
    circumstances = provenance.circumstances()
    store = Store(out, {"experiment": name, **shared}, most_runs)
    figures = experiment.measure(store, **settings)
    recorded = {**settings, **figures.pop("settings", {})}
    result = report.normalised(
        {"experiment": name, "settings": recorded, **circumstances, **figures}
    )
    parts = [*experiment.tables(result).values(), *(details(result) if details else ())]
    (out / "runs").mkdir(parents=True, exist_ok=True)
    report.write(out, experiments.about(name).rstrip("."), result, [*parts, *store.plots])
    return result


def recorded_tables(results: Path, start: str = "") -> dict[str, Table]:
    """The table KEY of results/NAME.json is NAME/KEY, and that of results/NAME/STEM.json is
    NAME/STEM/KEY. That of a summary is NAME/KEY. An empty key adds nothing. Only the
    names that begin with `start` are given."""
    found: dict[str, Table] = {}
    for name in experiments.names():
        paths = sorted([*results.glob(f"{name}.json"), *results.glob(f"{name}/*.json")])
        if not paths or not (name.startswith(start) or start.startswith(f"{name}/")):
            continue
        experiment, each = experiments.find(name), {path: report.read(path) for path in paths}
        made = [
            (path.relative_to(results).with_suffix("").as_posix(), experiment.tables(result))
            for path, result in each.items()
        ]
        if hasattr(experiment, "summary"):
            made.append((name, experiment.summary({path.stem: r for path, r in each.items()})))
        for prefix, tables in made:
            found |= {f"{prefix}/{key}".rstrip("/"): table for key, table in tables.items()}
    return {name: table for name, table in found.items() if name.startswith(start)}
