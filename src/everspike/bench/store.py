"""The store of runs. Each is kept under a digest of its settings, inputs, code and machine."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from everspike.bench import provenance, report
from everspike.storage import writing


class Paused(Exception):
    """As many new runs were made as were asked for, and this one remains."""


class Store:
    """A run is named by `name` and `terms`, which must tell it from the experiment's other runs.
    The experiment's settings count too. A `Path` among either stands for what it holds."""

    def __init__(
        self, out: Path, settings: Mapping[str, Any] | None = None, most_runs: int | None = None
    ) -> None:
        self.out = out
        self.plots: list[report.Plot] = []
        """For the report, from data too bulky for the result."""
        self._shared = [provenance.code(), provenance.machine(), settings]
        self._runs_left = most_runs
        self._fingerprint = cache(partial(provenance.fingerprint, without=out))

    def folder(self, name: str, /, **terms: Any) -> Path:
        """A folder for work that can go on after an interruption, such as training."""

        def plain(value: Any) -> Any:
            return self._fingerprint(value) if isinstance(value, Path) else report.plain(value)

        key = json.dumps([self._shared, name, terms], sort_keys=True, default=plain)
        folder = self.out / "runs" / hashlib.sha256(key.encode()).hexdigest()[:20]
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def once(self, name: str, compute: Callable[..., Any], /, **terms: Any) -> Any:
        """`compute(**terms)` as JSON gives it back, computed unless the store has it."""
        path = self.folder(name, **terms) / "run.json"
        if not path.exists():
            if self._runs_left == 0:
                raise Paused(" ".join(map(str, [name, *terms.values()])))
            text = report.as_json(compute(**terms))
            with writing(path, force=True) as file:
                file.write(text.encode())
            if self._runs_left is not None:
                self._runs_left -= 1
        return report.read(path)

    def file(self, name: str, make: Callable[..., object], /, **terms: Any) -> Path:
        """The file or folder that `make(path, **terms)` writes, made unless the store has it."""
        path = self.folder(name, **terms) / name
        if not path.exists():
            unfinished = path.with_name("unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            make(unfinished / name, **terms)
            (unfinished / name).rename(path)
            shutil.rmtree(unfinished)
        return path
