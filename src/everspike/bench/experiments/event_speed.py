"""How quickly event recordings are read and labelled, against an earlier release."""

import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from everspike.bench.experiments._releases import ROUNDS, Earlier, compare
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.inputs.events import read_events

LARGE = 1_000_000
SMALL_FILES = 50

_WORKER = """
import sys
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
    earlier: Earlier,
) -> Result:
    work = store.file("samples", lambda path: _lay_out(path, data))

    def one(case: str) -> dict[str, Any]:
        how, name = case.split(maxsplit=1)
        path = (recordings if how == "prepare" else work) / name
        if how == "command":
            found = compare(earlier, work, None, model, path)
        else:
            found = compare(earlier, work, _WORKER, how, model, path)
        before, after = (each["answers"] for each in found.values())
        times = {release: each["milliseconds"] for release, each in found.items()}
        return {"same": before == after, **times} | (
            {"events": after[0]} if how == "prepare" else {}
        )

    listed = json.loads((recordings / "expected.json").read_text("utf-8"))
    cases = [*_CASES, *(f"prepare {name}" for name in listed if listed[name]["event_count"])]
    return {"cases": {case: store.once("case", one, case=case) for case in cases}}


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
