"""Run the commands and programs of a page of Markdown as they are written."""

import glob
import re
import shlex
from pathlib import Path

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
