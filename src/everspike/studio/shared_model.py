"""A model file that tabs and commands change side by side."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from everspike import storage
from everspike.errors import ModelError
from everspike.model import Model, editing, load


class Loaded(NamedTuple):
    model: Model
    """Only to be read: several threads hold it."""
    revision: str


class SharedModel:
    """Only the file counts. What is loaded is a copy for predictions, and is never saved."""

    def __init__(self, path: Path, threads: int) -> None:
        self.path, self._threads = path.absolute(), threads
        self._loading, self._loaded = threading.Lock(), self._load()

    def current(self) -> Loaded:
        with self._loading:
            if self._loaded.revision != self._revision():
                self._loaded = self._load()
            return self._loaded

    @contextmanager
    def changing(self) -> Iterator[Model]:
        with storage.locked(self.path):
            with editing(self.path, threads=self._threads) as model:
                yield model
            self._loaded = Loaded(model, self._revision())

    def _load(self) -> Loaded:
        revision = self._revision()  # First, so that a change in between is noticed next time.
        return Loaded(load(self.path, self._threads), revision)

    def _revision(self) -> str:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            raise ModelError(
                f"{self.path}: no such model file: `everspike new` makes one"
            ) from None
        return f"{status.st_ino:x}-{status.st_size:x}-{status.st_mtime_ns:x}"
