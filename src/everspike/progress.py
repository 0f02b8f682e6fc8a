"""Progress on standard error: a bar in a terminal, and an occasional line in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 1.0
LINE_SECONDS = 15.0

log = logging.getLogger("everspike")


@contextmanager
def bar(title: str, total: float) -> Iterator[Callable[[float, str], None]]:
    """Yields `show(done, note)`. Work that ends within a second shows nothing, and nor does any
    work unless the "everspike" logger is at level INFO, as it is on the command line."""
    due = time.monotonic() + QUIET_SECONDS
    display = None

    def show(done: float, note: str) -> None:
        nonlocal due, display
        if time.monotonic() < due or not log.isEnabledFor(logging.INFO):
            return
        if not sys.stderr.isatty():
            log.info(f"{title}: {done / total:.0%} {note}".rstrip())
            due = time.monotonic() + LINE_SECONDS
            return
        if display is None:
            from rich.console import Console  # slow to import, and quick work never needs it
            from rich.progress import Progress

            display = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            stack.enter_context(display).add_task(title, total=total)
        display.update(display.task_ids[0], completed=done, description=f"{title} {note}")

    with ExitStack() as stack:
        yield show


def track(items: Iterable[Item], title: str, total: int) -> Iterator[Item]:
    with bar(title, total) as show:
        for done, item in enumerate(items, 1):
            yield item
            show(done, "")
