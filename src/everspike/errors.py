"""The errors that a user can cause. Each message is one line: what is wrong, and with what."""

import importlib
from types import ModuleType


class EverspikeError(Exception):
    """A fault in what the user supplied or asked for."""


class InputError(EverspikeError, ValueError):
    """A sample or a folder of samples cannot be used."""


class ModelError(EverspikeError, ValueError):
    """A model is damaged or inconsistent, or cannot make the requested change."""


class MissingExtraError(EverspikeError, ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'this needs {module}: run pip install ".[{extra}]" in a clone of Everspike'
        ) from error
