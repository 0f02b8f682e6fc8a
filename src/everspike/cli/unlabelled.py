"""The commands that tune a deployed model without labelled examples."""

from pathlib import Path
from typing import Annotated

import typer

from everspike.cli.options import Force, ModelPath, Output, Threads
from everspike.cli.output import say
from everspike.errors import InputError
from everspike.model import editing
from everspike.model.sources import all_files
from everspike.phrases import counted


def adapt(
    model: ModelPath,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH...",
            help="About 200 unlabelled samples of a mix of the classes: files, or folders.",
            readable=False,
        ),
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Undo adaptation exactly.")] = False,
    output: Output = None,
    force: Force = False,
    threads: Threads = 1,
) -> None:
    """Repair the accuracy that a drifted sensor has lost."""
    if bool(paths) == reset:
        raise InputError("give either samples to adapt to, or --reset")
    with editing(model, output, threads, force=force) as edited:
        if paths:
            used = edited.adapt(all_files(paths, edited.state.format.kind))
            passed = "The drift has passed, so the adaptation is undone."
            message = f"Adapted to {counted(used, 'sample')}." if used else passed
        else:
            adapted = edited.state.adaptation is not None
            message = "The adaptation is undone." if adapted else "The model was not adapted."
            edited.reset_adaptation()
    say(message)


def feedback(
    model: ModelPath,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="Samples that got this label.", readable=False),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The label that the model showed.")
    ] = None,
    right: Annotated[bool, typer.Option("--right", help="The label was right.")] = False,
    wrong: Annotated[bool, typer.Option("--wrong", help="The label was wrong.")] = False,
    reset: Annotated[
        bool, typer.Option("--reset", help="Undo all feedback, or that on --label, exactly.")
    ] = False,
    output: Output = None,
    force: Force = False,
    threads: Threads = 1,
) -> None:
    """Improve a class from verdicts on the labels that the model showed."""
    if right + wrong + reset != 1:
        raise InputError("choose one of --right, --wrong and --reset")
    if reset and paths:
        raise InputError("--reset takes no files")
    if not reset and (not paths or label is None):
        raise InputError("give the files, and with --label NAME the label that the model showed")
    with editing(model, output, threads, force=force) as edited:
        if paths and label is not None:
            count = edited.feedback(all_files(paths, edited.state.format.kind), label, right=right)
            message = f"Learned from {counted(count, 'new verdict')} on '{label}'."
        else:
            count = edited.reset_feedback(*[] if label is None else [label])
            message = f"Undid {counted(count, 'verdict')}."
    say(message)
