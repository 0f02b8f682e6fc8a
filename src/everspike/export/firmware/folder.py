"""The overwrite rule, for a folder that may also hold its user's own files."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from everspike import storage
from everspike.errors import ModelError

LIST = ".everspike-export"
"""Names the files that an export wrote, which are the only ones that another may replace."""


def is_private(sources: Sequence[Path]) -> bool:
    return any(not each.stat().st_mode & 0o004 for each in sources if each.exists())


def write(folder: Path, files: Mapping[str, bytes], force: bool, sources: Sequence[Path]) -> None:
    """A new folder appears whole. In one that exists, no file is replaced until all are written."""
    try:
        if folder.exists():
            _replace(folder, files, force, sources)
        else:
            _create(folder, files, sources)
    except OSError as error:
        raise ModelError(f"{folder}: cannot be written: {error.strerror or error}") from error


def _create(folder: Path, files: Mapping[str, bytes], sources: Sequence[Path]) -> None:
    target = folder.resolve()
    with storage.locked(folder):
        # The lock makes one name enough, and so the next writer clears what a killed one left.
        partial = target.with_name(f".{target.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(0o700 if is_private(sources) else 0o777)
        try:
            _fill(partial, files, set(), sources)
            partial.rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _replace(
    folder: Path, files: Mapping[str, bytes], force: bool, sources: Sequence[Path]
) -> None:
    if not folder.is_dir():
        raise ModelError(f"{folder}: is a file, and an export as C is a folder")
    with storage.locked(folder / LIST):
        if not force and any(folder.iterdir()):
            raise ModelError(f"{folder}: already exists; use --force to replace the export in it")
        ours = set[str]()
        with suppress(FileNotFoundError):
            ours = set((folder / LIST).read_text(errors="replace").splitlines())
        for name in files.keys() - ours:
            if os.path.lexists(folder / name):
                raise ModelError(f"{folder / name}: is not from an export: choose another folder")
        # Another kind of model leaves sources behind, which a build of every file would trip on.
        stale = {name for path in folder.glob("src/*") if (name := f"src/{path.name}") in ours}
        _fill(folder, files, stale - files.keys(), sources)


def _fill(
    folder: Path, files: Mapping[str, bytes], stale: set[str], sources: Sequence[Path]
) -> None:
    names = "".join(f"{name}\n" for name in sorted(files))
    made = {path for name in files if not (path := (folder / name).parent).exists()}
    try:
        for path in made:
            path.mkdir()
        with ExitStack() as stack:
            # They take their places in reverse, so the list comes before any file that it names.
            for name, content in {**files, LIST: names.encode()}.items():
                file = stack.enter_context(
                    storage.writing(folder / name, force=True, sources=sources)
                )
                file.write(content)
                file.flush()
    except BaseException:
        for path in made:
            with suppress(OSError):
                path.rmdir()
        raise
    for name in stale:
        (folder / name).unlink()
