"""Measure converted networks on five photos a class, and rewrite a file in results/pretrained/.

Usage: python scripts/pretrained.py accuracy|speed GROCERY
GROCERY holds train/ and test/, each with a folder for each product. Everything uses one thread.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch

from everspike import load, pretrained
from everspike.bench.report import circumstances
from everspike.decoders.folders import find_classes
from everspike.fewshot.prototypes import normalise
from everspike.inputs import ImageFormat
from everspike.network import cost
from everspike.pretrained import Settings, head, source

SHOTS, SEED, ROUNDS = 5, 0, 100
FORMAT = ImageFormat(Settings.size, Settings.size)
RESNET_18 = "timm/resnet18.a1_in1k"
PLAN = [
    (RESNET_18, 81, [{}, {"spikes": 2}, {"spikes": 1}, {"spikes": 1, "epochs": 3}]),
    ("timm/resnet50.a1_in1k", 16, [{}]),
    ("microsoft/resnet-50", 16, [{}]),
]


def shots(data: Path, classes: int) -> dict[str, list[Path]]:
    found, random = find_classes(data).files, np.random.default_rng(SEED)
    drawn = {
        name: [files[n] for n in random.permutation(len(files))[:SHOTS]]
        for name, files in found.items()
    }
    return {
        name: drawn[name] for name in sorted(random.permutation(list(drawn))[:classes].tolist())
    }


def prepared(classes: dict[str, list[Path]]) -> tuple[np.ndarray, np.ndarray]:
    frames = np.stack([FORMAT.prepare(file) for files in classes.values() for file in files])
    return frames, np.repeat(range(len(classes)), [*map(len, classes.values())])


def compare(data: Path, work: Path, name: str, classes: int, variants: list[dict]) -> dict:
    taught, tests = shots(data, classes), find_classes(data, split="test").files
    frames, labels = prepared(taught)
    queries, truths = prepared({each: tests[each] for each in taught})
    original, origin = source.load(name)
    features, asked = original.features(frames), original.features(queries)
    means, fitted = head.class_means(features, labels), head.fit(features, labels)

    def accuracy(through) -> float:
        found = (through(asked) @ normalise(through(means)).T).argmax(1)
        return round(float(np.mean(found == truths)), 4)

    rows = []
    for variant in variants:
        settings = Settings(**variant, seed=SEED)
        model = pretrained.convert(taught, work / "model.espk", name, settings, force=True)
        answers, spent = model.classify(queries), cost.total(model.state.base_costs)
        right = np.array([each.label for each in answers]) == np.array(list(taught))[truths]
        rows.append(
            {
                "spikes": settings.spikes,
                "epochs": model.state.training["epochs"],
                "accuracy": round(float(right.mean()), 4),
                "known": round(float(np.mean([each.known for each in answers])), 4),
                "likeness": round(model.state.training["likeness"], 4),
                "spikes_a_photo": round(spent.spikes),
                "millijoules": round(1e3 * spent.joules, 3),
                "megabytes": round((work / "model.espk").stat().st_size / 1e6, 1),
            }
        )
        print(name, rows[-1], file=sys.stderr)
    return {
        **origin._asdict(),
        "classes": classes,
        "test_photos": len(truths),
        "original": {
            "accuracy": accuracy(fitted),
            "accuracy_of_plain_means": accuracy(lambda values: values),
            "millijoules": round(1e3 * spent.dense_joules, 3),
        },
        "converted": rows,
    }


def accuracy(data: Path, work: Path) -> dict:
    return {"networks": [compare(data, work, *entry) for entry in PLAN]}


def onnx_sessions(frames: np.ndarray, work: Path) -> dict:
    """The original network in float32, and quantised to int8 by ONNX Runtime's own tool."""
    import onnxruntime
    from onnxruntime import quantization

    module, pictures = torch.nn.Module(), frames.astype(np.float32)[:, None]
    original = source.load(RESNET_18)[0]
    module.forward = lambda pictures: original(pictures)
    paths = {"float32": work / "float32.onnx", "int8": work / "int8.onnx"}
    example = (torch.from_numpy(pictures[0]),)
    torch.onnx.export(module, example, work / "traced.onnx", input_names=["x"], dynamo=False)
    # Tracing leaves the weights as constants, which would stay in float32 without this.
    basic = onnxruntime.SessionOptions()
    basic.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    basic.optimized_model_filepath = str(paths["float32"])
    onnxruntime.InferenceSession(work / "traced.onnx", basic)

    class Reader(quantization.CalibrationDataReader):
        feeds = ({"x": picture} for picture in pictures[:16])

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(
        *paths.values(), Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = {kind: onnxruntime.InferenceSession(path, options) for kind, path in paths.items()}
    return {
        f"ONNX Runtime, {kind}": lambda n, session=session: session.run(None, {"x": pictures[n]})
        for kind, session in sessions.items()
    }


def speed(data: Path, work: Path) -> dict:
    """Processor time, which on one thread is the wall-clock time of an idle machine."""
    taught = shots(data, 81)
    for name, files in taught.items():
        (work / "photos" / name).mkdir(parents=True)
        for file in files:
            shutil.copy(file, work / "photos" / name)
    command = ["train", work / "photos", "-o", work / "model.espk", "--from", RESNET_18]
    single = {**os.environ, "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-m", "everspike", *command], check=True, env=single)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)

    frames, engine = prepared(taught)[0][::4], load(work / "model.espk").engine
    contenders = {"Everspike": lambda n: engine.run(frames[n : n + 1])}
    contenders |= onnx_sessions(frames, work)
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for first in range(0, ROUNDS, 10):
        for name, call in contenders.items():
            call(first)  # brings its weights back into the cache
            for n in range(first, first + 10):
                start = time.thread_time()
                call(n)
                seconds[name].append(time.thread_time() - start)
    return {
        "ready_seconds": round(used.ru_utime + used.ru_stime, 1),
        "peak_megabytes": round(used.ru_maxrss * 1024 / 1e6),
        "milliseconds": {name: round(1e3 * median(each), 2) for name, each in seconds.items()},
    }


def main() -> None:
    part, data = sys.argv[1:]
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as work:
        figures = {"accuracy": accuracy, "speed": speed}[part](Path(data), Path(work))
    settings = {"data": "grocery", "shots": SHOTS, "size": Settings.size, "seed": SEED}
    path = Path(__file__).parents[1] / "results" / "pretrained" / f"{part}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps({**circumstances(), "settings": settings, **figures}, indent=1) + "\n"
    )


if __name__ == "__main__":
    main()
