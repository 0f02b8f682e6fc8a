"""Class names, in the one form in which they are stored and compared."""

import os
import re
import unicodedata
from collections.abc import Iterable

from everspike.errors import InputError

# White space, and the invisible marks that come along with pasted text.
_PADDING = re.compile(r"^[\s\u200b\ufeff]+|[\s\u200b\ufeff]+$")


def class_name(name: str) -> str:
    """A name without padding, however the system composes accents or escapes UTF-8 bytes."""
    if not isinstance(name, str) or not _PADDING.sub("", name):
        raise InputError("a class needs a name")
    try:
        text = name.encode("utf-8", "surrogateescape").decode("utf-8")
    except UnicodeError:
        raise InputError(f"{name!a}: a class name must be valid UTF-8 text") from None
    if text != name:
        return class_name(text)
    return unicodedata.normalize("NFC", _PADDING.sub("", text))


def class_name_of_path(parts: Iterable[str]) -> str:
    """The class that nested folders name. Their bytes are read as UTF-8 under any locale."""
    return "/".join(
        class_name(os.fsencode(part).decode("utf-8", "surrogateescape")) for part in parts
    )
