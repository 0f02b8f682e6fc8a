"""The few-shot methods. Each is a file of its name, which calls its class `METHOD`."""

import importlib
import pkgutil

from everspike.errors import InputError
from everspike.training import plugins
from everspike.training.method import FewShotMethod

DEFAULT = "whitened"


def names() -> list[str]:
    """The default comes first."""
    found = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(found, key=lambda name: (name != DEFAULT, name))


def find(name: str | type[FewShotMethod]) -> type[FewShotMethod]:
    """One of `names()`, or a user's own: the class, or `module:Class`."""
    if name in names():
        return importlib.import_module(f"{__name__}.{name}").METHOD
    if isinstance(name, str) and not plugins.is_reference(name):
        raise InputError(
            f"unknown method '{name}': choose from {', '.join(names())}, or name module:Class"
        )
    found = plugins.resolve(name) if isinstance(name, str) else name
    if not (isinstance(found, type) and issubclass(found, FewShotMethod)):
        raise InputError(f"'{name}' is no subclass of everspike.training.FewShotMethod")
    return found
