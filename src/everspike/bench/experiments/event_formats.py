"""Whether real event recordings are read as other decoders read them."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.errors import InputError
from everspike.inputs.events import read_events

_FACTS = ("event_count", "on_count", "first_timestamp_us", "last_timestamp_us", "max_xy")
_HELP = f"A folder of recordings, whose expected.json gives each one's {', '.join(_FACTS)}."


def measure(store: Store, data: Annotated[Path, Option(help=_HELP)]) -> Result:
    try:
        listed = json.loads((data / "expected.json").read_text("utf-8"))
        expected = {name: [facts[fact] for fact in _FACTS] for name, facts in listed.items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{data}: has no expected.json that gives {', '.join(_FACTS)}") from error
    files = {}
    for name, facts in expected.items():
        found = _facts(data / name)
        if found != facts:
            raise InputError(f"{data / name}: is read as {found}, but {facts} was expected")
        files[name] = {"events": found[0], "source": listed[name].get("source", "")}
    return {"files": files}


def _facts(path: Path) -> list[Any]:
    try:
        events = read_events(path).events
    except InputError as error:
        if str(error).endswith("holds no events"):
            return [0, 0, None, None, [None, None]]
        raise
    corner = [int(events[axis].max()) for axis in "xy"]
    return [len(events), int(events["p"].sum()), *events["t"][[0, -1]].tolist(), corner]


def tables(result: Result) -> dict[str, Table]:
    rows = [[name, f"{file['events']:,}", file["source"]] for name, file in result["files"].items()]
    method = (
        "Each file gave the expected numbers of events and of ON events, first and last time, and "
        "largest x and y. Any difference ends the run with an error."
    )
    return {"": Table("Real event recordings", [["File", "Events", "Source"], *rows], method)}
