"""Time the device features, the engine and the trainer, beside their peers."""

import importlib
from pathlib import Path
from types import ModuleType
from typing import Annotated

from typer import Option

from everspike.bench.report import Result, Table
from everspike.bench.speed import sides, subject
from everspike.bench.store import Store
from everspike.errors import InputError

PARTS = "features", "paths", "int8", "operations", "power", "inference", "training", "scaling"
SELECTORS = "model", "data", "backbone", "only"


def _part(name: str) -> ModuleType:
    return importlib.import_module(f"everspike.bench.speed.{name}")


def measure(
    store: Store,
    model: Annotated[
        list[Path] | None, Option(help="A model file; repeat to compare several.")
    ] = None,
    data: Annotated[
        list[Path] | None, Option(help="Samples in class folders: once, or once for each model.")
    ] = None,
    backbone: Annotated[str, Option(help="The untrained network, without --model.")] = "vgg9",
    only: Annotated[list[str] | None, Option(help=f"Of {', '.join(PARTS)}.")] = None,
    against: Annotated[
        Path | None, Option(help="Another built checkout, for features and paths to run too.")
    ] = None,
    threads: Annotated[
        int, Option(min=1, help="For paths, int8 and inference. Training uses every core.")
    ] = 1,
    rounds: Annotated[int, Option(min=1, help="Turns that each contender takes.")] = 9,
    peers: Annotated[
        bool, Option(help="Time ONNX Runtime, OpenVINO, SpikingJelly and snnTorch.")
    ] = True,
    compiled: Annotated[bool, Option(help="Time the peers under torch.compile too.")] = True,
    classes: Annotated[
        int, Option(min=100, help="The most classes and files in scaling.")
    ] = 10_000,
) -> Result:
    if unknown := set(only or ()) - set(PARTS):
        raise InputError(f"unknown part '{unknown.pop()}': choose from {', '.join(PARTS)}")
    if against:
        sides.package_in(against)
    parts = {name: _part(name) for name in PARTS if name in (only or PARTS)}
    subjects = subject.gather(store, model or [], data or [], backbone)
    terms = subject.Terms(
        threads, rounds, peers, compiled, classes, against, store.out / "runs/bytecode"
    )
    return {name: part.measure(store, subjects, terms) for name, part in parts.items()}


def tables(result: Result) -> dict[str, Table]:
    found = (_part(name).tables(result[name]) for name in PARTS if result.get(name))
    return {key: table for each in found for key, table in each.items() if len(table.rows) > 1}
