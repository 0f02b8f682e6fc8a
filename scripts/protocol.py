"""Run a few-shot protocol through the command line, and record the result.

    python scripts/protocol.py SET DATA WORK [--splits DIR] [--result FILE] [-- TRAIN OPTIONS]

DATA is the set in its published layout. WORK receives base/, increments/, test/ and the model.
Without --result it only lays those folders out. docs/accuracy.md describes the protocols.
"""

import argparse
import json
import pickle
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from everspike import load
from everspike.bench.report import circumstances
from everspike.inputs.folders import find_classes

SHOTS = 5
Files = dict[str, list[Path]]
Protocol = tuple[Files, list[Files], Files]
"""Base classes, increments, and the test set."""


def by_class(paths: list[Path], depth: int) -> Files:
    classes = defaultdict(list)
    for path in paths:
        classes["/".join(path.parts[-depth - 1 : -1])].append(path)
    return dict(classes)


def omniglot(data: Path, splits: Path) -> Protocol:
    drawings = {"/".join(path.parts[-3:]): path for path in sorted(data.glob("*/*/*/*.png"))}

    def listed(name: str) -> list[Path]:
        return [drawings[line.strip("'")] for line in (splits / name).read_text().split()]

    test = listed("query_batch_10.txt")
    others = by_class(sorted(set(drawings.values()) - set(test)), 2)
    base = {name: others[name] for name in by_class(listed("support_batch_1.txt"), 2)}
    increments = [by_class(listed(f"support_batch_{n}.txt"), 2) for n in range(2, 11)]
    return base, increments, by_class(test, 2)


def seeded(data: Path, base_count: int, ways: int, seed: int, by_speaker: bool) -> Protocol:
    train, random = find_classes(data).files, np.random.default_rng(seed)

    def shots(paths: list[Path]) -> list[Path]:
        groups = defaultdict(list)
        for path in paths:
            groups[path.name.split("_")[0] if by_speaker else path.name].append(path)
        return [random.choice(groups[key]) for key in random.choice([*groups], SHOTS, False)]

    names = sorted(train)
    increments = [
        {name: shots(train[name]) for name in names[start : start + ways]}
        for start in range(base_count, len(names), ways)
    ]
    base = {name: train[name] for name in names[:base_count]}
    return base, increments, find_classes(data, split="test").files


class ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        allowed = {"_reconstruct": np.empty(0).__reduce__()[0], "ndarray": np.ndarray}
        return {**allowed, "dtype": np.dtype}[name]


def cifar100(data: Path, splits: Path, work: Path) -> Protocol:
    def pictures(part: str) -> list[Path]:
        with (data / "cifar-100-python" / part).open("rb") as file:
            record = ArraysOnly(file, encoding="latin1").load()
        paths = []
        for number, (row, label) in enumerate(
            zip(record["data"], record["fine_labels"], strict=True)
        ):
            paths.append(work / "pictures" / part / f"{label:02}" / f"{number}.png")
            paths[-1].parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(row.reshape(3, 32, 32).transpose(1, 2, 0)).save(paths[-1])
        return paths

    train = pictures("train")
    lists = [(splits / f"session_{n}.txt").read_text().split() for n in range(2, 10)]
    increments = [by_class([train[int(index)] for index in listed], 1) for listed in lists]
    base = {name: paths for name, paths in by_class(train, 1).items() if int(name) < 60}
    return base, increments, by_class(pictures("test"), 1)


def lay_out(protocol: Protocol, work: Path) -> None:
    base, increments, test = protocol
    parts = {"base": base, **{f"increments/{n}": part for n, part in enumerate(increments, 1)}}
    taught = {path for part in parts.values() for paths in part.values() for path in paths}
    if any(path in taught for paths in test.values() for path in paths):
        sys.exit("the training and test samples overlap")
    for folder, part in {**parts, "test": test, "base-test": {n: test[n] for n in base}}.items():
        print(f"{folder}: {len(part)} classes, {sum(map(len, part.values()))} samples")
        shutil.rmtree(work / folder, ignore_errors=True)
        for name, paths in part.items():
            (work / folder / name).mkdir(parents=True)
            for path in paths:
                (work / folder / name / path.name).symlink_to(path.resolve())


def everspike(*arguments: object) -> str:
    command = [sys.executable, "-m", "everspike", *map(str, arguments)]
    return subprocess.check_output(command, text=True)


def run(work: Path, increments: int, options: list[str]) -> dict[str, object]:
    model, start = work / "model.espk", time.monotonic()
    print(everspike("train", work / "base", "-o", model, "--force", *options))
    minutes = (time.monotonic() - start) / 60
    shutil.copy(model, work / "base.espk")
    stages = [json.loads(everspike("evaluate", model, work / "base-test", "--json"))]
    for number in range(1, increments + 1):
        everspike("learn", model, work / "increments" / str(number))
    stages.append(json.loads(everspike("evaluate", model, work / "test", "--json")))
    return {
        "minutes": minutes,
        "training": load(model).state.training,
        "bytes": model.stat().st_size,
        "base": stages[0],
        "last": stages[1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=["omniglot", "keywords", "nmnist", "cifar100"])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("options", nargs="*", help="for everspike train, after --")
    parser.add_argument("--splits", type=Path, help="the lists for omniglot or cifar100")
    parser.add_argument("--seed", type=int, default=0, help="for drawing shots")
    parser.add_argument("--result", type=Path)
    given = parser.parse_intermixed_args()
    if given.set in ("omniglot", "cifar100") and given.splits is None:
        parser.error(f"{given.set} needs --splits")
    protocol = {
        "omniglot": lambda: omniglot(given.data, given.splits),
        "keywords": lambda: seeded(given.data, 20, 5, given.seed, by_speaker=True),
        "nmnist": lambda: seeded(given.data, 6, 1, given.seed, by_speaker=False),
        "cifar100": lambda: cifar100(given.data, given.splits, given.work),
    }[given.set]()
    lay_out(protocol, given.work)
    if given.result:
        settings = {"set": given.set, "seed": given.seed, "options": given.options}
        result = run(given.work, len(protocol[1]), given.options)
        record = {"settings": settings, **circumstances(), **result}
        given.result.write_text(json.dumps(record, indent=1) + "\n")
        print({key: value for key, value in record["last"].items() if key != "energy"})


if __name__ == "__main__":
    main()
