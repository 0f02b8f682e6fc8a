"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file.", readable=False)]
Output = Annotated[
    Path | None, Option("--output", "-o", help="Write here, and leave MODEL as it is.")
]
NewModel = Annotated[Path, Option("--output", "-o", metavar="OUT", help="The model file to write.")]
Force = Annotated[bool, Option("--force", help="Replace the output if it exists.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Threads = Annotated[int, Option(min=1, max=256, help="Threads for the engine.")]
Negatives = Annotated[
    list[Path] | None,
    Option(
        metavar="PATH",
        help="Samples of things that are not taught: a file or a folder. It may be repeated.",
        readable=False,
    ),
]
Top = Annotated[int, Option(min=1, metavar="K", help="Print the K nearest classes.")]
Threshold = Annotated[
    float | None,
    Option(metavar="X", help="The least score that is known, in place of the model's."),
]
