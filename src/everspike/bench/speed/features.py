"""Every device feature, through Python and the command line, on small and large inputs."""

import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.speed import sides, workloads
from everspike.bench.speed.sides import Side
from everspike.bench.speed.subject import Subject, Terms
from everspike.bench.store import Store
from everspike.errors import InputError
from everspike.progress import track


class Case(NamedTuple):
    title: str
    """It may name the `{few}`, `{many}`, `{untaught}` and `{large}` of `workloads`."""
    statement: str
    """Its names are those of `prelude`."""
    command: str
    """The model, m.espk, follows its first word."""
    kinds: tuple[str, ...] = ("image", "sound", "events")


READING = [
    Case("load", "everspike.load('m.espk')", "info"),
    Case("predict 1", "model.predict([next(files)])", "predict {one}"),
    Case("predict {many}", "model.predict(many)", "predict in/many"),
    Case("predict 1 CSV", "model.predict([next(tables)])", "predict in/drifted/0.csv", ("events",)),
    Case("predict {large}", "model.predict([large])", "predict {path}", ("image", "events")),
    Case("stream 3 seconds", "list(model.stream(first_chunks))", "", ("sound",)),
    Case("stream {large}", "list(model.stream(chunks))", "predict {path}", ("sound",)),
    Case("stream 9,000 events", "list(model.stream(first_chunks))", "", ("events",)),
    Case("stream a million events", "list(model.stream(chunks))", "", ("events",)),
    Case("evaluate {few}", "model.evaluate('in/few')", "evaluate in/few --threads 1"),
    Case("evaluate {many}", "model.evaluate('in/many')", "evaluate in/many --threads 1"),
]
WRITING = [
    Case("learn {few}", "model.learn('new', few)", "learn --name new in/few"),
    Case("learn {many}", "model.learn_classes(classes)", "learn in/many"),
    Case("forget a class", "model.forget('t1')", "forget t1"),
    Case(
        "feedback on {few}",
        "model.feedback(few, 't0', right=True)",
        "feedback in/few --label t0 --right",
    ),
    Case(
        "feedback on {many}",
        "model.feedback(many, 't0', right=False)",
        "feedback in/many --label t0 --wrong",
    ),
    Case("adapt to {many}", "model.adapt(drifted)", "adapt in/drifted"),
    Case(
        "calibrate on {untaught}",
        "model.calibrate(untaught, false_accepts=0.1)",
        "calibrate --negatives in/untaught --false-accepts 0.1",
    ),
    Case(
        "merge 2 models",
        "everspike.merge(['m.espk', 'more.espk'], 'out.espk')",
        "merge more.espk -o out.espk",
    ),
    Case("export to ONNX", "export(model, 'out.onnx')", "export -o out.onnx"),
]
"""Each turn of these starts from the model as it was saved."""
LARGE = {"image": "a 12-megapixel JPEG", "sound": "5 minutes", "events": "a million CSV events"}

PRELUDE = f"import runpy; prelude = runpy.run_path({str(Path(__file__).with_name('prelude.py'))!r})"
RELOAD = "model = everspike.load('m.espk'); model.predict(few[:1])"


def _reset(side: Side) -> None:
    shutil.copyfile(side.folder / "taught.espk", side.folder / "m.espk")
    for path in side.folder.glob("out.*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _turn(case: Case, interface: str, words: list[str], side: Side) -> Result:
    _reset(side)
    if interface == "python":
        answer = side.ask(setup=RELOAD * (case in WRITING), timed=case.statement)
    else:
        answer = side.ask(words=words)
    # Finding that there is no drift to repair is work too.
    if declined := "not adapted" in answer.get("error", ""):
        del answer["error"]
    return {**answer, "declined": declined}


def time_cases(subject: Subject, inputs: Path, interface: str, terms: Terms) -> list[Result]:
    kind, rows = subject.model.state.format.kind, []
    counts = {part: len([*inputs.glob(f"{part}/**/*.*")]) for part in ("few", "many", "untaught")}
    one, large = (
        f"in/{next(inputs.glob(p)).relative_to(inputs)}" for p in ("few/t0/0.*", "large.*")
    )
    cases = [
        case
        for case in READING + WRITING
        if kind in case.kinds and (case.statement if interface == "python" else case.command)
    ]
    with TemporaryDirectory() as scratch:
        with sides.opened(terms.against, Path(scratch), terms.bytecode) as both:
            for name, side in both.items():
                (side.folder / "in").symlink_to(inputs.resolve())
                shutil.copyfile(subject.path, side.folder / "given.espk")
                if error := side.ask(setup=PRELUDE, timed="prelude['teach']()").get("error"):
                    raise InputError(f"{subject.path}: the {name} checkout cannot use it: {error}")
        # Commands start from new processes, which have not grown.
        with sides.opened(terms.against, Path(scratch), terms.bytecode) as both:
            for side in both.values():
                _reset(side)
                if interface == "python":
                    side.ask(setup=f"{PRELUDE}; globals().update(prelude['names']())", timed=RELOAD)
                else:
                    side.command("predict", "m.espk", one)
            for case in track(cases, f"Timing {subject.name}", len(cases)):
                words = case.command.format(one=one, path=large).split()
                words.insert(1, "m.espk")
                found = sides.take_turns(both, partial(_turn, case, interface, words), terms.rounds)
                rows.append({"case": case.title.format(**counts, large=LARGE[kind]), **found})
    return rows


def measure(store: Store, subjects: list[Subject], terms: Terms) -> Result:
    def run(model: Path, data: Path, interface: str) -> list[Result]:
        inputs = store.file("inputs", workloads.lay_out, model=model, data=data)
        return time_cases(Subject(model, data), inputs, interface, terms)

    for subject in subjects:
        store.file("inputs", workloads.lay_out, model=subject.path, data=subject.data)
    found = {}
    for subject in subjects:
        found[subject.name] = {"neurons": neurons(subject.network)} | {
            interface: store.once(
                "features", run, model=subject.path, data=subject.data, interface=interface
            )
            for interface in ("python", "command")
        }
    return {"against": terms.against and sides.describe(terms.against), "models": found}


def _milliseconds(figures: Result | None) -> str:
    if not figures:
        return "-"
    value = 1000 * figures["seconds"]
    return f"{value:,.{2 if value < 10 else 0}f}" + " (declined)" * bool(figures["declined"])


def _cells(row: Result, other: bool) -> list[str]:
    ours, theirs = row.get("this"), row.get("other")
    ratio = f"{theirs['seconds'] / ours['seconds']:.1f}" if ours and theirs else "-"
    return [_milliseconds(ours), *[ratio] * other]


def tables(part: Result) -> dict[str, Table]:
    found, other = {}, part["against"]
    ratio = [f"Times as fast as {other['version']}"] if other else []
    note = (
        "Medians on one thread. A Python call is on a loaded model. A command is a whole process, "
        "which also starts Python, loads the model and saves it."
    )
    for name, model in part["models"].items():
        python, command = (
            {row["case"]: row for row in model[key]} for key in ("python", "command")
        )
        rows = [["Feature", "Python ms", *ratio, "Command ms", *ratio, "Command peak MB"]]
        for case in python | command:
            called, typed = python.get(case, {}), command.get(case, {})
            peak = f"{typed['this']['megabytes']:.0f}" if typed.get("this") else "-"
            rows.append([case, *_cells(called, bool(other)), *_cells(typed, bool(other)), peak])
        found[f"features/{name}"] = Table(f"{name} ({model['neurons']})", rows, note)
    return found
