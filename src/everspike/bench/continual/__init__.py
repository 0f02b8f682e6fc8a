"""The continual-learning benchmark: each method on a data set that arrives as a stream of tasks."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from everspike.bench import report
from everspike.bench.continual import plots, tables, trial
from everspike.bench.continual.settings import Settings
from everspike.bench.continual.stream import Stream
from everspike.continual.methods import describe
from everspike.errors import require
from everspike.nn import fused
from everspike.progress import log
from everspike.storage import writing
from everspike.version import __version__

__all__ = ["Settings", "run"]


def run(settings: Settings, data: Path, out: Path) -> list[report.Table]:
    """Each finished run is kept in `out`, and is not made again."""
    for module in ("jinja2", "matplotlib"):
        require(module, "bench")
    plan = settings.plan()
    (out / "runs").mkdir(parents=True, exist_ok=True)
    stream = Stream(settings, data, out)
    for line in stream.lines():
        log.info(line)
    fused.keep_freed_memory()
    runs = []
    for seed in range(settings.seeds):
        for scenario, name in plan:
            methods = describe(settings.methods_of(name))
            key = [__version__, stream.fingerprint, settings.shared(), scenario, methods, seed]
            path = (
                out / "runs" / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}.json"
            )
            if not path.exists():
                measured = trial.run(settings, stream, scenario, name, seed)
                with writing(path, force=True) as file:
                    file.write(json.dumps(measured).encode())
            labels = {"scenario": scenario, "method": name, "settings": methods, "seed": seed}
            runs.append({**labels, **report.read(path)})
            log.info(f"{name}, {scenario}-incremental, seed {seed}: {runs[-1]['accuracy']:.1%}")
    result: dict[str, Any] = {
        "settings": {**asdict(settings), "network": settings.body, "tasks": len(stream.groups)},
        **report.circumstances(),
        "tasks": stream.outline(),
        "runs": runs,
    }
    summaries = tables.summaries(result)
    parts: list[report.Table | report.Plot] = []
    for scenario, table in summaries.items():
        parts += [table, plots.progress(result, scenario), plots.matrices(result, scenario)]
    parts += [*tables.costs(result).values(), tables.outline(result), tables.methods(result)]
    report.write(out, f"Continual learning on {settings.dataset}", result, parts)
    return list(summaries.values())
