"""Label files as Audacity exports them: a line of start, end and name for each stretch."""

import csv
import os
import re
from pathlib import Path
from typing import NamedTuple

from everspike.decoders.names import class_name
from everspike.errors import InputError

MAX_BYTES = 1 << 24

# Audacity writes the decimal mark of its locale.
_SECONDS = re.compile(r"\d+([.,]\d*)?([eE][-+]?\d{1,2})?")


class Label(NamedTuple):
    start: float
    end: float
    name: str


def read_labels(path: str | os.PathLike[str]) -> list[Label]:
    """In order of time. A point label has its start as its end."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path}: is over {MAX_BYTES >> 20} MiB, too large for a label file")
        lines = data.decode("utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except UnicodeError:
        raise InputError(f"{path}: is not UTF-8 text: export the labels from Audacity") from None
    labels = []
    for number, line in enumerate(lines, 1):
        # A line that starts with a backslash holds the frequencies of the label before it.
        if line.strip() and not line.startswith("\\"):
            labels.append(_label(line, f"{path}: line {number}"))
    return sorted(labels)


def _label(line: str, place: str) -> Label:
    try:
        cells = [cell.strip() for cell in next(csv.reader([line.strip()], "excel-tab"))]
    except csv.Error as error:
        raise InputError(f"{place}: {error}") from None
    if not 2 <= len(cells) <= 3 or not all(map(_SECONDS.fullmatch, cells[:2])):
        raise InputError(
            f"{place} is not a start and an end in seconds and a name, between tabs: {line!r:.60}"
        )
    start, end = (float(cell.replace(",", ".")) for cell in cells[:2])
    if end < start:
        raise InputError(f"{place}: the label ends before it starts")
    if not any(cells[2:]):
        raise InputError(f"{place}: the label has no name: give it that of its class")
    return Label(start, end, class_name(cells[2].replace("\N{NO-BREAK SPACE}", " ")))
