"""Sparse spikes cost less than dense ones. Instructions are counted, so no clock is involved."""

import re
import shutil
import subprocess
import sys

import pytest

PROGRAM = """
import numpy as np
from everspike.engine import Engine
from everspike.graph import INPUT, Builder, Conv, Fire, Input

random, ones = np.random.default_rng(0), np.ones(128, np.float32)
graph = Builder(Input(4, 12, 12, 128, peak=1), 4)
current = graph.add(Conv(INPUT, random.integers(-128, 128, (3, 3, 128, 128), np.int8), ones, ones))
engine = Engine(graph.finish(graph.counts(graph.add(Fire(current, ones)))))
for rate in (0.02, 0.08, 0.32):
    engine.run((random.random((1, 4, 12, 12, 128)) < rate).astype(np.uint8))
"""


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind counts the instructions")
def test_work_falls_with_the_firing_rate(tmp_path):
    options = ["--tool=callgrind", "--toggle-collect=es_run_batch", "--dump-after=es_run_batch"]
    command = ["valgrind", *options, "--callgrind-out-file=counts", sys.executable, "-c", PROGRAM]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    low, middle, high = (
        int(re.search(r"^summary: (\d+)", (tmp_path / f"counts.{call}").read_text(), re.M)[1])
        for call in (1, 2, 3)
    )
    assert 0 < low < 0.6 * middle
    assert middle < 0.6 * high
