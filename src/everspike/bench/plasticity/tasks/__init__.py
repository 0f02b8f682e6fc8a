"""One module a task, each with a `TASK`. A name that starts with an underscore is no task."""

import importlib
import pkgutil

from everspike.bench.plasticity.task import Task
from everspike.errors import InputError


def names() -> list[str]:
    found = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name.replace("_", "-") for name in found if not name.startswith("_"))


def find(name: str) -> Task:
    if name not in names():
        raise InputError(f"unknown task {name!r}: choose from {', '.join(names())}")
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").TASK
