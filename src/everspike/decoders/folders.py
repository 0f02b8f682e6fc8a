"""Find the samples, and their classes, in folders as people keep them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from everspike.decoders import edge_impulse
from everspike.decoders.kinds import PLURAL, SINGULAR, kind_of, wrong_kind
from everspike.decoders.listing import (
    Contents,
    Folder,
    contents,
    holds_only_notes,
    list_folder,
    report_skipped,
)
from everspike.decoders.names import class_name_of_path
from everspike.errors import InputError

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


class Classes(NamedTuple):
    kind: str
    files: dict[str, list[Path]]
    """Sorted files by class name, the names sorted too."""


class _Place(NamedTuple):
    folder: Folder
    parts: tuple[str, ...]
    """The folders that name its class."""
    split: str | None


def find_classes(
    folder: str | os.PathLike[str], kind: str | None = None, split: str = "train"
) -> Classes:
    """List the samples of each class in one part ("train", "val" or "test") of a data folder."""
    if split not in ("train", "val", "test"):
        raise InputError(f"the split must be train, val or test, not {split!r}")
    places = list(_places(list_folder(Path(folder)), (), None))
    kind = kind or _recognise(folder, [place.folder for place in places])
    held = [(place, contents(place.folder, kind)) for place in places]
    # Samples outside every split are training data; in an undivided folder, test data too.
    default = "test" if split == "test" and not any(place.split for place in places) else "train"
    wanted = [(place, each) for place, each in held if (place.split or default) == split]
    report_skipped([p.folder.path / name for p, each in wanted for name in each.skipped], kind)
    if not any(each.samples or each.foreign for _, each in held):
        raise InputError(f"{folder}: holds no {PLURAL[kind]}")

    files: dict[str, list[Path]] = {}
    for place, each in wanted:
        for name, path in _labelled(place, each, kind, split):
            files.setdefault(name, []).append(path)
    if not files and split != "val":
        parts = {place.split or default for place, each in held if each.samples} - {split}
        only = f", only {' and '.join(sorted(parts))}" * bool(parts)
        raise InputError(f"{folder}: has no {split} part{only}")
    return Classes(kind, {name: sorted(files[name]) for name in sorted(files)})


def find_files(paths: Iterable[str | os.PathLike[str]], kind: str) -> Iterator[Path | InputError]:
    """Yield files as given and the samples below folders, sorted; faults are yielded too."""
    for path in map(Path, paths):
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a forbidden path)
            found, skipped = False, list[Path]()
            for item in _files_below(path, kind, (), skipped):
                found = True
                yield item
            report_skipped(skipped, kind)
            if not found:
                yield InputError(f"{path}: holds no {PLURAL[kind]}")
        elif os.path.lexists(path):
            yield path
        else:
            yield InputError(f"{path}: no such file or folder")


def _files_below(
    path: Path, kind: str, lineage: tuple[Path, ...], skipped: list[Path]
) -> Iterator[Path | InputError]:
    try:
        folder = list_folder(path, lineage)
    except InputError as error:
        yield error
        return
    held = contents(folder, kind)
    skipped += [path / name for name in held.skipped]
    subfolders, foreign = set(folder.subfolders), set(held.foreign)
    for name in sorted([*held.samples, *subfolders, *foreign]):
        if name in subfolders:
            yield from _files_below(path / name, kind, folder.lineage, skipped)
        else:
            yield wrong_kind(path / name, kind) if name in foreign else path / name


def _places(folder: Folder, parts: tuple[str, ...], split: str | None) -> Iterator[_Place]:
    """Yield this folder and all below it, each with its class and its split."""
    yield _Place(folder, parts, split)
    children = [list_folder(folder.path / name, folder.lineage) for name in folder.subfolders]
    named = [child for child in children if _split_of(child)]
    others = [child for child in children if not _split_of(child)]
    # One train/ among bus/ and car/ is a class.
    if not named or (others and len(named) == 1 and not named[0].subfolders):
        named, others = [], children
    elif not _are_training_classes(others, named):
        for other in others:
            if not holds_only_notes(other):
                raise InputError(
                    f"{folder.path}: holds {named[0].path.name}/ beside {other.path.name}/, which "
                    "is neither train, val nor test; name the folder that you mean, or move one "
                    "of them"
                )
        others = []
    for child in named:
        yield from _places(child, parts, max(split, _split_of(child), key=_PRECEDENCE.index))
    for child in others:
        yield from _places(child, (*parts, child.path.name), split)


def _split_of(folder: Folder) -> str | None:
    return _SPLITS.get(folder.path.name.lower())


def _are_training_classes(others: list[Folder], named: list[Folder]) -> bool:
    """Whether the parts repeat the classes that lie beside them, as Mycroft Precise has it."""
    names = {other.path.name for other in others}
    return all(_split_of(part) != "train" and names & {*part.subfolders} for part in named)


def _recognise(root: object, folders: list[Folder]) -> str:
    """Choose the kind that accounts for every file; of two that do, the commoner."""
    present = {kind_of(name) for folder in folders for name in folder.files}
    choices = []
    for kind in filter(present.__contains__, PLURAL):
        held = [(folder.path, contents(folder, kind)) for folder in folders]
        if count := sum(len(each.samples) for _, each in held):
            foreign = [path / name for path, each in held for name in each.foreign]
            choices.append((foreign, count, kind))
    if not choices:
        raise InputError(f"{root}: holds no images, sounds or event recordings")
    foreign, _, kind = min(choices, key=lambda choice: (len(choice[0]), -choice[1]))
    if foreign:
        found = SINGULAR[kind_of(foreign[0]) or ""]
        raise InputError(f"{foreign[0]}: is {found} among {PLURAL[kind]}; keep to one kind")
    return kind


def _labelled(place: _Place, held: Contents, kind: str, split: str) -> list[tuple[str, Path]]:
    """The class and the path of each sample that a folder has for `split`."""
    path = place.folder.path
    if held.foreign:
        raise wrong_kind(path / held.foreign[0], kind)
    if not held.samples:
        if place.parts and not place.folder.subfolders:
            raise InputError(f"{path}: this class folder holds no {PLURAL[kind]}")
        return []
    if place.parts:
        if re.search("[\x00-\x1f]", name := class_name_of_path(place.parts)):
            raise InputError(f"{str(path)!a}: a class name must be one line of valid text")
        return [(name, path / sample) for sample in held.samples]
    labels = edge_impulse.labels_in(path, held.samples)
    if loose := [sample for sample in held.samples if sample not in labels]:
        raise InputError(
            f"{path}: {loose[0]} is in no class folder; give each class a folder of its "
            "own, or teach one class with `learn --name NAME`"
        )
    # An index of labels may divide the samples of a folder that is not a part itself.
    divided = not place.split and len({label.split for label in labels.values()}) > 1
    return [
        (label.name, path / sample)
        for sample, label in labels.items()
        if not divided or (label.split or "train") == split
    ]
