"""Find a data set's files, or unpack or download them. Nothing gets its name until it is whole."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from everspike.errors import InputError, require
from everspike.progress import log


class Published(NamedTuple):
    """A file as its authors distribute it."""

    name: str
    url: str | None = None
    md5: str | None = None


def made_whole(target: Path, make: Callable[[Path], object]) -> Path:
    """`target`, which `make(path)` first builds under the same name in a hidden folder."""
    if target.exists():
        return target
    staging = target.with_name(f".{target.name}.partial")
    try:
        with FileLock(target.with_name(f".{target.name}.lock")):
            if not target.exists():
                shutil.rmtree(staging, ignore_errors=True)
                staging.mkdir()
                try:
                    make(staging / target.name)
                    (staging / target.name).rename(target)
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise InputError(f"{target}: cannot be written ({error.strerror or error})") from error
    return target


def fetched(folder: Path, file: Published) -> Path:
    """The file, downloaded if it is missing. One placed by hand may have been repacked, so only
    a download must match the checksum."""
    path = folder / file.name

    def download(staged: Path) -> None:
        pooch = require("pooch", "bench")
        try:
            pooch.retrieve(file.url, f"md5:{file.md5}", staged.name, staged.parent)
        except (OSError, ValueError) as error:
            cause = "the download failed" if isinstance(error, OSError) else "the checksum is wrong"
            raise InputError(
                f"{path}: is missing, and {cause}; fetch {file.url} by hand and save it there"
            ) from error

    return made_whole(path, download)


def _untar(source: Path, folder: Path) -> None:
    """Only plain files and folders, without their owners or modes. Python has no `filter` for
    this before 3.11.4."""
    with tarfile.open(source) as tarred:
        for member in tarred:
            path = folder / member.name
            inside = not member.name.startswith("/") and ".." not in member.name.split("/")
            if not (inside and (member.isfile() or member.isdir())):
                raise InputError(
                    f"{source}: {member.name!r:.80} is not a plain file inside the archive's folder"
                )
            (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
            if content := tarred.extractfile(member):
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)


def unpacked(folder: Path, name: str, archive: Published) -> Path:
    """The folder `name` in `folder`, taken out of the archive if it is missing."""
    target = folder / name
    if target.exists():
        return target
    if archive.url is None and not (folder / archive.name).exists():
        raise InputError(
            f"{folder}: holds neither {name}/ nor {archive.name}, which must be fetched by hand"
        )
    source = fetched(folder, archive)

    def extract(staged: Path) -> None:
        log.info(f"Unpacking {source}")
        try:
            if source.suffix == ".zip":
                with zipfile.ZipFile(source) as zipped:
                    zipped.extractall(staged.parent)
            else:
                _untar(source, staged.parent)
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(f"{source}: is damaged or cut short; fetch it again") from error
        if not staged.is_dir():
            raise InputError(f"{source}: holds no {name}/, so it is not the official archive")

    return made_whole(target, extract)


def root(folder: Path, name: str, archive: Published, inside: str) -> Path:
    """The one folder of a set, which may be `folder` itself if that holds the entry `inside`."""
    return folder if (folder / inside).exists() else unpacked(folder, name, archive)
