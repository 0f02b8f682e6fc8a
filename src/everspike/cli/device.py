"""The commands that run without PyTorch."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from everspike.cli.output import complain, counted, percent, say, say_energy, say_json
from everspike.decoders.folders import find_classes, find_files
from everspike.errors import InputError, ModelError
from everspike.inputs import ImageFormat
from everspike.model import Detection, Model, Prediction, editing, load, reports, starters
from everspike.storage import locked

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.", readable=False)]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write here, and leave MODEL as it is.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Threads = Annotated[int, typer.Option(min=1, max=256, help="Threads for the engine.")]

CORES = min(os.cpu_count() or 1, 8)


def all_files(paths: list[Path], kind: str) -> list[Path]:
    """The samples among and below `paths`, or an error if any path is bad."""
    files = []
    for found in find_files(paths, kind):
        if isinstance(found, InputError):
            raise found
        files.append(found)
    return files


def _lessons(paths: list[Path], name: str | None, kind: str) -> dict[str, list[Path]]:
    if name is not None:
        return {name: all_files(paths, kind)}
    if len(paths) > 1 or paths[0].is_file():
        raise InputError(f"{paths[0]}: give one folder of class folders, or files and --name NAME")
    return find_classes(paths[0], kind).files


def learn(
    model: ModelPath,
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA | FILE...",
            help="A folder with a subfolder for each class or, with --name, one class's examples.",
            readable=False,
        ),
    ],
    name: Annotated[str | None, typer.Option(help="The class of the files given.")] = None,
    output: Output = None,
    threads: Threads = 1,
) -> None:
    """Teach new classes, or give existing ones more examples."""
    with editing(model, output, threads) as learner:
        lessons = _lessons(paths, name, learner.state.format.kind)
        added = learner.learn_classes(lessons)
    examples, classes = sum(added.values()), sum(count > 0 for count in added.values())
    repeats = sum(map(len, lessons.values())) - examples
    say(
        f"Learned {counted(examples, 'example')} of {counted(classes, 'class')}"
        + f" and skipped {counted(repeats, 'repeat')}" * (repeats > 0)
        + f". The model has {counted(len(learner.classes), 'class')}."
    )


def _say_prediction(path: Path, prediction: Prediction, as_json: bool) -> None:
    if as_json:
        say_json({"path": str(path), **asdict(prediction)})
        return
    cells = [str(path), prediction.label, f"{prediction.score:.3f}"]
    if isinstance(prediction, Detection):
        cells.insert(1, f"{prediction.start:.2f}-{prediction.end:.2f} s")
    say(*cells, *["(resembles no class)"] * (prediction.known is False))


def _predict_file(model: Model, path: Path, as_json: bool, early_exit: float | None) -> None:
    form = model.state.format
    if isinstance(form, ImageFormat) or not form.is_long(path):
        _say_prediction(path, model.predict([path], early_exit)[0], as_json)
        return
    quiet = True
    for detection in model.stream(form.chunks(path), early_exit):
        _say_prediction(path, detection, as_json)
        quiet = False
    if quiet:
        complain(f"{path}: nothing happens in this recording", "note: ")


def predict(
    model: ModelPath,
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files, or folders to search.")
    ],
    as_json: AsJson = False,
    early_exit: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="MARGIN", help="Stop at the step where one score leads by this."
        ),
    ] = None,
    threads: Threads = 1,
) -> None:
    """Label each file. A long recording gets a timed label for each thing in it."""
    predictor, failed = load(model, threads), False
    for found in find_files(paths, predictor.state.format.kind):
        try:
            if isinstance(found, InputError):
                raise found
            _predict_file(predictor, found, as_json, early_exit)
        except InputError as error:
            complain(str(error))
            failed = True
    if failed:
        raise typer.Exit(1)


def evaluate(
    model: ModelPath,
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A folder with a subfolder for each class.")
    ],
    as_json: AsJson = False,
    skip_unknown: Annotated[
        bool, typer.Option("--skip-unknown", help="Leave out classes that the model lacks.")
    ] = False,
    threads: Threads = CORES,
) -> None:
    """Measure accuracy on base and new classes, and estimate energy."""
    judged = load(model, threads)
    classes = find_classes(data, judged.state.format.kind, "test").files
    if skip_unknown:
        classes = {name: classes[name] for name in judged.classes if name in classes}
    result = reports.evaluate(judged, classes)
    if as_json:
        say_json(result)
        return
    for title, prefix in (("All classes", ""), ("Base classes", "base_"), ("New classes", "new_")):
        samples = counted(result[f"{prefix}samples"], "sample")
        say(f"{title:<14}{percent(result[f'{prefix}accuracy']):>7}  of {samples}")
    say(f"{'Harmonic mean':<14}{percent(result['harmonic_mean']):>7}")
    say()
    say_energy(result["energy"])


def forget(
    model: ModelPath,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME...", help="Classes to remove.")
    ] = None,
    base: Annotated[bool, typer.Option("--base", help="Allow removing base classes.")] = False,
    taught_only: Annotated[
        bool,
        typer.Option("--taught-only", help="Keep base classes, and drop what learn added to them."),
    ] = False,
    kept_only: Annotated[
        bool,
        typer.Option(
            "--kept-only", help="Keep the classes, and drop the samples kept of them, or of all."
        ),
    ] = False,
    output: Output = None,
) -> None:
    """Remove classes."""
    if kept_only and (base or taught_only):
        raise InputError("choose one of --base, --taught-only and --kept-only")
    if not (names or kept_only):
        raise InputError("name the classes to forget")
    with editing(model, output) as edited:
        if kept_only:
            message = f"Dropped {counted(edited.forget_kept(*names or ()), 'kept sample')}."
        else:
            edited.forget(*names or (), base=base, taught_only=taught_only)
            message = f"The model has {counted(len(edited.classes), 'class')}."
    say(message)


def new(
    starter: Annotated[
        str, typer.Argument(metavar="STARTER", help="symbols: for hand-drawn symbols.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to make.")
    ],
    force: Annotated[bool, typer.Option("--force", help="Replace MODEL if it exists.")] = False,
) -> None:
    """Start a model that is trained already and has no classes yet."""
    model = starters.new(starter)
    with locked(output):
        if output.exists() and not force:
            raise ModelError(f"{output}: already exists; use --force to replace it")
        model.save(output)
    say(f"Saved {output}, with no classes yet: teach it some with learn.")
