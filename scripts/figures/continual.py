"""The tables of continual learning and of update."""

from pathlib import Path

from everspike.bench.report import Rows, read


def update(results: Path) -> dict[str, Rows]:
    record = read(results / "update.json")

    def cells(row: dict, part: str) -> list[str]:
        return [f"{share:.1%}" if share else "-" for share in row[part].values()]

    def given(row: dict) -> str:
        return str(row["old_samples"] or "none")

    words = ["First 20 words", "5 taught words", "15 new words"]
    tested = [["Model", "Old clips", *words]]
    tested.append(["before", "-", *cells(record["before"], "test")])
    tested.append(["`learn`, on the same clips", "none", *cells(record["learn"], "test")])
    compared = [["Method", "Old clips", *words, "All 40", "Stress test"]]
    for row in [{"method": "learn", "old_samples": 0, **record["learn"]}, *record["rows"]]:
        if row["method"] == ("der++" if row["old_samples"] else "replay+lwf"):
            tested.append([f"`update`, with `{row['method']}`", given(row), *cells(row, "test")])
        overall = sum(n * share for n, share in zip((20, 5, 15), row["val"].values(), strict=True))
        loss = row.get("stress_loss")
        verdict = "-" if loss is None else f"{100 * loss:z.1f}" + ", refused" * row["refused"]
        name = f"`{row['method']}`"
        compared.append([name, given(row), *cells(row, "val"), f"{overall / 40:.1%}", verdict])
    return {"update/test": tested, "update/methods": compared}


def tables(results: Path) -> dict[str, Rows]:
    return update(results)
