"""Find the samples, and their classes, in folders as people keep them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from everspike.decoders.kinds import PLURAL, SINGULAR, kind_of
from everspike.errors import InputError

MAX_DEPTH = 64

_SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
# Where splits nest, the later one holds: nothing below test/ is ever training data.
_PRECEDENCE = (None, "train", "val", "test")
_SYSTEM_NAMES = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information"}
_NOTES = re.compile(
    r"(.*[ _-])?(notes?|readme|labels?|metadata|annotations?|manifest)\.csv", re.IGNORECASE
)
_MAX_STRAYS = 2


class Classes(NamedTuple):
    kind: str
    files: dict[str, list[Path]]
    """Sorted files by class name, the names sorted too."""


class _Folder(NamedTuple):
    path: Path
    files: dict[str, list[str]]
    """Names of the files that may be samples, by kind."""
    subfolders: list[str]
    lineage: tuple[Path, ...]
    """Where this folder and those that led to it really are, links resolved."""


class _Place(NamedTuple):
    folder: _Folder
    name: str
    split: str | None


def find_classes(
    folder: str | os.PathLike[str], kind: str | None = None, split: str = "train"
) -> Classes:
    """List the samples of each class in one part ("train", "val" or "test") of a data folder."""
    if split not in ("train", "val", "test"):
        raise InputError(f"the split must be train, val or test, not {split!r}")
    places = list(_places(_list(Path(folder)), (), None))
    kind = kind or _recognise(folder, [place.folder for place in places])
    if not any(place.folder.files for place in places):
        raise InputError(f"{folder}: holds no {PLURAL[kind]}")

    divided = any(place.split for place in places)
    # Samples outside every split are training data; in an undivided folder, test data too.
    default = "test" if split == "test" and not divided else "train"
    files: dict[str, list[Path]] = {}
    for place in places:
        if (place.split or default) == split and (samples := _class_samples(place, kind)):
            files.setdefault(place.name, []).extend(samples)
    if not files and split != "val":
        parts = " and ".join(sorted({p.split for p in places if p.split and p.folder.files}))
        cause = f"has no {split} part, only {parts}" if parts else f"holds no {PLURAL[kind]}"
        raise InputError(f"{folder}: {cause}")
    return Classes(kind, {name: sorted(files[name]) for name in sorted(files)})


def find_files(paths: Iterable[str | os.PathLike[str]], kind: str) -> Iterator[Path | InputError]:
    """Yield files as given and the samples below folders, sorted; faults are yielded too."""
    for path in map(Path, paths):
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a forbidden path)
            found = False
            for item in _files_below(path, kind, ()):
                found = True
                yield item
            if not found:
                yield InputError(f"{path}: holds no {PLURAL[kind]}")
        elif os.path.lexists(path):
            yield path
        else:
            yield InputError(f"{path}: no such file or folder")


def _files_below(path: Path, kind: str, lineage: tuple[Path, ...]) -> Iterator[Path | InputError]:
    try:
        folder = _list(path, lineage)
    except InputError as error:
        yield error
        return
    subfolders, foreign = set(folder.subfolders), set(_foreign(folder, kind))
    for name in sorted([*folder.files.get(kind, ()), *subfolders, *foreign]):
        if name in subfolders:
            yield from _files_below(path / name, kind, folder.lineage)
        else:
            yield _wrong_kind(path / name, kind) if name in foreign else path / name


def _list(path: Path, lineage: tuple[Path, ...] = ()) -> _Folder:
    """List one folder, without clutter and without links that lead back to it."""
    if len(lineage) > MAX_DEPTH:
        raise InputError(f"{path}: lies more than {MAX_DEPTH} folders deep")
    folder = _Folder(path, {}, [], (*lineage, Path(os.path.realpath(path))))
    try:
        with os.scandir(path) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                name = entry.name
                if name.startswith(".") or name.lower() in _SYSTEM_NAMES or _NOTES.fullmatch(name):
                    continue
                if entry.is_dir():
                    if not (entry.is_symlink() and _leads_back(path / name, folder.lineage)):
                        folder.subfolders.append(name)
                elif kind := kind_of(name):
                    folder.files.setdefault(kind, []).append(name)
                elif entry.is_symlink() and not (path / name).exists():
                    raise InputError(f"{path / name}: is a link to something that is missing")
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


def _places(folder: _Folder, parts: tuple[str, ...], split: str | None) -> Iterator[_Place]:
    """Yield this folder and all below it, each with its class name and its split."""
    yield _Place(folder, unicodedata.normalize("NFC", "/".join(parts)), split)
    children = [_list(folder.path / name, folder.lineage) for name in folder.subfolders]
    divided = _are_splits(folder.path, children)
    for child in children:
        name = child.path.name
        if not divided:
            yield from _places(child, (*parts, name), split)
        elif name.lower() in _SPLITS:
            yield from _places(
                child, parts, max(split, _SPLITS[name.lower()], key=_PRECEDENCE.index)
            )


def _are_splits(path: Path, children: list[_Folder]) -> bool:
    """Whether these folders are parts of the data. One train/ among bus/ and car/ is a class."""
    named = [child for child in children if child.path.name.lower() in _SPLITS]
    others = [child for child in children if child.path.name.lower() not in _SPLITS]
    if not named or (others and len(named) == 1 and not named[0].subfolders):
        return False
    for other in others:
        names = [name for names in other.files.values() for name in names]
        if other.subfolders or not all(map(_is_table, names)):
            raise InputError(
                f"{path}: holds {named[0].path.name}/ beside {other.path.name}/, which is neither "
                "train, val nor test; name the folder that you mean, or move one of them"
            )
    return True


def _foreign(folder: _Folder, kind: str) -> list[str]:
    """Name the files of other kinds, leaving out mere strays: tables, and a cover picture."""
    samples = len(folder.files.get(kind, ()))
    others = [name for found, names in folder.files.items() if found != kind for name in names]
    tables = [name for name in others if _is_table(name)]
    pictures = [] if kind == "image" else folder.files.get("image", [])
    strays: set[str] = set()
    if folder.subfolders or (samples and len(tables) <= samples + _MAX_STRAYS):
        strays.update(tables)
    if (folder.subfolders or samples) and len(pictures) <= _MAX_STRAYS:
        strays.update(pictures)
    return sorted(name for name in others if name not in strays)


def _is_table(name: str) -> bool:
    return name.lower().endswith(".csv")


def _recognise(root: object, folders: list[_Folder]) -> str:
    """Choose the kind that accounts for every file; of two that do, the commoner."""
    counts: Counter[str] = Counter()
    for folder in folders:
        counts.update({kind: len(names) for kind, names in folder.files.items()})
    if not counts:
        raise InputError(f"{root}: holds no images, sounds or event recordings")
    foreign = {
        kind: [folder.path / name for folder in folders for name in _foreign(folder, kind)]
        for kind in PLURAL
        if kind in counts
    }
    kind = min(foreign, key=lambda kind: (len(foreign[kind]), -counts[kind]))
    if foreign[kind]:
        path = foreign[kind][0]
        raise InputError(f"{path}: is {_described(path)} among {PLURAL[kind]}; keep to one kind")
    return kind


def _class_samples(place: _Place, kind: str) -> list[Path]:
    folder = place.folder
    if foreign := _foreign(folder, kind):
        raise _wrong_kind(folder.path / foreign[0], kind)
    names = folder.files.get(kind, [])
    if names and not place.name:
        raise InputError(
            f"{folder.path}: {names[0]} is in no class folder; give each class a folder of its "
            "own, or teach one class with `learn --name NAME`"
        )
    if place.name and not names and not folder.subfolders:
        raise InputError(f"{folder.path}: this class folder holds no {PLURAL[kind]}")
    if names and re.search("[\x00-\x1f\ud800-\udfff]", place.name):
        raise InputError(f"{str(folder.path)!a}: a class name must be one line of valid text")
    return [folder.path / name for name in names]


def _described(path: Path) -> str:
    return SINGULAR[kind_of(path) or ""]


def _wrong_kind(path: Path, kind: str) -> InputError:
    return InputError(f"{path}: is {_described(path)}, but this model takes {PLURAL[kind]}")
