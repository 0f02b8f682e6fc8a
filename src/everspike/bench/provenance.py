"""What a figure came from: the code, the machine, the kind of network and the inputs."""

import hashlib
import os
import platform
import re
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from everspike.engine import PATHS
from everspike.graph import Network
from everspike.version import __version__

PACKAGE = Path(__file__).parents[1]
LIBRARIES = (
    *("av", "bindsnet", "nir", "nirtorch", "numpy", "onnx", "onnxruntime", "openvino"),
    *("pillow", "snntorch", "spikingjelly", "torch", "zeus"),
)


def commit(package: Path = PACKAGE) -> dict[str, Any]:
    """The commit of a package in a clone, and whether it differs from that. Else both are None."""

    def git(*words: str) -> str:
        command = ["git", "-C", str(package), *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        # An installed package may lie inside somebody else's repository.
        git("ls-files", "--error-unmatch", "version.py")
        return {
            "commit": git("rev-parse", "HEAD"),
            "dirty": bool(git("status", "--porcelain", ".")),
        }
    except (OSError, subprocess.CalledProcessError):
        return {"commit": None, "dirty": None}


def code(package: Path = PACKAGE) -> str:
    """A digest of everything in a package: source, built extensions and shipped models."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(f"{path.relative_to(package)} {fingerprint(path)}\n".encode())
    return digest.hexdigest()


def machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cpu = named[1] if named else platform.machine()
    libraries = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            libraries[name] = metadata.version(name)
    hardware = {"cpu": cpu, "cores": os.cpu_count(), "engine_path": PATHS[0]}
    return {"hardware": hardware, "libraries": libraries}


def circumstances() -> dict[str, Any]:
    """What every result records."""
    return {"version": __version__, **commit(), **machine()}


def neurons(network: Network) -> str:
    """Which kind of network a figure is for."""
    if network.steps == 1:
        return "one-step bursts"
    kind = "LIF" if network.summary()["burst"] == 1 else "leaky bursts"
    return f"{kind}, {network.steps} steps"


def fingerprint(path: Path, without: Path | None = None) -> str:
    """Of a file's bytes, or of the name, size and time of each file in a folder."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    digest, root = hashlib.sha256(), path.resolve()
    seen = {without.resolve()} - {root} if without else set()
    for folder, inner, files in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(name for name in inner if name not in (".git", "__pycache__"))
        for name in sorted(files):
            with suppress(FileNotFoundError):  # a broken link
                status = os.stat(entry := f"{folder}/{name}")  # noqa: PTH116
                line = f"{entry.removeprefix(str(root))} {status.st_size} {status.st_mtime_ns}\n"
                digest.update(os.fsencode(line))
    return digest.hexdigest()
