"""Text for the terminal. Names come from users, so none may act as markup or a control code."""

import json
import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

from everspike.answers import Detection, Prediction
from everspike.phrases import counted

MOST_LAYERS = 14
_DIRECTION_CONTROLS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def _is_control(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Zl", "Zp") or character in _DIRECTION_CONTROLS


def _plain(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if _is_control(c) else c for c in text)


def _write(stream: TextIO, cells: Sequence[str]) -> None:
    line = "\t".join(map(_plain, cells))
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def say(*cells: str) -> None:
    """One line of results, its cells separated by tabs."""
    _write(sys.stdout, cells)


def say_json(value: object) -> None:
    say(json.dumps(value))


def complain(message: str, prefix: str = "error: ") -> None:
    _write(sys.stderr, [prefix + message])


def say_written(path: Path, classes: int) -> None:
    say(f"Wrote {path}: {counted(classes, 'class')}, {path.stat().st_size / 1e6:.1f} MB.")


def say_prediction(answer: Prediction, as_json: bool, path: Path | None = None) -> None:
    timed = {"start": answer.start, "end": answer.end} if isinstance(answer, Detection) else {}
    if as_json:
        source = {} if path is None else {"path": str(path)}
        fields = {"label": answer.label, "score": answer.score, "known": answer.known}
        others = [{"label": label, "score": score} for label, score in answer.others]
        say_json(source | fields | timed | ({"others": others} if others else {}))
        return
    cells = [] if path is None else [str(path)]
    cells += [f"{timed['start']:.2f}-{timed['end']:.2f} s"] if timed else []
    for label, score in ((answer.label, answer.score), *answer.others):
        cells += [label, f"{score:.3f}"]
    say(*cells, *["(resembles no class)"] * (answer.known is False))


def say_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        cells = [cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True)]
        say("  ".join([first.ljust(widths[0]), *cells]))


def say_energy(energy: dict[str, Any]) -> None:
    """Of a deep network, only the totals."""
    say(f"Energy is an estimate: {energy['estimate']}.")
    say("The twin is the same network without spikes, and it skips zeros.")
    counts = "spikes", "accumulates", "multiply_accumulates", "sparse_multiply_accumulates"
    layers = energy["layers"] if len(energy["layers"]) <= MOST_LAYERS else []
    rows = [["", "spikes", "accumulates", "multiply-acc.", "twin's", "uJ", "twin's uJ"]]
    for name, part in [
        *((layer["name"], layer) for layer in layers),
        ("one prediction", energy["prediction"]),
        (f"one class from {energy['learning']['examples']}", energy["learning"]),
    ]:
        joules = (_figure(part[key], 1e6, 2) for key in ("joules", "sparse_joules"))
        rows.append([name, *(_figure(part[key]) for key in counts), *joules])
    say_table(rows)
    prediction = energy["prediction"]
    ours, twin = (_figure(prediction[key], 1e6, 2) for key in ("int8_joules", "sparse_int8_joules"))
    say(f"At int8 prices, one prediction takes {ours} uJ, and the twin {twin}.")
    if prediction["sparse_joules"] is None:
        say("This file does not record the twin's counts; evaluate measures them.")


def _figure(value: float | None, scale: float = 1, places: int = 0) -> str:
    return "-" if value is None else f"{value * scale:,.{places}f}"
