"""The table of streaming."""

from pathlib import Path

from everspike.bench.report import Rows, read


def streaming(results: Path) -> Rows:
    rows = [["Pauses", "Words", "Found once", "False labels", "Clip by clip", "Streamed"]]
    for row in read(results / "streaming.json")["rows"]:
        counts = (str(row[key]) for key in ("words", "found_once", "false_labels"))
        rows.append([row["pauses"], *counts, f"{row['by_clip']:.1%}", f"{row['streamed']:.1%}"])
    return rows


def tables(results: Path) -> dict[str, Rows]:
    return {"streaming": streaming(results)}
