"""Run the commands and programs of a page of Markdown as they are written."""

import glob
import re
import shlex
from pathlib import Path

import numpy as np
from event_files import DVS128, moving_bar, write_aedat2
from samples import succeed

ROOT = Path(__file__).parents[2]


def follow(page, *quicker, swap=("", ""), skip=()):
    """From top to bottom, with `quicker` added to a train command, and without those in `skip`."""
    text, names = page.read_text("utf-8").replace(*swap), {}
    for command, program in re.findall(
        r"^    everspike ([^\n]+)|```python\n(.*?)```", text, re.M | re.S
    ):
        if program:
            exec(program, names)
            continue
        words = [
            found
            for word in shlex.split(command, comments=True)
            for found in sorted(glob.glob(word)) or [word]  # noqa: PTH207
        ]
        if words[0] not in skip:
            print(succeed(*words, *quicker * (words[0] == "train")), end="")


def place(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return path


def write_gestures():
    """What the guide to event cameras reads."""
    random = np.random.default_rng(0)

    def bar(direction, start=0):
        return moving_bar(random, direction, sensor=DVS128, start=start)

    folders = {"gestures/right": 0, "gestures/left": 2, "gestures/up": 3, "down": 1}
    for folder, direction in (folders | {"checks/left": 2, "checks/down": 1}).items():
        for take in range(6):
            write_aedat2(place(f"{folder}/{take}.aedat"), bar(direction))
    write_aedat2("session.aedat", np.concatenate([bar(2), bar(1, start=1_000_000)]))
