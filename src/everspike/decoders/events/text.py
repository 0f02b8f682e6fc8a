"""Events in CSV files, one a row."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

import numpy as np

from everspike.decoders.events.columns import Columns, find_columns, guess_unit, role_of, to_events
from everspike.decoders.events.recording import MAX_SENSOR_SIDE, Source
from everspike.errors import InputError

_MAX_LINE = 4096
_MAX_TITLE_LINES = 100
_BLOCK_ROWS = 1 << 14
_DELIMITERS = ";\t|, "
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")
_WORDS = {"true": "1", "false": "0", "on": "1", "off": "0"}
_ADD_A_HEADER = "add a header such as t,x,y,p"


class _Row(NamedTuple):
    line: int
    cells: list[str]


class _Lines(Iterator[str]):
    """The lines of a text, none of them long enough to fill memory."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self._text = text
        self.last = ""

    def __next__(self) -> str:
        line = self._text.readline(_MAX_LINE)
        if not line:
            raise StopIteration
        if len(line) == _MAX_LINE:
            raise InputError(f"has a line of more than {_MAX_LINE:,} characters")
        self.last = line
        return line


def open_csv(file: BinaryIO) -> Source:
    return Source(_decode(file))


def _decode(file: BinaryIO) -> Iterator[np.ndarray]:
    try:
        with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
            yield from _parse(_Lines(text))
    except UnicodeDecodeError as error:
        raise InputError("is not UTF-8 text; save it as CSV UTF-8") from error
    except csv.Error as error:
        raise InputError(f"is not valid CSV: {error}") from error


def _parse(lines: _Lines) -> Iterator[np.ndarray]:
    opening = list(islice(lines, _MAX_TITLE_LINES))
    if not any(line.strip() for line in opening):
        return
    start, delimiter, names = _find_table(opening)
    columns = find_columns(names) if names else None
    rows = _rows(chain(opening[start:], lines), delimiter, start)
    block = list(islice(rows, _BLOCK_ROWS))
    if not block:
        return
    positions, unit = columns or _guess_columns(block)
    width = len(names or positions)
    t, x, y, p = _numbers(block, positions, width, delimiter != ",")
    unit = unit or guess_unit(t)
    yield to_events(t, x, y, p, unit)
    while block := list(islice(rows, _BLOCK_ROWS)):
        t, x, y, p = _numbers(block, positions, width, delimiter != ",")
        yield to_events(t, x, y, p, unit)
    # A time in the last column still reads as a number when its end is missing.
    only_the_last_falls = np.flatnonzero(t[1:] < t[:-1]).tolist() == [len(t) - 2]
    if only_the_last_falls and positions[0] == width - 1 and not lines.last.endswith("\n"):
        raise InputError("is cut short inside its last line")


def _rows(lines: Iterator[str], delimiter: str, lines_before: int) -> Iterator[_Row]:
    """Split lines into cells, leaving out empty rows, comments and empty cells at a row's end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells and not _is_comment(cells):
            yield _Row(lines_before + reader.line_num, cells)


def _is_comment(cells: list[str]) -> bool:
    """A spreadsheet's error value, such as #N/A, starts a row of events and not a comment."""
    return cells[0].startswith(("#", "%")) and not _SPREADSHEET_ERROR.match(cells[0])


def _find_table(opening: list[str]) -> tuple[int, str, list[str] | None]:
    """Look past any title: return the first line of events, the delimiter and the header."""
    for index, line in enumerate(opening):
        is_comment = _is_comment([line])
        for delimiter in _DELIMITERS:
            row = next(_rows(iter([line.lstrip("#% ")]), delimiter, index), None)
            cells = [cell.strip() for cell in row.cells] if row else []
            roles = {role[0] for role in map(role_of, cells) if role}
            if len(roles) >= (4 if is_comment else 3):
                return index + 1, delimiter, cells
            if is_comment or len(cells) < 4:
                continue
            if sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 3:
                return index, delimiter, None
            if delimiter != " " and all(cells):
                return index + 1, delimiter, cells
    raise InputError("has no table of events with x, y, t and p columns")


def _guess_columns(block: list[_Row]) -> Columns:
    """Without a header, time is the column that rises and polarity the one of two values."""
    if len(block[0].cells) != 4:
        raise InputError(f"has {len(block[0].cells)} columns and no header; {_ADD_A_HEADER}")
    table = _numbers(block, (0, 1, 2, 3), 4, decimal_comma=True)
    polarities = [i for i in range(4) if np.isin(table[i], (-1, 0, 1)).all()]
    if len(polarities) != 1:
        raise InputError(f"has no header, and its polarity column is unclear; {_ADD_A_HEADER}")
    others = [i for i in range(4) if i not in polarities]
    # Cameras emit a few events out of order, but a coordinate falls about as often as it rises.
    times = [
        i
        for i in others
        if (table[i, 1:] < table[i, :-1]).sum() * 10 < (table[i, 1:] > table[i, :-1]).sum()
    ]
    if len(times) != 1:
        raise InputError(f"has no header, and its time column is unclear; {_ADD_A_HEADER}")
    x, y = (i for i in others if i not in times)
    if y != x + 1 or table[[x, y]].max() >= MAX_SENSOR_SIDE:
        raise InputError(f"has no header, and its x and y columns are unclear; {_ADD_A_HEADER}")
    return Columns((times[0], x, y, polarities[0]), None)


def _numbers(
    block: list[_Row], positions: tuple[int, ...], width: int, decimal_comma: bool
) -> np.ndarray:
    """The chosen columns as the rows of an array."""
    needed = max(positions) + 1
    for line, cells in block:
        if not needed <= len(cells) <= width:
            problem = "is cut short" if len(cells) < needed else "is too long"
            raise InputError(f"line {line} {problem}: it has {len(cells)} of {width} values")
    table = np.empty((len(positions), len(block)))
    for column, position in zip(table, positions, strict=True):
        try:
            column[:] = [float(row.cells[position]) for row in block]
        except ValueError:
            column[:] = [_number(row, position, decimal_comma) for row in block]
    return table


def _number(row: _Row, position: int, decimal_comma: bool) -> float:
    cell = row.cells[position].strip()
    try:
        return float(_WORDS.get(cell.lower(), cell.replace(",", ".") if decimal_comma else cell))
    except ValueError:
        raise InputError(f"line {row.line} has {cell!r:.40} where a number belongs") from None
