"""How quickly event recordings are read and labelled, against an earlier release."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Annotated, Any

import numpy as np
from typer import Option

import everspike
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.inputs.events import read_events

LARGE = 1_000_000
SMALL_FILES = 50
ROUNDS = 3

# Each release runs this in a process of its own. It uses only names that both have.
_WORKER = """
import json, sys, time
from pathlib import Path
import numpy as np
import everspike
from everspike.inputs.events import EventFormat, read_events

how, model, path = sys.argv[1], everspike.load(sys.argv[2]), Path(sys.argv[3])
if how == "predict":
    work = lambda: [each.label for each in model.predict(sorted(path.iterdir()))]
elif how == "stream":
    events = read_events(next(path.iterdir())).events
    chunks = np.array_split(events, len(events) // 1000)
    work = lambda: [each.label for each in model.stream(chunks)]
else:
    events, sensor = read_events(path)
    form = EventFormat(*(sensor or [int(events[axis].max()) + 1 for axis in "xy"]), 32, 24)
    work = lambda: [len(events) for _ in [form.prepare(path)]]
seconds = []
while sum(seconds) < 0.1:
    start = time.perf_counter()
    answers = work()
    seconds.append(time.perf_counter() - start)
print(json.dumps([sorted(seconds)[len(seconds) // 2], answers]))
"""
_CASES = {
    "command dense": "`everspike predict`, a CSV of a million events, one sample",
    "command long": "`everspike predict`, a CSV of a million events, a long recording",
    "predict dense": "`model.predict`, a CSV of a million events",
    "command small": f"`everspike predict`, {SMALL_FILES} CSVs of one digit",
    "command one": "`everspike predict`, one such CSV",
    "command atis": f"`everspike predict`, {SMALL_FILES} ATIS files of one digit",
    "predict small": f"`model.predict`, {SMALL_FILES} CSVs of one digit",
    "predict one": "`model.predict`, one such CSV",
    "predict atis": f"`model.predict`, {SMALL_FILES} ATIS files of one digit",
    "stream array": "`model.stream`, a million events in chunks of 1,000",
}


def measure(
    store: Store,
    data: Annotated[Path, Option(help="N-MNIST's Test folder.")],
    recordings: Annotated[Path, Option(help="The folder that `bench event-formats` takes.")],
    model: Annotated[Path, Option(help="An N-MNIST model that the earlier release trained.")],
    earlier: Annotated[Path, Option(help="The folder that holds the earlier release's package.")],
) -> Result:
    work = store.file("samples", lambda path: _lay_out(path, data))
    releases = {"earlier": earlier, "now": Path(everspike.__file__).parents[1]}
    # A release runs with its bytecode cached, as an installed one has it.
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(work / "bytecode")}

    def run(source: Path, how: str, path: Path) -> tuple[float, list[Any]]:
        arguments = ["-m", "everspike", "predict"] if how == "command" else ["-c", _WORKER, how]
        start = perf_counter()
        printed = subprocess.run(
            [sys.executable, *arguments, model, path, *["--json"] * (how == "command")],
            env={**os.environ, **cached, "PYTHONPATH": str(source)},
            capture_output=True,
            check=True,
        ).stdout
        if how != "command":
            return tuple(json.loads(printed))
        return perf_counter() - start, [json.loads(line)["label"] for line in printed.splitlines()]

    def compare(case: str) -> dict[str, Any]:
        how, name = case.split(maxsplit=1)
        path = (recordings if how == "prepare" else work) / name
        # The releases take turns, so that a busy moment on the machine slows both.
        turns = [[run(source, how, path) for source in releases.values()] for _ in range(ROUNDS)]
        found: dict[str, Any] = {"same": turns[0][0][1] == turns[0][1][1]}
        for release, runs in zip(releases, zip(*turns, strict=True), strict=True):
            found[release] = median(seconds for seconds, _ in runs) * 1000
        return found | ({"events": turns[0][0][1][0]} if how == "prepare" else {})

    listed = json.loads((recordings / "expected.json").read_text("utf-8"))
    cases = [*_CASES, *(f"prepare {name}" for name in listed if listed[name]["event_count"])]
    return {"cases": {case: store.once("case", compare, case=case) for case in cases}}


def _lay_out(work: Path, data: Path) -> None:
    """Digits singly, one a second, and on top of each other."""
    paths = sorted(data.rglob("*.bin"))
    paths = [paths[i] for i in np.random.default_rng(0).permutation(len(paths))[:400]]
    digits = [read_events(path).events for path in paths]
    dense = np.sort(np.concatenate(digits)[:LARGE], order="t")
    long = np.concatenate(digits)
    long["t"] += np.arange(len(digits)).repeat([len(each) for each in digits]) * 1_000_000
    small = digits[:SMALL_FILES]
    tables = {"dense": [dense], "long": [long[:LARGE]], "small": small, "one": small[:1]}
    for name in (*tables, "atis", "array"):
        (work / name).mkdir(parents=True)
    for name, files in tables.items():
        for number, events in enumerate(files):
            rows = "".join(f"{t},{x},{y},{p}\n" for t, x, y, p in events.tolist())
            (work / name / f"{number:03}.csv").write_text(f"t,x,y,p\n{rows}")
    for number, path in enumerate(paths[:SMALL_FILES]):
        (work / "atis" / f"{number:03}.bin").write_bytes(path.read_bytes())
    np.save(work / "array/long.npy", long[:LARGE])


def tables(result: Result) -> dict[str, Table]:
    rows = [["", "Earlier, ms", "Now, ms", "Times as fast", "Same labels"]]
    for case, found in result["cases"].items():
        title = _CASES.get(case) or f"File to frames: {case[8:]}, {found['events']:,} events"
        before, after = found["earlier"], found["now"]
        same = "-" if "events" in found else "yes" if found["same"] else "no"
        rows.append([title, f"{before:,.1f}", f"{after:,.1f}", f"{before / after:.1f}", same])
    method = (
        f"Time for the whole job on one thread, the median of {ROUNDS} turns. Commands include "
        "start-up. The digits are N-MNIST's, and the network has burst neurons over four steps."
    )
    return {"": Table("Reading events", rows, method)}
