"""The forms in which callers give samples: lists, folders, and folders of classes."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

import numpy as np

from everspike.decoders.folders import find_classes, find_files
from everspike.decoders.names import class_name, class_name_of_path
from everspike.errors import InputError
from everspike.inputs import Sample

Location = str | PathLike[str]
Classes = Location | Mapping[str, Iterable[Sample]]
"""A folder of class folders, or samples by class name."""
Negatives = Location | Iterable[Sample] | Mapping[str, Iterable[Sample]]
"""Files, folders and samples in memory, or samples by the thing that they show."""


def listed(samples: Iterable[Sample]) -> Iterable[Sample]:
    """Refuse one sample in place of a list, which would pass as its letters or its rows."""
    lone_array = isinstance(samples, np.ndarray) and samples.ndim != 4
    if isinstance(samples, str | PathLike) or lone_array or not isinstance(samples, Iterable):
        raise InputError("expected a list of samples: write [sample] for one")
    return samples


def all_files(paths: Iterable[Location], kind: str) -> list[Path]:
    """The samples among and below `paths`, or an error if any path is bad."""
    files = []
    for found in find_files(paths, kind):
        if isinstance(found, InputError):
            raise found
        files.append(found)
    return files


def by_class(data: Classes, kind: str, split: str = "train") -> dict[str, list[Sample]]:
    if isinstance(data, str | PathLike):
        return find_classes(data, kind, split).files
    classes: dict[str, list[Sample]] = {}
    for name, samples in data.items():
        classes.setdefault(class_name(name), []).extend(listed(samples))
    return classes


def grouped(negatives: Negatives, kind: str) -> dict[str, list[Sample]]:
    """Each subfolder of a given folder shows one thing. All else goes in the group named ""."""
    if isinstance(negatives, Mapping):
        return by_class(negatives, kind)
    groups: dict[str, list[Sample]] = {}
    for item in [negatives] if isinstance(negatives, str | PathLike) else listed(negatives):
        if not isinstance(item, str | PathLike):
            groups.setdefault("", []).append(item)
            continue
        for file in all_files([item], kind):
            groups.setdefault(class_name_of_path(file.relative_to(item).parts[:-1]), []).append(
                file
            )
    return groups
