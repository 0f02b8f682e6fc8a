"""The export command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from everspike.cli.options import Force, ModelPath
from everspike.cli.output import say, say_written
from everspike.model import load
from everspike.phrases import counted


def export(
    model: ModelPath,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.onnx | FILE.nir | DIR", help="Write here.")
    ],
    target: Annotated[
        str | None, Option(metavar="c", help="Write a folder of C for a microcontroller.")
    ] = None,
    classes: Annotated[
        int | None, Option(help="Room for classes taught on the microcontroller: 32 by default.")
    ] = None,
    force: Force = False,
) -> None:
    """Write a model, learned classes included, as C, ONNX or NIR."""
    from everspike.export import export

    exported = load(model)
    needs = export(exported, output, force, target=target, classes=classes)
    if needs is None:
        say_written(output, len(exported.classes))
        return
    flash, ram, slot = (f"{-(-size // 1000):,} kB" for size in needs)
    say(f"Wrote {output}: {counted(len(exported.classes), 'class')}, and room to teach more.")
    say(f"On a Cortex-M4 it needs at most {flash} of flash and {ram} of RAM, stack included.")
    say(f"Saving classes takes two more slots of flash, of {slot} each.")
