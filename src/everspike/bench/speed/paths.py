"""The network alone on each of the engine's paths, beside another checkout's engine."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.speed import sides
from everspike.bench.speed.sides import Side
from everspike.bench.speed.subject import Subject, Terms
from everspike.bench.store import Store
from everspike.engine import PATHS

SAMPLES = 8
SETUP = """
import numpy, everspike.engine
inputs = numpy.load("../inputs.npy")[:, None]
run = everspike.engine.Engine(everspike.load({model!r}).state.network, {path!r}, {threads}).run
"""


def measure(store: Store, subjects: list[Subject], terms: Terms) -> Result:
    def run(model: Path, data: Path) -> Result:
        subject, found = Subject(model, data), {}
        turn = partial(Side.ask, setup="", timed="for sample in inputs: run(sample)")
        with (
            TemporaryDirectory() as scratch,
            sides.opened(terms.against, Path(scratch), terms.bytecode) as both,
        ):
            np.save(Path(scratch, "inputs.npy"), inputs := subject.inputs(SAMPLES))
            for path in PATHS:
                setup = SETUP.format(model=str(model.resolve()), path=path, threads=terms.threads)
                for side in both.values():
                    side.ask(setup=setup, timed="run(inputs[0])")
                turns = sides.take_turns(both, turn, 2 * terms.rounds)
                found[path] = {
                    name: each and 1000 * each["seconds"] / len(inputs)
                    for name, each in turns.items()
                }
        return {"name": subject.name, "neurons": neurons(subject.network), "ms": found}

    rows = [store.once("paths", run, model=each.path, data=each.data) for each in subjects]
    return {"against": terms.against and sides.describe(terms.against), "rows": rows}


def tables(part: Result) -> dict[str, Table]:
    def cell(ms: Result) -> str:
        return f"{ms['this']:.3f}" + (
            f" ({ms['other'] / ms['this']:.2f})" if ms.get("other") else ""
        )

    rows = [["Model", "Network", *(f"{path} ms" for path in part["rows"][0]["ms"])]]
    rows += [[row["name"], row["neurons"], *map(cell, row["ms"].values())] for row in part["rows"]]
    other = part["against"]
    note = f" In brackets, how many times as fast that is as {other['version']}." if other else ""
    return {"paths": Table("The engine's paths", rows, "The network alone, for one sample." + note)}
