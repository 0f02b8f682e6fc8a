"""Run a model's exports in ONNX Runtime and snnTorch, and record how far they agree with it.

    python scripts/export_agreement.py NAME MODEL TEST [--most N] [--nir N]

TEST is a class folder. The result goes to results/export/NAME.json.
"""

import argparse
import json
import tempfile
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import nir
import onnxruntime
import torch
from snntorch.import_nir import import_from_nir

from everspike import ModelError, load
from everspike.bench.report import circumstances
from everspike.decoders.folders import find_classes
from everspike.engine import reference
from everspike.export import export

RESULTS = Path(__file__).parents[1] / "results/export"


def spread(items, most):
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def in_onnx_runtime(model, frames, path):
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


def in_snntorch(model, frames, path):
    """Every neuron's spikes at every step are compared with the reference's."""
    network, graph, fired = model.engine.network, nir.read(path), {}
    module, names = import_from_nir(graph), json.loads(graph.metadata["classes"])

    def record(layer):
        def hook(_, __, spikes):
            fired[layer] = fired.get(layer, 0) + spikes[0].permute(1, 2, 0).numpy()

        return hook

    neurons = {name: part for name, part in module.named_children() if "_lif" in name}
    for name, part in neurons.items():
        part.register_forward_hook(record(int(name.split("_")[0].removeprefix("layer"))))
    counts = Counter()
    for sample, ours in zip(frames, model.classify(frames), strict=True):
        inputs, total, differing = model.state.encoder.encode(sample), 0, []
        expected = reference.trace(network, inputs)
        for part in neurons.values():
            part.reset_mem()
        for step in range(network.steps):
            fired.clear()
            frame = torch.tensor(inputs[step % len(inputs)]).float().permute(2, 0, 1)
            total += module(frame[None])[0]
            differing += [int(abs(fired[n] - each[step]).sum()) for n, each in enumerate(expected)]
        counts.update(
            same_labels=int(ours.label == names[total.argmax()]),
            same_spikes=int(not any(differing)),
            spikes=sum(int(each.sum()) for each in expected),
            differing_spikes=sum(differing),
            first_differences=next(filter(None, differing), 0),
        )
    return dict(counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("model", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--most", type=int, default=10_000, help="samples for ONNX Runtime")
    parser.add_argument("--nir", type=int, default=200, help="samples for snnTorch")
    given = parser.parse_args()
    model = load(given.model)
    form, network = model.state.format, model.engine.network
    files = find_classes(given.test, form.kind, "test").files.values()
    frames = list(map(form.prepare, spread([path for each in files for path in each], given.most)))
    result = {
        "settings": {
            "classes": len(model.classes),
            "learned_classes": len(model.state.taught),
            "layers": len(network.layers),
            "steps": network.steps,
            "burst": max(layer.burst for layer in network.layers),
        },
        **circumstances(),
    }
    result["libraries"] |= {name: version(name) for name in ("nir", "nirtorch", "onnx")}
    runs = [("onnx", in_onnx_runtime, frames), ("nir", in_snntorch, spread(frames, given.nir))]
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        for suffix, run, samples in runs:
            try:
                export(model, path := Path(folder, f"model.{suffix}"))
            except ModelError as error:
                result[suffix] = {"refused": str(error)}
                continue
            size = {"samples": len(samples), "bytes": path.stat().st_size}
            result[suffix] = size | run(model, samples, path)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{given.name}.json").write_text(json.dumps(result, indent=1) + "\n")
    print({key: result[key] for key in ("settings", "onnx", "nir")})


if __name__ == "__main__":
    main()
