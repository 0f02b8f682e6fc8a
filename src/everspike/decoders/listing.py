"""List one folder, and tell its samples from the other files that people keep beside them."""

import logging
import os
import re
from pathlib import Path
from typing import NamedTuple

from everspike.decoders.kinds import PLURAL, VIDEO_SUFFIXES, kind_of, suffix_of
from everspike.errors import InputError

MAX_DEPTH = 64

_SYSTEM_NAMES = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information"}
_SIDE_FILES = (
    ".aae .asd .aup3 .bias .cfg .db .doc .docx .espk .htm .html .ini .ipynb .json .labels .lock "
    ".log .m3u .md .md5 .pkf .py .reapeaks .rst .rtf .sh .textgrid .thm .tmp_index .toml .url "
    ".xls .xlsx .xml .xmp .yaml .yml"
)
_NEVER_SAMPLES = frozenset(_SIDE_FILES.split())
_TEXT = frozenset((".csv", ".tsv", ".txt"))
# These hold many things other than samples, so they never make a folder one of mixed kinds.
_GENERAL = _TEXT | {".h5", ".hdf5", ".npz", *VIDEO_SUFFIXES.split()}
_NOTES = re.compile(
    r"(.*[ _-])?(notes?|readme|labels?|metadata|annotations?|manifest|licen[cs]e|credits|notice)"
    r"(\.(csv|tsv|txt))?",
    re.IGNORECASE,
)
_EVENT_ROW = re.compile(rb"(?m)^[ \t,;\"]*(?:[-+]?\d[\d.eE+-]*[ \t,;|\"]+){3}[-+\w]")
_MAX_STRAYS = 2

log = logging.getLogger("everspike")


class Folder(NamedTuple):
    path: Path
    files: list[str]
    """Sorted names of the files that may be samples of some kind."""
    subfolders: list[str]
    lineage: tuple[Path, ...]
    """Where this folder and those that led to it really are, links resolved."""


class Contents(NamedTuple):
    """A folder's files, as a model of one kind sees them."""

    samples: list[str]
    foreign: list[str]
    """Samples of another kind."""
    skipped: list[str]
    """Files that are not read, though their owner may think them samples."""


def list_folder(path: Path, lineage: tuple[Path, ...] = ()) -> Folder:
    """List one folder, without clutter and without links that lead back to it."""
    if len(lineage) > MAX_DEPTH:
        raise InputError(f"{path}: lies more than {MAX_DEPTH} folders deep")
    folder = Folder(path, [], [], (*lineage, Path(os.path.realpath(path))))
    try:
        with os.scandir(path) as entries:
            for entry in sorted(entries, key=lambda entry: os.fsencode(entry.name)):
                name = entry.name
                if name.startswith(".") or name.lower() in _SYSTEM_NAMES:
                    continue
                if entry.is_dir():
                    if not (entry.is_symlink() and _leads_back(path / name, folder.lineage)):
                        folder.subfolders.append(name)
                elif entry.is_symlink() and not kind_of(name) and not (path / name).exists():
                    raise InputError(f"{path / name}: is a link to something that is missing")
                elif suffix_of(name) not in _NEVER_SAMPLES:
                    folder.files.append(name)
    except FileNotFoundError:
        raise InputError(f"{path}: no such folder") from None
    except NotADirectoryError:
        raise InputError(f"{path}: is a file, not a folder of classes") from None
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be read ({error.strerror})") from error
    return folder


def _leads_back(link: Path, lineage: tuple[Path, ...]) -> bool:
    target = link.resolve()
    return any(ancestor.is_relative_to(target) for ancestor in lineage)


def holds_only_notes(folder: Folder) -> bool:
    return not folder.subfolders and all(
        suffix_of(name) in _TEXT or not kind_of(name) for name in folder.files
    )


def contents(folder: Folder, kind: str) -> Contents:
    samples, foreign, skipped, tables = (list[str]() for _ in range(4))
    for name in folder.files:
        suffix, its_kind = suffix_of(name), kind_of(name)
        if suffix in _TEXT and kind != "events":
            if suffix == ".csv" and not _NOTES.fullmatch(name):
                tables.append(name)
        elif suffix in ("", *_TEXT) and _NOTES.fullmatch(name):
            if suffix and _has_event_rows(folder.path / name):
                skipped.append(name)
        elif its_kind == kind:
            is_prose = suffix == ".txt" and not _has_event_rows(folder.path / name)
            (skipped if is_prose else samples).append(name)
        else:
            (skipped if its_kind is None or suffix in _GENERAL else foreign).append(name)
    covers = [name for name in foreign if kind_of(name) == "image"]
    if not folder.subfolders and len(tables) > len(samples) + _MAX_STRAYS * bool(samples):
        foreign += tables
    if (samples or folder.subfolders) and len(covers) <= _MAX_STRAYS:
        foreign = [name for name in foreign if name not in covers]
    return Contents(samples, foreign, skipped)


def _has_event_rows(path: Path) -> bool:
    """Whether a text file begins with rows of numbers. If it cannot be read, its reader says so."""
    try:
        if not path.is_file():
            return True
        with path.open("rb") as file:
            start = file.read(16384)
    except OSError:
        return True
    # Without its zero bytes, UTF-16 shows the same digits.
    return bool(_EVENT_ROW.search(start.replace(b"\0", b"").replace(b"\r", b"\n")))


def report_skipped(paths: list[Path], kind: str) -> None:
    if paths:
        others = f" and {len(paths) - 1:,} more" * (len(paths) > 1)
        log.warning(f"skipped {paths[0]}{others}: not recognised as {PLURAL[kind]}")
