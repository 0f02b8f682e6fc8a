"""What the statements in `features` may name. Any checkout runs this, beside the inputs in in/."""

import importlib
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

import everspike
from everspike.export import export

CHUNK, RATE = 1024, 16_000


def _below(folder: str) -> list[Path]:
    return sorted(path for path in Path("in", folder).rglob("*") if path.is_file())


def _by_class(folder: str) -> dict[str, list[Path]]:
    return {p.name: _below(f"{folder}/{p.name}") for p in sorted(Path("in", folder).iterdir())}


def teach() -> None:
    """So that each checkout works on files of its own format."""
    for name, folder in (("more.espk", "few"), ("taught.espk", "taught")):
        model = everspike.load("given.espk")
        model.learn_classes(_by_class(folder))
        model.save(name)


def names() -> dict[str, Any]:
    with suppress(ImportError):  # here, so that the first export is not charged for it
        importlib.import_module("onnx")
    found: dict[str, Any] = {name: _below(name) for name in ("few", "many", "drifted", "untaught")}
    (large,), chunks = Path("in").glob("large.*"), list[Any]()
    if large.suffix != ".jpg":
        stream = np.load("in/stream.npy")
        chunks = [stream[start : start + CHUNK] for start in range(0, len(stream), CHUNK)]
        chunks = [(chunk, RATE) for chunk in chunks] if large.suffix == ".wav" else chunks
    return found | {
        "everspike": everspike,
        "export": export,
        "files": cycle(found["many"]),
        "tables": cycle(found["drifted"]),
        "classes": _by_class("many"),
        "large": large,
        "chunks": chunks,
        "first_chunks": chunks[: len(chunks) // 100],
    }
