"""The network alone, beside ONNX Runtime and OpenVINO running it in int8."""

import os
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.speed.runtimes import RUNTIMES
from everspike.bench.speed.subject import Subject, Terms
from everspike.bench.speed.twin import Form, Twin
from everspike.bench.store import Store
from everspike.bench.timing import fresh_process, in_turn, interleaved
from everspike.engine import PATHS, Engine
from everspike.graph import Network
from everspike.progress import log

SAMPLES = 16
HEAT_SAMPLES = 4
CHANGES: list[dict[str, Any]] = [
    {"cheap": True},
    {"padded": True},
    {"entry": "quantised again"},
    {"entry": "channels first"},
    {"signed": True},
    {"fused_sums": True},
]


class Rival:
    """One form of a network in one runtime."""

    def __init__(self, twin: Twin, runtime: str, inputs: np.ndarray, threads: int) -> None:
        self.twin, self.compiled = twin, RUNTIMES[runtime](twin.model, threads)
        self.calls = [self.compiled.ready(twin.laid_out(sample)) for sample in inputs]

    def features(self) -> np.ndarray:
        """Of the first sample."""
        self.calls[0]()
        return self.twin.features(self.compiled.output())


def _fastest(best: Rival, make: Callable[[Form], Twin], *given: Any) -> Rival:
    """Try each change of form in turn, and keep those that save time."""
    for change in CHANGES:
        if (twin := make(best.twin.form._replace(**change))).model != best.twin.model:
            pair = best, Rival(twin, *given)
            turns = {each: partial(in_turn, each.calls[:HEAT_SAMPLES]) for each in pair}
            seconds = interleaved("Choosing a form", turns, 9, warm=True, summarise=min)
            best = min(pair, key=seconds.__getitem__)
    return best


def race(
    network: Network, inputs: np.ndarray, path: str, runtimes: list[str], threads: int, rounds: int
) -> Result:
    """Milliseconds for a sample. OpenVINO reads its limit once, so this needs a fresh process."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if path == "avx2":
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    engine, peers = Engine(network, path, threads), []
    ours = network.readout.features(engine.run(inputs[:1]).products)[0]
    turns: dict[Any, Any] = {"": partial(in_turn, [partial(engine.run, x[None]) for x in inputs])}
    values = network.evaluate(inputs[0]) if runtimes else {}
    for passes in sorted({network.input.frames, network.steps} if runtimes else ()):
        make = cache(partial(Twin, network, values, every_step=passes > network.input.frames))
        for runtime in runtimes:
            plain = Rival(make(Form()), runtime, inputs, threads)
            best, theirs = _fastest(plain, make, runtime, inputs, threads), plain.features()
            turns[runtime, passes] = partial(in_turn, best.calls)
            peers.append(
                {
                    "runtime": runtime,
                    "passes": passes,
                    "form": best.twin.form._asdict(),
                    "int8": best.compiled.int8,
                    "kernels": sorted(set(best.compiled.kernels)),
                    "feature_cosine": ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs),
                }
            )
    seconds = interleaved("Timing the network", turns, 2 * rounds, warm=True)
    for peer in peers:
        peer["ms"] = 1000 * seconds[peer["runtime"], peer["passes"]] / len(inputs)
    return {"path": path, "ms": 1000 * seconds[""] / len(inputs), "peers": peers}


def measure(store: Store, subjects: list[Subject], terms: Terms) -> Result:
    runtimes = ["ONNX Runtime", *["OpenVINO"] * bool(find_spec("openvino"))] if terms.peers else []
    if terms.peers and "OpenVINO" not in runtimes:
        log.warning("OpenVINO is left out. To time it: pip install --no-deps openvino")

    def run(model: Path, data: Path, path: str) -> Result:
        subject = Subject(model, data)
        # ONNX Runtime has no way to limit its instruction set.
        rivals = [name for name in runtimes if path == PATHS[0] or name == "OpenVINO"]
        given = subject.network, subject.inputs(SAMPLES), path, rivals, terms.threads, terms.rounds
        with fresh_process() as worker:
            found = worker.submit(race, *given).result()
        times = "".join(f", {peer['runtime']} {peer['ms']:.3f}" for peer in found["peers"])
        log.info(f"{subject.name} on {path}: {found['ms']:.3f} ms{times}")
        return {"name": subject.name, "neurons": neurons(subject.network), **found}

    paths = [path for path in PATHS if path in (PATHS[0], "avx2")]
    rows = [
        store.once("int8", run, model=subject.path, data=subject.data, path=path)
        for path in paths
        for subject in subjects
    ]
    return {"threads": terms.threads, "rows": rows}


def tables(part: Result) -> dict[str, Table]:
    found: dict[str, Table] = {}
    for row in part["rows"]:
        names = list(dict.fromkeys(peer["runtime"] for peer in row["peers"]))
        heading = ["Model", "Network", "Everspike ms", *(f"{name} ms" for name in names)]
        heading += ["Times as fast", "Feature cosine"] * bool(names)
        title = (
            f"One sample on {part['threads']} thread{'s' * (part['threads'] > 1)}, {row['path']}"
        )
        note = (
            "The network alone. Each peer runs it in int8 with ReLU for neurons, in the fastest of "
            "several forms. The ratio is to the faster peer. A star marks a peer that left "
            "some convolution in floating point."
        )
        table = found.setdefault(f"int8/{row['path']}", Table(title, [heading], note))
        counts = sorted({peer["passes"] for peer in row["peers"]}, reverse=True)
        for passes in counts or [0]:
            peers = [peer for peer in row["peers"] if peer["passes"] == passes]
            runs = f"; peers run {passes} pass{'es' * (passes > 1)}" * (len(counts) > 1)
            cells = [f"{peer['ms']:.3f}{'' if peer['int8'] else '*'}" for peer in peers]
            if peers:
                cosine = min(peer["feature_cosine"] for peer in peers)
                cells.append(f"{min(peer['ms'] for peer in peers) / row['ms']:.2f}")
                # A ReLU cannot stand for neurons with dynamics.
                cells.append(f"{cosine:.3f}" if row["neurons"] == "one-step bursts" else "-")
            table.rows.append([row["name"], row["neurons"] + runs, f"{row['ms']:.3f}", *cells])
    return found
