"""Text for the terminal. Names come from users, so none may act as markup or a control code."""

import json
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any, TextIO

_DIRECTION_CONTROLS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def _is_control(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Zl", "Zp") or character in _DIRECTION_CONTROLS


def _write(stream: TextIO, cells: Sequence[str]) -> None:
    line = "\t".join(
        "".join(ascii(c)[1:-1] if _is_control(c) else c for c in cell) for cell in cells
    )
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def say(*cells: str) -> None:
    """One line of results, its cells separated by tabs."""
    _write(sys.stdout, cells)


def say_json(value: object) -> None:
    say(json.dumps(value))


def complain(message: str, prefix: str = "error: ") -> None:
    _write(sys.stderr, [prefix + message])


def counted(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{plural * (number != 1)}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def say_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        cells = [cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True)]
        say("  ".join([first.ljust(widths[0]), *cells]))


def say_energy(energy: dict[str, Any]) -> None:
    say(f"Energy is an estimate: {energy['estimate']}.")
    rows = [["", "spikes", "accumulates", "multiply-acc.", "uJ", "uJ without spikes"]]
    for name, part in [
        *((layer["name"], layer) for layer in energy["layers"]),
        ("one prediction", energy["prediction"]),
        (f"one class from {energy['learning']['examples']}", energy["learning"]),
    ]:
        counts = [f"{part[key]:,.0f}" for key in ("spikes", "accumulates", "multiply_accumulates")]
        rows.append(
            [name, *counts, *(f"{part[key] * 1e6:,.2f}" for key in ("joules", "dense_joules"))]
        )
    say_table(rows)
