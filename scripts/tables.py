"""Rewrite the tables of figures in the docs from the files in results/.

A table follows a line `<!-- table: NAME -->`, and its experiment makes it. With --check, fail if
any is out of date. With --show, print those whose names begin with the next argument, or all.
"""

import re
import sys
from pathlib import Path

from everspike.bench.harness import recorded_tables

ROOT = Path(__file__).parents[1]


def markdown(rows: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(rows[0]) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (rows[0], rule, *rows[1:]))


def main(option: str = "", prefix: str = "") -> None:
    tables = recorded_tables(ROOT / "results", prefix)
    if option == "--show":
        for name, (title, rows, note) in tables.items():
            print(f"{title}. {note}\n\n<!-- table: {name} -->\n{markdown(rows)}")
        return
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        old = page.read_text("utf-8")
        new = re.sub(
            r"(<!-- table: (\S+) -->\n)(?:\|.*\n)*",
            lambda found: found[1] + markdown(tables[found[2]].rows),
            old,
        )
        if new != old and option == "--check":
            sys.exit(f"{page.name} does not match results/: run scripts/tables.py")
        if new != old:
            page.write_text(new, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
