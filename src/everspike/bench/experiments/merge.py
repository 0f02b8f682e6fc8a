"""How the time and memory of `merge` grow with the number of devices.

Each device's file is the model with four classes of five made-up examples. Either all devices
draw theirs from the same 100 classes, so that the result stops growing, or each has its own.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from everspike import load, new
from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.speed import scaling, sides
from everspike.bench.store import Store

CLASSES_EACH, COMMON_CLASSES, ROUNDS = 4, 100, 3
LESSONS = {"common": "From 100 common classes", "own": "Each its own classes"}


def measure(
    store: Store,
    model: Annotated[Path | None, Option(help="[default: the starter for symbols]")] = None,
    devices: Annotated[int, Option(min=20, help="It also merges a tenth as many.")] = 1000,
) -> Result:
    start = new("symbols") if model is None else load(model)
    noise = np.random.default_rng(0).integers(0, 256, (5, *start.state.format.shape), np.uint8)
    make = scaling.made_up(start, noise)

    def fleet(folder: Path, lessons: str) -> None:
        folder.mkdir()
        for device in range(devices):
            numbers = range(device * CLASSES_EACH, (device + 1) * CLASSES_EACH)
            chosen = [n % COMMON_CLASSES if lessons == "common" else n for n in numbers]
            classes = {f"class {n}": make(np.random.default_rng(n)) for n in chosen}
            scaling.with_classes(start, classes).save(folder / f"{device}.espk")

    def merge(lessons: str, count: int) -> Result:
        paths = [folders[lessons].resolve() / f"{device}.espk" for device in range(count)]
        with sides.opened(None, store.folder("scratch"), store.out / "runs/bytecode") as both:
            side, words = both["this"], ["merge", "--force", "-o", "out.espk"]
            side.command(*words, *paths[:2])
            turns = [side.command(*words, *paths) for _ in range(ROUNDS)]
        merged = side.folder / "out.espk"
        return {
            **{key: np.median([turn[key] for turn in turns]) for key in ("seconds", "megabytes")},
            "input_bytes": sum(path.stat().st_size for path in paths),
            "result_bytes": merged.stat().st_size,
            "classes": len(load(merged).classes),
        }

    folders = {lessons: store.file("fleet", fleet, lessons=lessons) for lessons in LESSONS}
    rows = [
        {"lessons": lessons, "devices": n, **store.once("merge", merge, lessons=lessons, count=n)}
        for lessons in LESSONS
        for n in (devices // 10, devices)
    ]
    return {"neurons": neurons(start.state.network), "rows": rows}


def tables(result: Result) -> dict[str, Table]:
    rows = [["Lessons", "Devices", "Input MB", "Classes", "Result MB", "Seconds", "Peak MB"]]
    for row in result["rows"]:
        given = LESSONS[row["lessons"]], f"{row['devices']:,}", f"{row['input_bytes'] / 1e6:,.0f}"
        made = f"{row['classes']:,}", f"{row['result_bytes'] / 1e6:.1f}"
        rows.append([*given, *made, f"{row['seconds']:.2f}", f"{row['megabytes']:.0f}"])
    note = f"The whole command, on a network of {result['neurons']}; the median of {ROUNDS} runs."
    return {"": Table("Merging a fleet's files", rows, note)}
