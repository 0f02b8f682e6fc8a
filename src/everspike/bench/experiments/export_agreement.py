"""Run a model's exports in ONNX Runtime and snnTorch, and record how far they agree with it."""

import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import nir
import numpy as np
import onnxruntime
import torch
from snntorch.import_nir import import_from_nir
from typer import Option

from everspike import Model, ModelError
from everspike.bench.report import Result, Table
from everspike.bench.speed.subject import Subject
from everspike.bench.store import Store
from everspike.engine import reference
from everspike.export import export


def in_onnx_runtime(model: Model, frames: np.ndarray, path: Path) -> Result:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    answers = [session.run(None, {"input": each[None]}) for each in frames]
    pairs = list(zip(model.classify(frames), answers, strict=True))
    return {
        "same_labels": sum(ours.label == names[label[0]] for ours, (label, *_) in pairs),
        "same_known": sum(
            ours.known == (known[0].item() if known else None) for ours, (_, _, *known) in pairs
        ),
        "largest_score_difference": max(
            round(abs(ours.score - scores.max().item()), 7) for ours, (_, scores, *_) in pairs
        ),
    }


@torch.no_grad()
def in_snntorch(model: Model, frames: np.ndarray, path: Path) -> Result:
    """Every neuron's spikes at every step are compared with the reference's."""
    network, graph, fired = model.state.running, nir.read(path), dict[int, Any]()
    module, names = import_from_nir(graph), json.loads(graph.metadata["classes"])

    def record(layer: int) -> Any:
        def hook(_: Any, __: Any, spikes: torch.Tensor) -> None:
            fired[layer] = fired.get(layer, 0) + spikes[0].permute(1, 2, 0).numpy()

        return hook

    neurons = {name: part for name, part in module.named_children() if "_lif" in name}
    for name, part in neurons.items():
        part.register_forward_hook(record(int(name.split("_")[0].removeprefix("layer"))))
    counts = Counter[str]()
    for sample, ours in zip(frames, model.classify(frames), strict=True):
        inputs, total, differing = model.state.encoder.encode(sample), torch.zeros(len(names)), []
        expected = reference.trace(network, inputs)
        for part in neurons.values():
            part.reset_mem()
        for step in range(network.steps):
            fired.clear()
            frame = torch.tensor(inputs[step % len(inputs)]).float().permute(2, 0, 1)
            total += module(frame[None])[0].ravel()
            differing += [int(abs(fired[n] - each[step]).sum()) for n, each in enumerate(expected)]
        counts.update(
            same_labels=int(ours.label == names[total.argmax()]),
            same_spikes=int(not any(differing)),
            spikes=sum(int(each.sum()) for each in expected),
            differing_spikes=sum(differing),
            first_differences=next(filter(None, differing), 0),
        )
    return dict(counts)


def measure(
    store: Store,
    model: Path,
    data: Annotated[Path, Option(help="Samples in class folders.")],
    most: Annotated[int, Option(min=1, help="Samples for ONNX Runtime.")] = 10_000,
    nir: Annotated[int, Option(min=1, help="Samples for snnTorch.")] = 200,
) -> Result:
    subject = Subject(model, data)

    def compare(suffix: str, samples: int) -> Result:
        with TemporaryDirectory() as folder:
            try:
                export(subject.model, path := Path(folder, f"model.{suffix}"))
            except ModelError as error:
                return {"refused": str(error)}
            run, frames = (
                in_snntorch if suffix == "nir" else in_onnx_runtime,
                subject.frames(samples),
            )
            size = {"samples": len(frames), "bytes": path.stat().st_size}
            return size | run(subject.model, frames, path)

    classes, summary = subject.model.state.bank.classes.values(), subject.network.summary()
    settings = {
        "classes": len(classes),
        "learned_classes": sum(each.taught > 0 for each in classes),
        "layers": len(summary["channels"]),
        "steps": summary["steps"],
        "burst": summary["burst"],
    }
    counts = {"onnx": most, "nir": nir}
    runs = {key: store.once("compare", compare, suffix=key, samples=n) for key, n in counts.items()}
    return {"settings": settings, **runs}


def tables(result: Result) -> dict[str, Table]:
    return summary({result["settings"].get("data", ""): result})


def summary(results: dict[str, Result]) -> dict[str, Table]:
    start = ["Data", "Network", "Classes (learned)", "Samples", "Same label"]
    exact = [[*start, "Same `known`", "Largest score difference", "File MB"]]
    spiking = [[*start, "Every spike the same", "Spikes", "Differing", "First"]]
    for name, result in results.items():
        model = result["settings"]
        neuron = "LIF" if model["burst"] == 1 else f"burst {model['burst']}"
        network = f"{model['layers']} layers, {neuron}, T = {model['steps']}"
        lead = [name, network, f"{model['classes']:,} ({model['learned_classes']:,})"]
        if "refused" not in (run := result["onnx"]):
            shares = [f"{run[key] / run['samples']:.1%}" for key in ("same_labels", "same_known")]
            ends = [f"{run['largest_score_difference']:.0e}", f"{run['bytes'] / 1e6:.1f}"]
            exact.append([*lead, f"{run['samples']:,}", *shares, *ends])
        if "refused" not in (run := result["nir"]):
            shares = [f"{run[key] / run['samples']:.1%}" for key in ("same_labels", "same_spikes")]
            ends = [f"{run[key]:,}" for key in ("spikes", "differing_spikes", "first_differences")]
            spiking.append([*lead, f"{run['samples']:,}", *shares, *ends])
    return {"onnx": Table("In ONNX Runtime", exact), "nir": Table("As NIR, in snnTorch", spiking)}
