"""This Everspike and another checkout, each in processes of its own, taking turns."""

import json
import os
import runpy
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from everspike.bench import provenance
from everspike.bench.report import Result
from everspike.errors import InputError
from everspike.progress import log

TURNS, SECONDS, MOST_SECONDS = 3, 1.0, 4.0
"""A case ends early once it has had that many turns and seconds, or else the most seconds."""


class Side:
    def __init__(self, package: Path, folder: Path, bytecode: Path) -> None:
        """Its statements and commands run in `folder`, from compiled modules as when installed."""
        environment = os.environ | {
            "PYTHONPATH": str(package.resolve().parent),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(bytecode.resolve()),
            "OMP_NUM_THREADS": "1",
        }
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("stopwatch.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            cwd=folder,
            env=environment,
        )

    def ask(self, **request: Any) -> Result:
        """What the stopwatch answers: "seconds", or an "error"."""
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def command(self, *words: object) -> Result:
        """The "seconds" and peak "megabytes" of a command that must succeed."""
        if "error" in (answer := self.ask(words=list(map(str, words)))):
            raise InputError(answer["error"])
        return answer


def package_in(checkout: Path) -> Path:
    if not (package := checkout / "src/everspike").is_dir():
        raise InputError(f"{checkout}: is not a checkout of Everspike")
    if not any(package.glob("engine/_core*.so")):
        raise InputError(f"{checkout}: is not built; run python setup.py build_ext --inplace there")
    return package


def describe(checkout: Path) -> Result:
    package = package_in(checkout)
    version = runpy.run_path(str(package / "version.py"))["__version__"]
    return {"version": version, **provenance.commit(package)}


@contextmanager
def opened(against: Path | None, folder: Path, bytecode: Path) -> Iterator[dict[str, Side]]:
    packages = {"this": provenance.PACKAGE} | ({"other": package_in(against)} if against else {})
    with ExitStack() as stack:
        sides = {name: Side(package, folder / name, bytecode) for name, package in packages.items()}
        for side in sides.values():
            stack.enter_context(side.process)
        yield sides


def take_turns(
    sides: dict[str, Side], turn: Callable[[Side], Result], rounds: int
) -> dict[str, Result | None]:
    """Each side's median figures, or None for one that cannot do it."""
    found: dict[str, list[Result]] = {name: [] for name in sides}
    able = dict(sides)
    for number in range(rounds):
        spent = sum(each["seconds"] for turns in found.values() for each in turns)
        if spent > (SECONDS if number >= TURNS else MOST_SECONDS):
            break
        for name, side in list(able.items()):
            answer = turn(side)
            if "error" in answer:
                del able[name]
                if name == "this":
                    log.warning(f"not timed: {answer['error']}")
            else:
                found[name].append(answer)
    return {
        name: {key: median(each[key] for each in turns) for key in turns[0]}
        if name in able
        else None
        for name, turns in found.items()
    }
