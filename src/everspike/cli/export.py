"""The export command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from everspike.cli.options import Force, ModelPath
from everspike.cli.output import say_written
from everspike.model import load


def export(
    model: ModelPath,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.onnx | FILE.nir", help="Write here.")
    ],
    force: Force = False,
) -> None:
    """Write a model, learned classes included, as ONNX or NIR."""
    from everspike.export import export

    exported = load(model)
    export(exported, output, force)
    say_written(output, len(exported.classes))
