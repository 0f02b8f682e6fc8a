"""Tables in text, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from everspike.errors import InputError

DELIMITERS = ";\t|, "
MAX_TITLE_LINES = 100
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")


class Row(NamedTuple):
    line: int
    cells: list[str]


@contextmanager
def text_errors() -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError("is not UTF-8 text; save it as CSV UTF-8") from error
    except csv.Error as error:
        raise InputError(f"is not valid CSV: {error}") from error


def split_rows(lines: Iterable[str], delimiter: str, lines_before: int = 0) -> Iterator[Row]:
    """Split lines into cells, leaving out empty rows, comments and empty cells at a row's end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells and not is_comment(cells[0]):
            yield Row(lines_before + reader.line_num, cells)


def header_cells(line: str, delimiter: str) -> list[str]:
    """The names in a line that may be a header, even behind a comment's mark."""
    row = next(split_rows([line.lstrip("#% ")], delimiter), None)
    return [cell.strip() for cell in row.cells] if row else []


def is_comment(text: str) -> bool:
    """A spreadsheet's error value, such as #N/A, starts a row of data and not a comment."""
    return text.startswith(("#", "%")) and not _SPREADSHEET_ERROR.match(text)


def read_table(path: Path, *columns: str) -> list[Row]:
    """The named columns of a small table. Case, spaces and underscores in a name do not count."""
    try:
        with text_errors(), path.open(encoding="utf-8-sig") as file:
            lines = list(file)
            start, delimiter, names = _find_header(lines, columns)
            rows = list(split_rows(lines[start:], delimiter, start))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    places = [names.index(_plain(column)) for column in columns]
    for line, cells in rows:
        if not max(places) < len(cells) <= len(names):
            raise InputError(f"{path}: line {line} has {len(cells)} of {len(names)} values")
    return [Row(line, [cells[place].strip() for place in places]) for line, cells in rows]


def _find_header(lines: list[str], columns: tuple[str, ...]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in DELIMITERS:
            names = [_plain(cell) for cell in header_cells(line, delimiter)]
            if all(names.count(_plain(column)) == 1 for column in columns):
                return index + 1, delimiter, names
    raise InputError(f"has no header that names each of {', '.join(columns)} once")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())
