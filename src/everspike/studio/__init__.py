"""A local page that teaches a model from the camera, the microphone, a drawing pad or files."""

from os import PathLike
from pathlib import Path

from everspike.errors import require


def studio(
    model: str | PathLike[str], port: int | None = None, *, browser: bool = True, threads: int = 1
) -> None:
    """Serve the page for a model file until Ctrl-C, and print its address.

    Without a `port` it takes 8765, or any other if that is in use. `browser` opens the page.
    """
    require("flask", "studio")
    from everspike.studio.serving import serve

    serve(Path(model), port, browser, threads)
