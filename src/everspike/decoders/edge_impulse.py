"""The labels of an Edge Impulse export, whose samples lie in no class folders."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from everspike.decoders.names import class_name, class_name_of_path
from everspike.errors import InputError

_INDEX = "info.labels"
_PARTS = {"training": "train", "validation": "val", "testing": "test"}
_NAMED = re.compile(r"([^.]+)\..+\.\w+")
# The dots of a time or a date, as in "Screenshot at 10.15.03.png", mark no label.
_TIME = re.compile(r"^[^.]*\d\.\d\d?\.\d\d")


class Label(NamedTuple):
    name: str
    split: str | None


def labels_in(folder: Path, files: list[str]) -> dict[str, Label]:
    """The label of each file that has one: from `info.labels`, or else from `LABEL.ID.wav`."""
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 (a link's own name counts)
    is_part = folder.name.lower() in _PARTS
    for index in [folder / _INDEX, *[folder.parent / _INDEX] * is_part]:
        if index.is_file():
            listed = _read_index(index, folder)
            if unlisted := [name for name in files if os.fsencode(name) not in listed]:
                raise InputError(f"{index}: gives no single label for {unlisted[0]}")
            return {name: listed[os.fsencode(name)] for name in files}
    return {
        name: Label(class_name_of_path([named[1]]), None)
        for name in files
        if is_part and (named := _NAMED.fullmatch(name)) and not _TIME.search(name)
    }


def _read_index(index: Path, folder: Path) -> dict[bytes, Label]:
    """The labels of the files in `folder`, by the bytes of their names."""
    labels = {}
    try:
        for entry in json.loads(index.read_bytes())["files"]:
            path, label = index.parent / entry["path"].replace("\\", "/"), entry["label"]
            if path.parent == folder and label["type"] == "label":
                split = _PARTS.get(entry.get("category"))
                labels[path.name.encode()] = Label(class_name(label["label"]), split)
    except OSError as error:
        raise InputError(f"{index}: cannot be read ({error.strerror})") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{index}: is not a list of files and labels from Edge Impulse") from None
    return labels
