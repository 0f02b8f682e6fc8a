"""Teach exported firmware under QEMU: its answers beside Python's, its memory and instructions.

Give --model, a starter's name or a file, and --data in pairs. Each model is taught ten classes that
it lacks, or as many as DATA has, from five samples of train/. It needs Debian's Arm and RISC-V
compilers and emulators.
"""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from everspike import Model, load, new, starters
from everspike.bench import talk as scenes
from everspike.bench.experiments._boards import Firmware, Reply, sizes
from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.decoders.folders import find_classes
from everspike.errors import EverspikeError
from everspike.export import export
from everspike.export.firmware.commands import command, teaching, values
from everspike.graph import cost
from everspike.inputs import SoundFormat

SELECTORS = "model", "data"
CLASSES, SHOTS, SECONDS = 10, 5, 60
ASKED = {"sound": 200, "events": 100, "image": 100}
BOARDS = {"m4": "Cortex-M4", "rv32": "RV32"}
CMSIS_NN = 1.69
"""Its instructions for each multiply-add of a dense int8 3x3 layer, counted in the same way."""


def _mean(replies: Iterable[Reply]) -> float:
    return float(np.mean([reply.instructions for reply in replies]))


def _trial(
    firmware: Firmware, start: Model, shots: dict[str, list[Path]], asked: list[Path]
) -> Result:
    form, model = start.state.format, Model(start.state)
    lessons = [each for name, files in shots.items() for each in teaching(form, name, files)]
    # The same values that it learns from, so that the two costs can be compared.
    recalls = [
        b"predict %s\n%s" % (line.split()[1], rest)
        for line, rest in (each.split(b"\n", 1) for each in lessons if each != b"save\n")
    ]
    queries = [each for p in asked for each in (command("predict", values(form, p)), b"classes\n")]
    session = firmware.run([*lessons, *queries])
    if errors := {reply.error for reply in session.replies if reply.error}:
        raise EverspikeError(f"the firmware said: {errors.pop()}")
    said, listed = session.replies[len(lessons) :: 2], session.replies[len(lessons) + 1 :: 2]
    recalled = firmware.run([lessons[0], *recalls]).replies[1:]
    model.learn_classes(shots)
    labels = [reply.lines[0].split(" ", 2)[2] for reply in said]
    scores = [[found[name][1] for name in model.classes] for found in map(Reply.classes, listed)]
    learning = sum(reply.instructions for reply in session.replies[: len(lessons)])
    return {
        "same_label": np.mean(np.equal(labels, [each.label for each in model.predict(asked)])),
        "score_difference": np.abs(model.scores(asked) - scores).max(),
        "network": session.network_instructions,
        "predict": _mean(said),
        "learn_to_predict": learning / (len(recalled) * _mean(recalled)),
        "stack": session.stack_bytes,
    }


def _listening(
    firmware: Firmware, form: SoundFormat, shots: dict[str, list[Path]], talk: list[Path]
) -> Result:
    """Instructions for each second: of talk without a lull, and of hiss at -60 dBFS."""
    lessons = [each for name, files in shots.items() for each in teaching(form, name, files)]
    size = SECONDS * form.rate
    spoken = np.resize(scenes.unbroken([*islice(scenes.recordings(talk), 40)]), size)
    sounds = {
        "talk": spoken * (30_000 / np.abs(spoken).max()),
        "quiet": np.random.default_rng(0).normal(0, 30, size),
    }
    streams = [command("listen", each.astype("<i2")) for each in sounds.values()]
    replies = firmware.run([*lessons, *streams]).replies[len(lessons) :]
    return {name: r.instructions / SECONDS for name, r in zip(sounds, replies, strict=True)}


def _measured(store: Store, talk: list[Path], name: str, model: Path, data: Path) -> Result:
    start = load(model)
    form, folder = start.state.format, store.folder("export", model=model) / "c"
    pool, test = (find_classes(data, form.kind, part).files for part in ("train", "test"))
    names = sorted(pool.keys() - set(start.classes))[:CLASSES]
    shots = {each: pool[each][:: len(pool[each]) // SHOTS][:SHOTS] for each in names}
    files = [path for each in sorted({*names, *start.classes} & test.keys()) for path in test[each]]
    count = min(ASKED[form.kind], len(files))
    asked = [files[number * len(files) // count] for number in range(count)]
    export(start, folder, force=True, target="c")
    found: Result = {
        "name": name,
        "neurons": neurons(start.state.network),
        "samples": count,
        "dense": cost.total(start.state.base_costs).dense_multiply_accumulates,
        **sizes(folder),
    }
    for board in BOARDS:
        firmware = Firmware(folder, board)
        found[board] = _trial(firmware, start, shots, asked)
        if talk and isinstance(form, SoundFormat):
            found[board] |= _listening(firmware, form, shots, talk)
    return found


def measure(
    store: Store,
    model: list[str],
    data: list[Path],
    talk: Annotated[list[Path] | None, Option(help="A folder of talk to listen to.")] = None,
) -> Result:
    if len(model) != len(data):
        raise EverspikeError("give one --data for each --model")
    run, runs = partial(_measured, store, talk or []), []
    for name, folder in zip(model, data, strict=True):
        path = Path(name)
        if name in starters.NAMES:
            path = store.file(f"{name}.espk", new(name).save)
        runs.append(store.once("model", run, name=path.stem, model=path, data=folder))
    return {"settings": {"model": [run["name"] for run in runs]}, "runs": runs}


def tables(result: Result) -> dict[str, Table]:
    runs = result["runs"]
    memory = [["Model", "Network", "Flash kB", "RAM kB", "Dense multiply-adds, millions"]]
    work = [["Model", "Processor", "Predict, millions", "Network", "For each multiply-add"]]
    work[0] += ["Learn ÷ predict", "Samples", "Same label", "Largest score difference"]
    listening = [["Model", "Processor", "Talk", "A quiet room"]]
    for run in runs:
        kilobytes = (f"{run[key] / 1000:.0f}" for key in ("flash", "ram"))
        name = f"`{run['name']}`"
        memory.append([name, run["neurons"], *kilobytes, f"{run['dense'] / 1e6:.1f}"])
        for board, title in BOARDS.items():
            own = run[board]
            millions = (f"{own[key] / 1e6:.2f}" for key in ("predict", "network"))
            ratios = f"{own['network'] / run['dense']:.2f}", f"{own['learn_to_predict']:.2f}"
            same = f"{own['same_label']:.0%}", f"{own['score_difference']:.0e}"
            work.append([name, title, *millions, *ratios, str(run["samples"]), *same])
            if "talk" in own:
                listening.append([name, title, *(f"{own[k] / 1e6:.1f}" for k in ("talk", "quiet"))])
    counted = "Instructions under QEMU, and not time."
    return {
        "memory": Table("The example firmware on a Cortex-M4", memory, "RAM includes the stack."),
        "": Table("Learning and predicting", work, f"{counted} CMSIS-NN takes {CMSIS_NN}."),
        "listening": Table("Millions for each second of listening", listening, counted),
    }
