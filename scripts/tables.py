"""Rewrite the tables of figures in the docs from the files in results/.

A table follows a line `<!-- table: NAME -->`. With --check, fail if any is out of date.
"""

import json
import re
import sys
from pathlib import Path

from everspike.bench import speed

ROOT = Path(__file__).parents[1]
Rows = list[list[str]]


def read(path: Path) -> dict:
    return json.loads(path.read_text("utf-8"))


def accuracy_tables() -> dict[str, Rows]:
    last = [["Data", "Method", "Minutes", "Base, before", "All", "Base", "New", "Harmonic mean"]]
    rounding = [["Data", "Method", "Held-out samples", "float32", "int8", "File MB"]]
    for result in map(read, sorted(ROOT.glob("results/accuracy/*.json"))):
        training = result["training"]
        title = [result["settings"]["set"], training["recipe"]["method"]]
        keys = "accuracy", "base_accuracy", "new_accuracy", "harmonic_mean"
        shares = [result["base"]["accuracy"], *(result["last"][key] for key in keys)]
        last.append([*title, f"{result['minutes']:.1f}", *(f"{share:.1%}" for share in shares)])
        held = (f"{training[key]:.1%}" for key in ("held_out_float_accuracy", "held_out_accuracy"))
        size = f"{result['bytes'] / 1e6:.1f}"
        rounding.append([*title, f"{training['held_out_samples']:,}", *held, size])
    return {"accuracy": last, "rounding": rounding}


def streaming_table() -> Rows:
    rows = [["Pauses", "Words", "Found once", "False labels", "Clip by clip", "Streamed"]]
    for row in read(ROOT / "results/streaming.json")["rows"]:
        counts = (str(row[key]) for key in ("words", "found_once", "false_labels"))
        rows.append([row["pauses"], *counts, f"{row['by_clip']:.1%}", f"{row['streamed']:.1%}"])
    return rows


def footprint_table() -> Rows:
    rows = [["Process", "Seconds", "Peak MB"]]
    for name, row in read(ROOT / "results/footprint.json")["rows"].items():
        rows.append([f"`{name}`", f"{row['seconds']:.2f}", f"{row['peak_megabytes']:.0f}"])
    return rows


def all_tables() -> dict[str, Rows]:
    tables = {**accuracy_tables(), "streaming": streaming_table(), "footprint": footprint_table()}
    for path in ROOT.glob("results/speed/*.json"):
        for name, table in speed.tables(read(path)).items():
            tables[f"{path.stem}/{name}"] = table.rows
    return tables


def markdown(rows: Rows) -> str:
    rule = ["---", *["---:"] * (len(rows[0]) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (rows[0], rule, *rows[1:]))


def main() -> None:
    tables = all_tables()
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        old = page.read_text("utf-8")
        new = re.sub(
            r"(<!-- table: (\S+) -->\n)(?:\|.*\n)*",
            lambda found: found[1] + markdown(tables[found[2]]),
            old,
        )
        if new != old and "--check" in sys.argv:
            sys.exit(f"{page.name} does not match results/: run scripts/tables.py")
        if new != old:
            page.write_text(new, "utf-8")


if __name__ == "__main__":
    main()
