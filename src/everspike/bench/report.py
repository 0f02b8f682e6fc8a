"""A benchmark's two files: result.json with every figure, and report.html to read."""

import json
import os
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from everspike.engine import PATHS
from everspike.errors import require
from everspike.version import __version__

_LIBRARIES = {"numpy", "torch", "spikingjelly", "snntorch", "onnxruntime"}


class Table(NamedTuple):
    title: str
    rows: list[list[str]]
    """The first is the heading."""


def circumstances() -> dict[str, Any]:
    """The version, hardware and libraries that every result records."""
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    return {
        "version": __version__,
        "hardware": {
            "cpu": named[1] if named else platform.machine(),
            "cores": os.cpu_count(),
            "engine_path": PATHS[0],
        },
        "libraries": {name: installed[name] for name in sorted(_LIBRARIES & installed.keys())},
    }


def write(folder: Path, title: str, result: dict[str, Any], tables: list[Table]) -> None:
    (folder / "result.json").write_text(json.dumps(result, indent=1) + "\n", "utf-8")
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    template = require("jinja2", "bench").Template(source, autoescape=True)
    page = template.render(title=title, result=result, tables=tables)
    (folder / "report.html").write_text(page, "utf-8", "backslashreplace")
