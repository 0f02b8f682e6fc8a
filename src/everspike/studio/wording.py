"""The library's errors and warnings, as the page shows them."""

import logging
import re

from flask import g, has_request_context

_PAGE_WORDS = {"array: ": "", "--negatives": "background"}
"""The page has neither arrays nor options."""


def call(path: str, name: str) -> None:
    """In this request's messages, name a temporary file as its user knows it."""
    g.setdefault("names", {})[path] = name


def reworded(message: str) -> str:
    words = _PAGE_WORDS | g.get("names", {})
    pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.sub(pattern, lambda found: words[found[0]], message)


def notes() -> list[str]:
    """What was logged during this request."""
    return [*map(reworded, g.get("notes", []))]


def _noted(record: logging.LogRecord) -> bool:
    if not has_request_context():
        return True
    if record.levelno >= logging.WARNING:
        g.setdefault("notes", []).append(record.getMessage())
    return False


def take_notes() -> None:
    """From now on, what is logged during a request goes to the page and not to the terminal."""
    logging.getLogger("everspike").addFilter(_noted)
