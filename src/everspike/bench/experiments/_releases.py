"""This release and an earlier one take turns, so that a busy moment on the machine slows both."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Annotated, Any

from typer import Option

from everspike.bench import provenance

ROUNDS = 5
Earlier = Annotated[Path, Option(help="The folder that holds the earlier release's package.")]

# It follows a program that defines `work`, with only those names that both releases have.
_TIMER = """
import json, time
seconds = []
while len(seconds) < 2 or sum(seconds[1:]) < 0.1:
    start = time.perf_counter()
    answers = work()
    seconds.append(time.perf_counter() - start)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
megabytes = int(peak.split()[1]) * 1024 / 1e6
print(json.dumps([sorted(seconds[1:])[len(seconds[1:]) // 2], megabytes, answers]))
"""


def python(source: Path, work: Path, *arguments: object) -> str:
    """Run a release with its bytecode cached, as an installed one has it."""
    environment = {**os.environ, "PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": ""}
    environment["PYTHONPYCACHEPREFIX"] = str(work / "bytecode")
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=environment, text=True, stderr=subprocess.DEVNULL)


def compare(earlier: Path, work: Path, program: str | None, *arguments: object) -> dict[str, Any]:
    """Each release's milliseconds, peak megabytes and answers: for a program's `work`, or without
    one for a whole `predict` command."""

    def turn(source: Path) -> tuple[float, float | None, list[Any]]:
        if program is not None:
            return tuple(json.loads(python(source, work, "-c", program + _TIMER, *arguments)))
        start = perf_counter()
        lines = python(source, work, "-m", "everspike", "predict", *arguments, "--json")
        seconds = perf_counter() - start
        return seconds, None, [json.loads(line)["label"] for line in lines.splitlines()]

    releases = {"earlier": earlier, "now": provenance.PACKAGE.parent}
    turns = [[turn(source) for source in releases.values()] for _ in range(ROUNDS)]
    return {
        name: {
            "milliseconds": 1000 * median(run[0] for run in runs),
            "megabytes": runs[-1][1],
            "answers": runs[-1][2],
        }
        for name, runs in zip(releases, zip(*turns, strict=True), strict=True)
    }
