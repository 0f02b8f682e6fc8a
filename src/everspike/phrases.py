"""Counts and lists as words."""

from collections.abc import Sequence

MOST_NAMED = 20


def counted(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{plural * (number != 1)}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    more = len(names) - most
    return ", ".join(f"'{name}'" for name in names[:most]) + f" and {more:,} more" * (more > 0)
