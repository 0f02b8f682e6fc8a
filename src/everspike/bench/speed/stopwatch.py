"""Time statements and commands for another process: a request and an answer on each line.

It runs as a script, under whichever Everspike is on the path, so it imports none of this one. It
stays small until it is given a statement, because a command's peak memory starts from its parent's.
"""

import json
import os
import subprocess
import sys
import time
from typing import Any

LEAST_SECONDS = 0.03
"""A statement that needs no setup between calls is repeated for this long."""

_names: dict[str, Any] = {}


def statement(answer: dict[str, Any], setup: str, timed: str) -> None:
    exec(setup, _names)
    code, calls, start = compile(timed, "statement", "exec"), 0, time.perf_counter()
    try:
        while not calls or (not setup and time.perf_counter() - start < LEAST_SECONDS):
            calls += 1
            exec(code, _names)
    finally:
        answer["seconds"] = (time.perf_counter() - start) / calls


def command(answer: dict[str, Any], words: list[str]) -> None:
    start, program = time.perf_counter(), [sys.executable, "-m", "everspike"]
    with subprocess.Popen(
        program + words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as child:
        complaint = child.stderr.read().decode(errors="replace") if child.stderr else ""
        _, status, usage = os.wait4(child.pid, 0)
    unit = 1 if sys.platform == "darwin" else 1024
    answer.update(seconds=time.perf_counter() - start, megabytes=usage.ru_maxrss * unit / 1e6)
    if status:
        raise RuntimeError(complaint.strip().rpartition("\n")[2])


if __name__ == "__main__":
    for line in sys.stdin:
        request, answer = json.loads(line), dict[str, Any]()
        try:
            (command if "words" in request else statement)(answer, **request)
        except Exception as error:
            answer["error"] = str(error)
        print(json.dumps(answer), flush=True)
