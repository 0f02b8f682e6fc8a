"""Events in CSV and other text files, one a row.

NumPy parses a block of plain rows. Any other block is read row by row, which also finds the line
that is at fault.
"""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from everspike.decoders.events.binary import bytes_left
from everspike.decoders.events.columns import (
    Block,
    find_columns,
    guess_columns,
    role_of,
    whole_table,
)
from everspike.decoders.events.recording import MAX_EVENTS, Sensor, Source
from everspike.decoders.tables import (
    DELIMITERS,
    MAX_TITLE_LINES,
    Row,
    header_cells,
    is_comment,
    split_rows,
    text_errors,
)
from everspike.errors import InputError

_MAX_LINE = 4096
_BLOCK_CHARACTERS = 1 << 19
_SHORTEST_ROW = len("0,0,0,0\n")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_WORDS = {"true": 1, "false": 0, "on": 1, "off": 0}
_CASED_WORDS = {case(w): n for w, n in _WORDS.items() for case in (str, str.title, str.upper)}
_ADD_A_HEADER = "add a header such as t,x,y,p"


class _Layout(NamedTuple):
    delimiter: str
    width: int
    positions: tuple[int, ...]
    """The columns to read."""


def open_csv(file: BinaryIO, cleanup: ExitStack) -> Source:
    most = bytes_left(file) // _SHORTEST_ROW + 1
    rows = _count_rows(file) if most > MAX_EVENTS else None
    file.seek(0)
    texts = _blocks(cleanup.enter_context(io.TextIOWrapper(file, "utf-8-sig")))
    with text_errors():
        lines = next(texts, "").split("\n", MAX_TITLE_LINES)
        opening = lines[:MAX_TITLE_LINES]
        if not any(line.strip() for line in opening):
            raise InputError("holds no events")
        start, delimiter, names = _find_table(opening)
    positions, unit = find_columns(names) if names else ((0, 1, 2, 3), None)
    layout = _Layout(delimiter, len(names or positions), positions)
    blocks = _columns(chain(["\n".join(lines[start:])], texts), layout, start, bool(names))
    blocks = (_without_thousands(block, unit) for block in blocks)
    sensor = _stated_sensor([names[position] for position in positions]) if names else None
    records = rows and rows - sum(line[:1].isdigit() for line in opening[:start])
    return Source(whole_table(blocks, unit), sensor, records, most, unit is not None)


def _count_rows(file: BinaryIO) -> int:
    """Count the lines that start with a digit, until there are too many for one sample."""
    count, last = 0, b"\n"
    while count <= MAX_EVENTS + MAX_TITLE_LINES and (block := file.read(_BLOCK_CHARACTERS)):
        codes, last = np.frombuffer(last + block, np.uint8), block[-1:]
        count += int(np.count_nonzero((codes[:-1] == ord("\n")) & (codes[1:] - ord("0") < 10)))
    return count


def _blocks(text: io.TextIOWrapper) -> Iterator[str]:
    """Whole lines, none of them long enough to fill memory."""
    while block := text.read(_BLOCK_CHARACTERS):
        rest = text.readline(_MAX_LINE)
        if len(rest) == _MAX_LINE:
            raise InputError(f"has a line of more than {_MAX_LINE:,} characters")
        yield block + rest


def _find_table(opening: list[str]) -> tuple[int, str, list[str] | None]:
    """Look past any title: return the first line of events, the delimiter and the header."""
    for index, line in enumerate(opening):
        commented = is_comment(line)
        for delimiter in DELIMITERS:
            cells = header_cells(line, delimiter)
            roles = {role[0] for role in map(role_of, cells) if role}
            if len(roles) >= (4 if commented else 3):
                return index + 1, delimiter, cells
            if commented or len(cells) < 4:
                continue
            if sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 3:
                if len(cells) > 4:
                    raise InputError(f"has {len(cells)} columns and no header; {_ADD_A_HEADER}")
                return index, delimiter, None
            if delimiter != " " and all(cells):
                return index + 1, delimiter, cells
    raise InputError("has no table of events with x, y, t and p columns")


def _stated_sensor(names: list[str]) -> Sensor | None:
    """faery's header is t,x@WIDTH,y@HEIGHT,on."""
    width, height = (re.search(r"@(\d{1,9})$", name) for name in names[1:3])
    return (int(width[1]), int(height[1])) if width and height else None


def _columns(blocks: Iterator[str], layout: _Layout, line: int, named: bool) -> Iterator[Block]:
    """The t, x, y and p of each block of lines, the first of which follows `line`."""
    order: tuple[int, ...] | None = (0, 1, 2, 3) if named else None
    t = earlier = np.empty(0)
    with text_errors():
        for block in blocks:
            table = _plain_rows(block, layout) or _any_rows(block, layout, line)
            line += block.count("\n")
            if len(table[0]):
                order = order or guess_columns(table, _ADD_A_HEADER).positions
                earlier, t = t[-1:], table[order[0]]
                yield [table[position] for position in order]
    # A time in the last column still reads as a number when its end is missing.
    if order and len(t) and layout.positions[order[0]] == layout.width - 1 and block[-1] != "\n":
        t = np.concatenate([earlier, t])
        if np.flatnonzero(t[1:] < t[:-1]).tolist() == [len(t) - 2]:
            raise InputError("is cut short inside its last line")


def _without_thousands(block: Block, unit: float | None) -> Block:
    """Refuse times such as 1.060 that follow 998, or that would be parts of a microsecond."""
    t = block[0]
    if t.dtype.kind == "f" and t.min() >= 0 and t.max() < 1000 and (t % 1).any():
        falls = (t[:-1] >= 100) & (t[:-1] % 1 == 0) & (t[1:] >= 1) & (t[1:] < 100)
        if (falls.any() or (unit or 2) <= 1) and np.allclose(t, t.round(3), rtol=0, atol=1e-9):
            raise InputError(
                f"has times such as {t[np.argmax(t % 1 > 0)]:.3f}, whose mark may separate "
                "thousands; save the numbers without separators"
            )
    return block


def _plain_rows(block: str, layout: _Layout) -> Block | None:
    """The columns of a block whose rows are all laid out as its first, or else None."""
    delimiter, width, positions = layout
    if "#" in block or "%" in block:
        return None
    if delimiter != ",":
        block = block.replace(",", ".")
    separator = None if delimiter == " " else delimiter
    first = block.partition("\n")[0].split(separator)
    if len(first) <= max(positions):
        return None
    words: dict[Any, Any] = {
        i: _CASED_WORDS.__getitem__ for i in positions if first[i] in _CASED_WORDS
    }
    # Whole numbers parse faster, but NumPy before 2.3 would cut the fraction off any other.
    number = "f8" if any(mark in block for mark in ".eEnN") else "i8"
    record = [(str(i), number if i in positions else "U1") for i in range(len(first))]
    try:
        table = np.loadtxt(
            block.split("\n"), record, None, separator, words or None, ndmin=1, quotechar='"'
        )
    except ValueError:
        return None
    if any((table[str(i)] != "").any() for i in range(width, len(first))):
        return None
    return [table[str(position)] for position in positions]


def _any_rows(block: str, layout: _Layout, lines_before: int) -> Block:
    delimiter, width, positions = layout
    rows = list(split_rows(io.StringIO(block), delimiter, lines_before))
    needed = max(positions) + 1
    for line, cells in rows:
        if not needed <= len(cells) <= width:
            problem = "is cut short" if len(cells) < needed else "is too long"
            raise InputError(f"line {line} {problem}: it has {len(cells)} of {width} values")
    return [np.array([_number(row, i, delimiter != ",") for row in rows]) for i in positions]


def _number(row: Row, position: int, decimal_comma: bool) -> float:
    cell = row.cells[position].strip()
    try:
        return float(_WORDS.get(cell.lower(), cell.replace(",", ".") if decimal_comma else cell))
    except ValueError:
        raise InputError(f"line {row.line} has {cell!r:.40} where a number belongs") from None
