"""Users' own classes, named as `module:Name`."""

import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from everspike.errors import InputError


def is_reference(text: object) -> bool:
    return isinstance(text, str) and ":" in text


def resolve(reference: str) -> Any:
    """Import what the user named. A name that comes from a model file must never get here."""
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"cannot load '{reference}': {error}. Its module must be installed, or on PYTHONPATH"
        ) from None


def files(values: Iterable[object]) -> list[Path]:
    """The source files of those that are references, so that a result can depend on them."""
    references = (value for value in values if isinstance(value, str) and is_reference(value))
    modules = (resolve(reference.partition(":")[0]) for reference in references)
    return [Path(module.__file__) for module in modules if getattr(module, "__file__", None)]
