"""Every measurement, a file each. `everspike bench my-name` runs my_name.py.

The first line of a file's docstring is its help. It defines:

    measure(store, ...)  The parameters after the `Store` are the settings, and Typer makes them the
                         command's options. Returns the figures, as plain data.
    tables(result)       Named `Table`s, made from a result alone.

and, if it needs them:

    SELECTORS            The settings that only choose which runs are made, such as a count of
                         seeds. Runs are shared between their values.
    details(result)      Further tables and plots, for the report.
    summary(results)     Named tables for the docs, from all its files in results/, by their stems.
"""

import ast
import importlib
from pathlib import Path
from types import ModuleType

from everspike.errors import InputError


def _files() -> dict[str, Path]:
    paths = sorted(path for folder in __path__ for path in Path(folder).glob("[!_]*.py"))
    return {path.stem.replace("_", "-"): path for path in paths}


def names() -> list[str]:
    return list(_files())


def about(name: str) -> str:
    """Read without importing the experiment, which may need PyTorch."""
    return (ast.get_docstring(ast.parse(_files()[name].read_bytes())) or "").partition("\n")[0]


def find(name: str) -> ModuleType:
    if name not in names():
        raise InputError(f"unknown experiment '{name}': choose from {', '.join(names())}")
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
