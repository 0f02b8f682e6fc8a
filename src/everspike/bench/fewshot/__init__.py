"""Few-shot class-incremental learning: every method on the same data, shots and backbone."""

import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from everspike.bench import report
from everspike.bench.datasets import protocols
from everspike.bench.datasets.protocols import Protocol
from everspike.bench.fewshot import networks, plots, tables, trials
from everspike.bench.fewshot.methods import METHODS, Method, ablation
from everspike.bench.fewshot.settings import Settings
from everspike.bench.fewshot.subject import Subject
from everspike.errors import InputError, require
from everspike.storage import writing

SHOT_COUNTS = 1, 2, 5, 10, 20, 50

log = logging.getLogger("everspike")


def load_protocol(settings: Settings, data: Path, splits: Path | None) -> Protocol:
    for module in ("jinja2", "matplotlib"):  # now, and not after hours of training
        require(module, "bench")
    protocol = protocols.load(settings.dataset, data, splits, settings.seed)
    return protocols.held_out(protocol) if settings.validation else protocol


def run(settings: Settings, protocol: Protocol, out: Path) -> list[report.Table]:
    """Run what `out` does not hold yet, and write the result and the report there."""
    for part in ("networks", "runs"):
        (out / part).mkdir(parents=True, exist_ok=True)
    terms = {
        "dataset": settings.dataset,
        "preset": settings.preset,
        "validation": settings.validation,
        "shots": protocol.shots,
        "standard_lists": protocol.listed,
        "data": _fingerprint(protocol),
        "recipe": asdict(settings.recipe(protocol, "whitened")),
    }
    earlier = _once(out / "runs" / "terms.json", lambda: terms)
    if changed := [name for name in terms if earlier.get(name) != _plain(terms[name])]:
        raise InputError(f"{out}: holds runs with another {changed[0]}; name another folder")

    @lru_cache(maxsize=1)
    def subject(network: str) -> Subject:
        recipe = settings.recipe(protocol, network)
        return networks.obtain(network, recipe, protocol, out / "networks")

    def whole(method: Method) -> dict[str, Any]:
        log.info(f"Measuring {method.title}.")
        figures = trials.every_increment(subject(method.network), method, settings.draws)
        return {"title": method.title, "training": subject(method.network).record, **figures}

    def last(name: str, method: Method, shots: int) -> trials.Series:
        return _once(
            out / "runs" / f"{name}.{shots}-shots.{settings.draws}-draws.json",
            lambda: trials.last_increment(subject(method.network), method, settings.draws, shots),
        )

    methods = {
        name: _once(
            out / "runs" / f"{name}.{settings.draws}-draws.json", partial(whole, METHODS[name])
        )
        for name in settings.method_names
    }
    for figures in list(methods.values())[1:]:
        del figures["confusion"]
    result = {
        "settings": {**terms, "draws": settings.draws},
        **report.circumstances(),
        "classes": [len(protocol.base), *map(len, protocol.increments)],
        "protocol": protocol.summary(),
        "methods": methods,
    }
    if settings.ablation:
        variants = sorted(ablation().items(), key=lambda item: item[1].network)
        result["ablation"] = [
            {"on": on, **last("safa-" + "".join(f"{n:d}" for n in on), method, protocol.shots)}
            for on, method in variants
        ]
        counts = [count for count in SHOT_COUNTS if count <= protocol.most_shots]
        result["shots"] = {
            name: {str(count): last(name, METHODS[name], count) for count in counts}
            for name in methods
        }
    summary = tables.summary(result)
    parts: list[report.Table | report.Plot] = [*summary.values(), *plots.plots(result)]
    parts += tables.details(result)
    report.write(out, f"Few-shot learning on {settings.dataset}", result, parts)
    return list(summary.values())


def _plain(value: object) -> Any:
    return json.loads(json.dumps(value))


def _once(path: Path, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    if not path.exists():
        text = json.dumps(compute())
        with writing(path, force=True) as file:
            file.write(text.encode())
    return report.read(path)


def _fingerprint(protocol: Protocol) -> str:
    """Of the classes and their sizes, which tell one folder of data from another."""
    parts = protocol.base, protocol.validation, protocol.pool, protocol.test
    sizes = [[(name, len(samples)) for name, samples in part.items()] for part in parts]
    return hashlib.sha256(json.dumps(sizes).encode()).hexdigest()[:16]
