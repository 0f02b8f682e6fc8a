"""Compare continual-learning methods on a stream of tasks."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everspike.bench import datasets
from everspike.bench.continual import federated, plots, trial
from everspike.bench.continual import tables as made
from everspike.bench.continual.curriculum import Curriculum
from everspike.bench.continual.stream import Stream
from everspike.bench.report import Plot, Result, Table
from everspike.bench.store import Store
from everspike.continual.methods import describe
from everspike.errors import InputError
from everspike.nn import fused
from everspike.progress import log

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")
SELECTORS = "method", "scenario", "seeds"


def measure(
    store: Store,
    dataset: Annotated[
        str,
        Argument(metavar="DATASET", help="fashion-mnist, mnist, cifar100, or a folder of classes."),
    ],
    data: Annotated[
        Path | None, Option(help="The folder that holds a named set, or should receive it.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(help="Such as der++, or ewc:strength=100+replay. Repeat it.  [default: all]"),
    ] = None,
    scenario: Annotated[
        list[str] | None, Option(help="class, task or domain. Repeat it.  [default: all]")
    ] = None,
    seeds: Annotated[int, Option(min=1, help="Runs of each method.")] = 3,
    tasks: Annotated[
        int | None, Option(min=2, help="[default: 5, or 10 with 50 classes or more]")
    ] = None,
    network: Annotated[
        str | None, Option(help="perceptron or a backbone.  [default: small, but for the MNISTs]")
    ] = None,
    epochs: Annotated[int, Option(min=1, help="Passes over each task.")] = 2,
    batch_size: Annotated[int, Option(min=2, help="New samples in a step.")] = 128,
    rate: Annotated[float, Option(help="The learning rate.")] = 1e-3,
    memory: Annotated[int, Option(min=1, help="Samples that a method may store.")] = 500,
    validate: Annotated[
        bool, Option("--validate", help="Test on validation data, to choose settings.")
    ] = False,
    device: Annotated[str, Option(help="cpu or cuda.")] = "cpu",
    clients: Annotated[
        int | None, Option(min=2, help="Compare merging, FedAvg and FedLEC over this many clients.")
    ] = None,
) -> Result:
    if dataset not in datasets.NAMES:
        if data is not None or not Path(dataset).is_dir():
            names = ", ".join(datasets.READERS)
            raise InputError(f"{dataset}: DATASET is a folder, without --data, or one of {names}")
        dataset, data = "folder", Path(dataset)
    if data is None and not (dataset == "fashion-mnist" and DEBIAN_FASHION.is_dir()):
        raise InputError(f"{dataset}: say with --data which folder holds it")
    if clients:
        return federated.measure(store, dataset, data or DEBIAN_FASHION, clients, seeds)
    curriculum = Curriculum(
        dataset,
        Curriculum.methods if method in (None, [], ["all"]) else tuple(method or ()),
        tuple(scenario or Curriculum.scenarios),
        seeds,
        tasks,
        network,
        epochs,
        batch_size,
        rate,
        memory,
        validate,
        device,
    )
    plan = curriculum.plan()
    store.out.mkdir(parents=True, exist_ok=True)
    stream = Stream(curriculum, data or DEBIAN_FASHION, store.out)
    for line in stream.lines():
        log.info(line)
    fused.keep_freed_memory()

    def one(scenario: str, method: str, seed: int) -> Result:
        figures = trial.run(curriculum, stream, scenario, method, seed)
        log.info(f"{method}, {scenario}-incremental, seed {seed}: {figures['accuracy']:.1%}")
        labels = {"scenario": scenario, "method": method, "seed": seed}
        return {**figures, **labels, "settings": describe(curriculum.methods_of(method))}

    return {
        "settings": {**asdict(curriculum), "network": curriculum.body, "tasks": len(stream.groups)},
        "tasks": stream.outline(),
        "runs": [
            store.once(stream.fingerprint, one, scenario=each, method=name, seed=seed)
            for seed in range(seeds)
            for each, name in plan
        ],
    }


def tables(result: Result) -> dict[str, Table]:
    return federated.tables(result) if "federated" in result else made.summaries(result)


def details(result: Result) -> list[Table | Plot]:
    if "federated" in result:
        return []
    scenarios = made.grouped(result)
    pictures = [draw(result, s) for s in scenarios for draw in (plots.progress, plots.matrices)]
    return [*pictures, *made.costs(result).values(), made.outline(result), made.methods(result)]


def summary(results: dict[str, Result]) -> dict[str, Table]:
    return made.beside_published(results["fashion"])
