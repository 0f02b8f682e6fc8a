"""The forms in which labelled samples may come."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import Any, NamedTuple

from everspike.decoders.folders import find_classes
from everspike.decoders.names import class_name
from everspike.errors import InputError
from everspike.inputs import Sample
from everspike.training import kinds
from everspike.training.data import Classes

Source = str | PathLike[str] | Mapping[Any, Iterable[Sample]] | Iterable[tuple[Sample, Any]]
"""A folder of classes, samples by label, or a data set of (sample, label) pairs."""


class Listing(NamedTuple):
    kind: str
    classes: Classes
    validation: Classes


def listing(source: Source, kind: str | None = None) -> Listing:
    """Without a `kind`, a folder has that of its files, and samples in memory are images."""
    if isinstance(source, str | PathLike):
        kind, files = find_classes(source, kind)
        return Listing(kind, files, find_classes(source, kind, "val").files)
    kind, classes = kind or "image", dict[str, list[Sample]]()
    accept = kinds.find(kind).accept
    groups = source.items() if isinstance(source, Mapping) else _singly(source)
    for label, samples in groups:
        classes.setdefault(_name(label), []).extend(map(accept, samples))
    return Listing(kind, classes, {})


def _singly(dataset: Any) -> Iterator[tuple[Any, list[Sample]]]:
    # A data set that takes indices need not raise IndexError at its end.
    indexed = hasattr(dataset, "__len__") and not hasattr(dataset, "__iter__")
    for pair in map(dataset.__getitem__, range(len(dataset))) if indexed else dataset:
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise InputError("a data set must give (sample, label) pairs")
        yield pair[1], [pair[0]]


def _name(label: Any) -> str:
    try:
        return class_name(label) if isinstance(label, str) else str(operator.index(label))
    except TypeError:
        raise InputError(f"a label is a name or a whole number, not {label!r:.40}") from None
