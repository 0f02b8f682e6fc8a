#!/usr/bin/env bash
# Cross-compile the engine for 64-bit Arm, and compare it with the NumPy reference under qemu.
# On Debian: apt-get install gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
set -euo pipefail
cd "$(dirname "$0")/.."
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

PYTHONPATH="tests/support${PYTHONPATH:+:$PYTHONPATH}" "${PYTHON:-python}" - "$build/driver" <<'PYTHON'
import sys
from itertools import product
from pathlib import Path

import graphs
import hard_graphs
import numpy as np

from everspike.bench import arm
from everspike.engine import reference

arm.build(driver := Path(sys.argv[1]))
emulated = arm.EmulatedArm(driver)
if "dotprod" in arm.EmulatedArm(driver, "cortex-a72").layouts:
    sys.exit("the dot-product path is offered on a processor that lacks it")

cases = {"rounding": hard_graphs.rounding_case(), "halves": hard_graphs.halves_case()}
for unit in (False, True):
    cases[f"levels {unit}"] = hard_graphs.levels_case(255, unit)
for case in product([(-128,), (-128, 127)], (1, 255), (False, True)):
    cases[f"saturated {case}"] = hard_graphs.saturated_case(*case)
builders = graphs.random_network, graphs.random_resnet, graphs.random_mobilenet
builders += graphs.random_transformer, hard_graphs.random_tangle
for build, seed in product(builders, range(8)):
    network = build(seed)
    cases[f"{build.__name__} {seed}"] = network, graphs.random_inputs(network, 1, seed)

settings = [*product(("dotprod", "portable"), ("events", "dense"), [1])]
settings += [("dotprod", "auto", 2), ("scalar", "auto", 1)]
for name, (network, inputs) in cases.items():
    expected = reference.run(network, inputs)
    for setting in settings:
        if not all(map(np.array_equal, emulated.run(network, inputs[0], *setting), expected)):
            sys.exit(f"aarch64 differs from the reference: {name}, {setting}")
print(f"each aarch64 path matches the reference on {len(cases)} networks")
PYTHON
