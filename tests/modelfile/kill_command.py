"""Kill COMMAND that many TIMES in FOLDER, and print how often that left each state of the model.

Each moment is a seeded count of the function calls and returns so far, so no clock decides it.
Half fall anywhere in the command, and half from the start of writing onwards.
"""

import json
import os
import random
import signal
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from everspike.cli import fleet, teaching

name, times, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
model, other = folder / "model.espk", folder / "other.espk"
command = {
    "learn": partial(teaching.learn, model, [folder / "new"]),
    "merge": partial(fleet.merge, [model, other], model),
    "rebase": partial(fleet.rebase, model, other, model, drop=True),
}[name]


def run(kill_at=None):
    """Returns the number of calls and returns, and the first of them that concerns writing."""
    count = writing = 0

    def watch(frame, event, argument):
        nonlocal count, writing
        count += 1
        writing = writing or count * (frame.f_code.co_name == "writing")
        if count == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    command()
    sys.setprofile(None)
    return count, writing


def in_child(action):
    """The wait status of a forked process, which starts far sooner than a new one."""
    model.write_bytes(old)
    if (child := os.fork()) == 0:
        action()
        os._exit(0)
    return os.waitpid(child, 0)[1]


old = model.read_bytes()
run()
states = {old: "old", model.read_bytes(): "new"}
in_child(lambda: (folder / "counts").write_text(json.dumps(run())))
total, writing = json.loads((folder / "counts").read_text())

outcomes, moments = Counter(), random.Random(0)
while outcomes.total() < times:
    status = in_child(partial(run, moments.randint(moments.choice([1, writing]), total)))
    assert status in (0, signal.SIGKILL)
    if status:
        outcomes[states.get(model.read_bytes(), "damaged")] += 1
model.write_bytes(old)
run()
assert states[model.read_bytes()] == "new"
assert not list(folder.glob("*.partial"))
print(json.dumps(outcomes))
