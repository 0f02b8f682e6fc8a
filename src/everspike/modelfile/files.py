"""Reading and writing a model without losing what anyone taught it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from everspike import storage
from everspike.bank import Bank, Lessons, Tally
from everspike.errors import ModelError
from everspike.modelfile import container, layout
from everspike.modelfile.state import State
from everspike.phrases import counted, listed

Key = TypeVar("Key")
Value = TypeVar("Value")

log = logging.getLogger("everspike")


class Snapshot(NamedTuple):
    """What a file held when it was last read or written."""

    state: State
    checksum: str
    version: int


def read(path: Path) -> Snapshot:
    try:
        description, arrays = container.read(path)
        state = layout.rebuild(description, arrays)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
    return Snapshot(state, description["checksum"], description["format_version"])


def taught_and_lost(old: Bank, new: Bank | None) -> list[str]:
    """The classes of `old` with taught examples that `new` lacks."""
    classes = {} if new is None else new.classes
    return [
        name
        for name in old.names
        if old[name].taught
        and not (name in classes and old[name].taught_digests() <= classes[name].digests())
    ]


@contextmanager
def replacing(
    path: Path, *, force: bool, sources: Sequence[Path] = (), successor: Bank | None = None
) -> Iterator[BinaryIO]:
    """`storage.writing`, which also says what goes if `path` is a model with taught classes."""
    lost = []
    with storage.locked(path):
        with suppress(ModelError):
            lost = taught_and_lost(read(path).state.bank, successor) if path.exists() else []
        what = f"what was taught to {counted(len(lost), 'class')}: {listed(lost)}"
        if lost and not force:
            raise ModelError(f"{path}: already exists; use --force to replace it, and lose {what}")
        with storage.writing(path, force=force, sources=sources) as file:
            yield file
    if lost:
        log.warning(f"{path}: replaced, and with it {what}")


def write(
    path: Path, state: State, known: Snapshot | None, force: bool, sources: Sequence[Path]
) -> Snapshot:
    """Save `state`. If it descends from `known`, this file's earlier contents, then its changes are
    applied to whatever the file holds now."""
    with storage.locked(path):
        current = None if known is None else _current(path, known)
        if known is None or current is None:
            data = container.pack(*layout.flatten(state))
            with replacing(path, force=force, sources=sources, successor=state.bank) as file:
                file.write(data)
        elif state is known.state:
            return current
        else:
            state = state if current is known else _rebased(known.state, state, current.state)
            data = container.pack(*layout.flatten(state))
            if container.checksum(data) != current.checksum:
                with storage.writing(path, force=True, sources=sources) as file:
                    file.write(data)
    return Snapshot(state, container.checksum(data), container.FORMAT_VERSION)


def _current(path: Path, known: Snapshot) -> Snapshot | None:
    """None if the file is gone, or has become something other than a model of that network."""
    with suppress(OSError, ModelError):
        with path.open("rb") as file:
            if container.describe(file)["checksum"] == known.checksum:
                return known
        if (current := read(path)).state.identity == known.state.identity:
            return current
    return None


def _chosen(origin: Value, mine: Value, theirs: Value) -> Value:
    return theirs if mine is origin else mine


def _combined(
    origin: Mapping[Key, Value], mine: Mapping[Key, Value], theirs: Mapping[Key, Value]
) -> dict[Key, Value]:
    """Theirs, without what I removed and with what I added."""
    left = {key: value for key, value in theirs.items() if key in mine or key not in origin}
    return left | {key: value for key, value in mine.items() if origin.get(key) is not value}


def _tallies(*versions: Sequence[Tally]) -> tuple[Tally, ...]:
    return tuple(_combined(*({each.key: each for each in part} for part in versions)).values())


def _lessons(origin: Lessons, mine: Lessons, theirs: Lessons) -> Lessons:
    if mine is origin:
        return theirs
    return Lessons(
        _chosen(origin.base, mine.base, theirs.base),
        _tallies(origin.sums, mine.sums, theirs.sums),
        _combined(origin.examples, mine.examples, theirs.examples),
        _combined(origin.verdicts, mine.verdicts, theirs.verdicts),
        _tallies(origin.corrections, mine.corrections, theirs.corrections),
        _combined(origin.kept, mine.kept, theirs.kept),
    )


def _rebased(origin: State, mine: State, theirs: State) -> State:
    """Both writers' changes. Where both calibrated or adapted, mine is the later and holds."""
    banks, none = (origin.bank, mine.bank, theirs.bank), Lessons()
    names = mine.bank.classes.keys() | theirs.bank.classes.keys()
    classes = {name: _lessons(*(bank.classes.get(name, none) for bank in banks)) for name in names}
    calibrated = theirs.bank if mine.bank.calibration is origin.bank.calibration else mine.bank
    bank = Bank(
        calibrated.head,
        {name: lessons for name, lessons in classes.items() if lessons.count},
        calibrated.calibration,
        _chosen(*(each.method for each in banks)),
        _chosen(*(each.negatives for each in banks)),
        mine.bank.retired | theirs.bank.retired,
    )
    adaptation = _chosen(origin.adaptation, mine.adaptation, theirs.adaptation)
    return replace(mine, bank=bank, adaptation=adaptation)
