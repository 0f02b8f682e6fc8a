"""Time one whole `predict` process beside importing PyTorch, and measure their peak memory.

    python scripts/footprint.py DEVICE_EVERSPIKE MODEL FILE RESULT

DEVICE_EVERSPIKE is the command in an environment without PyTorch. This needs GNU time.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from everspike.bench.report import circumstances
from everspike.bench.timing import interleaved

ROUNDS = 11


def peak_megabytes(command: list[str]) -> float:
    done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, check=True)
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def main() -> None:
    program, model, sample, result = sys.argv[1:]
    commands = {
        "everspike predict": [program, "predict", model, sample],
        'python -c "import torch"': [sys.executable, "-c", "import torch"],
    }
    calls = {name: partial(subprocess.check_output, command) for name, command in commands.items()}
    rows = {
        name: {"seconds": seconds, "peak_megabytes": peak_megabytes(commands[name])}
        for name, seconds in interleaved("Timing", calls, ROUNDS).items()
    }
    print(rows)
    settings = {"rounds": ROUNDS, "model_bytes": Path(model).stat().st_size}
    record = {"settings": settings, **circumstances(), "rows": rows}
    Path(result).write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main()
