"""Kill `learn` 200 times in FOLDER, and print how often that left each state of the model.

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

from everspike.cli import teaching

folder = Path(sys.argv[1])
model = folder / "model.espk"


def learn(kill_at=None):
    """Returns the number of calls and returns, and the first of them that concerns writing."""
    count = writing = 0

    def watch(frame, event, argument):
        nonlocal count, writing
        count += 1
        writing = writing or count * (frame.f_code.co_name == "writing")
        if count == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    teaching.learn(model, [folder / "new"])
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
learn()
states = {old: "old", model.read_bytes(): "new"}
in_child(lambda: (folder / "counts").write_text(json.dumps(learn())))
total, writing = json.loads((folder / "counts").read_text())

outcomes, moments = Counter(), random.Random(0)
while outcomes.total() < 200:
    status = in_child(partial(learn, moments.randint(moments.choice([1, writing]), total)))
    assert status in (0, signal.SIGKILL)
    if status:
        outcomes[states.get(model.read_bytes(), "damaged")] += 1
learn()
assert states[model.read_bytes()] == "new"
assert not list(folder.glob("*.partial"))
print(json.dumps(outcomes))
