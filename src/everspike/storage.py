"""Writing files: locks, atomic replacement, and the one rule for overwriting.

A writer locks the file itself, or its folder while the file does not exist. So there is no lock
file to be left behind, and the system frees the lock of a killed process.
"""

import fcntl
import os
import stat
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from everspike.errors import ModelError

_held: set[tuple[int, int, int]] = set()
"""The thread, device and inode of each lock, so that a thread never waits for itself."""


def same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False


def check_target(path: Path, force: bool) -> None:
    """The rule for every output: what exists is replaced only with `force`.

    Long work calls this first, so as to fail early. `writing` applies it again under the lock.
    """
    with _blamed(path):
        if not path.resolve().parent.is_dir():
            raise ModelError(f"{path}: its folder does not exist")
        if path.exists() and not path.is_file():
            raise ModelError(f"{path}: is not a file")
        if path.exists() and not force:
            raise ModelError(f"{path}: already exists; use --force to replace it")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other writer holds `path`."""
    check_target(path, force=True)
    while True:
        with _blamed(path):
            guard = _guard(path)
            descriptor = os.open(guard, os.O_RDONLY if guard.is_dir() else os.O_RDWR)
        status = os.fstat(descriptor)
        key = threading.get_ident(), status.st_dev, status.st_ino
        nested = key in _held
        try:
            with _blamed(path):
                if not nested:
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                    _held.add(key)
                # The writer that was waited for may have made the file, or replaced it.
                current = os.path.samestat(status, _guard(path).stat())
            if current:
                yield
                return
        finally:
            if not nested:
                _held.discard(key)
            os.close(descriptor)


@contextmanager
def writing(path: Path, *, force: bool, sources: Sequence[Path] = ()) -> Iterator[BinaryIO]:
    """Write beside `path`, sync, and rename, so that it holds the old bytes or all the new ones.

    A replaced file keeps its owner and permissions, but nobody may read the result who cannot read
    all the `sources` that it is made from.
    """
    with locked(path), _blamed(path):
        check_target(path, force)
        target = path.resolve()
        # The lock makes one name enough, and so the next writer clears what a killed one left.
        partial = target.with_name(f".{target.name}.partial")
        old = target.stat() if target.exists() else None
        limits = [source.stat() for source in sources if source.exists()]
        mode = 0o666 if old is None else stat.S_IMODE(old.st_mode)
        try:
            partial.unlink(missing_ok=True)
            first = _limited(mode, None, limits) if old is None else 0o600
            with os.fdopen(
                os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, first), "w+b"
            ) as file:
                if old is not None:
                    _inherit(file.fileno(), old, limits)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _guard(path: Path) -> Path:
    return path if path.exists() else path.resolve().parent


def _limited(mode: int, group: int | None, limits: list[os.stat_result]) -> int:
    """`mode` without what any of `limits` denies to the file's `group` or to everyone else."""
    for limit in limits:
        everyone = limit.st_mode & 0o004
        if not everyone:
            mode &= ~0o007
        if not (everyone or (limit.st_mode & 0o040 and limit.st_gid == group)):
            mode &= ~0o070
    return mode


def _inherit(descriptor: int, old: os.stat_result, limits: list[os.stat_result]) -> None:
    # Only root may give a file away, and FAT has neither owners nor modes.
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(PermissionError):
            os.fchown(descriptor, owner, group)
    group = os.fstat(descriptor).st_gid
    with suppress(PermissionError):
        os.fchmod(descriptor, _limited(stat.S_IMODE(old.st_mode), group, [old, *limits]))


@contextmanager
def _blamed(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(f"{path}: cannot be written: {error.strerror or error}") from error
