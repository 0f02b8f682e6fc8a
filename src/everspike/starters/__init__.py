"""Networks that are trained already, and have no classes yet."""

from pathlib import Path

from everspike.errors import ModelError
from everspike.model import Model
from everspike.modelfile import files

PACKAGED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.espk"))}
NAMES = [*PACKAGED]


def new(starter: str, threads: int = 1) -> Model:
    """A model that is ready for `learn`."""
    if starter not in PACKAGED:
        raise ModelError(f"there is no starter '{starter}': choose from {', '.join(NAMES)}")
    return Model(files.read(PACKAGED[starter]).state, threads)
