"""Sets that are kept as class folders: keywords, grocery, and the user's own."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from everspike.bench.datasets.dataset import Classes, Dataset, without_last
from everspike.bench.datasets.files import reading
from everspike.decoders.folders import find_classes
from everspike.errors import InputError
from everspike.progress import log

TEST_SHARE = 0.2


def _with_parts(name: str, kind: str, folder: Path) -> Dataset:
    train, validation, test = (
        find_classes(folder, kind, part).files for part in ("train", "val", "test")
    )
    if train == test:
        raise InputError(f"{folder}: has no train/ and test/, which {name} needs")
    return Dataset(name, kind, train, validation, test)


def keywords(folder: Path) -> Dataset:
    return _with_parts("keywords", "sound", folder)


def grocery(folder: Path) -> Dataset:
    return _with_parts("grocery", "image", folder)


def any_folder(folder: Path, seed: int) -> Dataset:
    """The test set is the test part, or else the val part, or else a seeded fifth of each class."""
    kind, train = find_classes(folder)
    validation = find_classes(folder, kind, "val").files
    try:
        test = find_classes(folder, kind, "test").files
    except InputError as error:
        if "has no test part" not in str(error):
            raise
        test, validation = validation or train, {}
    if test == train:
        random = np.random.default_rng(seed)
        mixed = {name: [s[i] for i in random.permutation(len(s))] for name, s in train.items()}
        train, test = without_last(mixed, lambda count: max(round(count * TEST_SHARE), 1))
    train, validation = _without_copies(test, train, validation)
    if name := next((name for name, paths in train.items() if not paths), None):
        raise InputError(f"{folder}: '{name}' has no samples to learn from beside its test samples")
    return Dataset("folder", kind, train, {n: s for n, s in validation.items() if s}, test)


def _without_copies(test: Classes, *parts: Classes) -> list[Classes]:
    """A copy of a test file would make its answer a matter of memory."""

    def size(path: Path) -> int:
        with reading(path, "a sample"):
            return path.stat().st_size

    def digest(path: Path) -> bytes:
        with reading(path, "a sample"), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    by_size: dict[int, list[Path]] = {}
    for paths in test.values():
        for path in paths:
            by_size.setdefault(size(path), []).append(path)
    tested = cache(lambda length: set(map(digest, by_size[length])))
    copies = {
        path
        for part in parts
        for paths in part.values()
        for path in paths
        if (length := size(path)) in by_size and digest(path) in tested(length)
    }
    if copies:
        log.warning(f"Left out {len(copies)} copies of test samples, such as {min(copies)}.")
    return [{n: [p for p in paths if p not in copies] for n, paths in s.items()} for s in parts]
