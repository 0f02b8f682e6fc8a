"""Count the engine's instructions on 64-bit Arm, with and without the dot product.

It needs gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user. Give --model and --sample in
pairs.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from everspike.bench import arm
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.engine import Engine, Meter, reference
from everspike.errors import EverspikeError
from everspike.graph import cost
from everspike.model import load

PATHS = "portable", "dotprod"


def _count(driver: Path, model: Path, sample: Path, name: str) -> dict[str, Any]:
    state, emulated = load(model).state, arm.EmulatedArm(driver)
    network, frames = state.running, state.encoder.encode(state.format.prepare(sample))
    expected, meter = reference.run(network, frames[None]), Meter(Engine(network))
    for path in PATHS:
        if not all(map(np.array_equal, emulated.run(network, frames, path, "auto"), expected)):
            raise EverspikeError(f"{name}: the {path} path differs from the reference")
    meter.run(frames[None])
    return {
        "model": name,
        **{key: network.summary()[key] for key in ("steps", "burst", "dynamics")},
        "dense": cost.total(meter.costs()).dense_multiply_accumulates,
        **{path: emulated.instructions(network, frames, path) for path in PATHS},
    }


def measure(store: Store, model: list[Path], sample: list[Path]) -> Result:
    if len(model) != len(sample):
        raise EverspikeError("give one --sample for each --model")
    driver = store.file("driver", arm.build)
    runs = [
        store.once("count", partial(_count, driver, each, given), name=each.stem)
        for each, given in zip(model, sample, strict=True)
    ]
    return {"processor": arm.PROCESSOR, "runs": runs}


def _row(run: dict[str, Any]) -> list[str]:
    neurons = "LIF" if run["burst"] == 1 else "bursts"
    kind = f"{neurons}, {run['steps']} steps" if run["dynamics"] else "one-step bursts"
    millions = (f"{run[key] / 1e6:.1f}" for key in ("dense", *PATHS))
    return [run["model"], kind, *millions, f"{run['dotprod'] / run['portable']:.2f}"]


def tables(result: Result) -> dict[str, Table]:
    heading = ["Model", "Network", "Dense multiply-adds", "Portable", "Dot product", "Ratio"]
    note = (
        f"Millions, for one sample. QEMU counted the instructions of a {result['processor']}, "
        "whose spikes equalled the reference's. Instructions are not time, and no board was used."
    )
    return {"": Table("Instructions on 64-bit Arm", [heading, *map(_row, result["runs"])], note)}
