"""The studio command."""

from typing import Annotated

from typer import Option

from everspike.cli.options import ModelPath, Threads
from everspike.studio import studio as serve


def studio(
    model: ModelPath,
    port: Annotated[
        int | None,
        Option(metavar="N", help="On 127.0.0.1.  [default: 8765, or another if that is in use]"),
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in the usual browser.")] = True,
    threads: Threads = 1,
) -> None:
    """Teach a model on a local page, from the camera, the microphone, a drawing pad or files."""
    serve(model, port, browser=browser, threads=threads)
