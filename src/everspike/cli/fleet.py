"""The commands that move classes between files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everspike import fleet
from everspike.cli.options import Force, ModelPath, NewModel
from everspike.cli.output import say, say_written


def merge(
    models: Annotated[
        list[Path], Argument(metavar="MODEL...", help="Models of one network.", readable=False)
    ],
    output: NewModel,
    force: Force = False,
) -> None:
    """Combine what several devices were taught and told."""
    say_written(output, len(fleet.merge(models, output, force=force, report=say).classes))


def rebase(
    model: ModelPath,
    onto: Annotated[Path, Option(metavar="NEW_BASE", help="A model with the new network.")],
    output: NewModel,
    old: Annotated[
        Path | None, Option(metavar="DATA", help="Samples of the classes, in a subfolder each.")
    ] = None,
    drop: Annotated[
        bool, Option("--drop", help="Leave behind the classes that cannot be carried.")
    ] = False,
    force: Force = False,
) -> None:
    """Move a model's classes onto another network."""
    moved = fleet.rebase(model, onto, output, old=old, drop=drop, force=force, report=say)
    say_written(output, len(moved.classes))
