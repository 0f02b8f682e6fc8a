"""Networks that are trained already, and have no classes yet."""

from pathlib import Path

from everspike.errors import ModelError
from everspike.model import Model
from everspike.modelfile import files

PACKAGED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.espk"))}
NAMES = ["photos", *PACKAGED]


def new(starter: str, threads: int = 1) -> Model:
    """A model that is ready for `learn`. "photos" comes from the Hugging Face hub, once."""
    if starter == "photos":
        from everspike import pretrained  # which no other starter needs

        return Model(pretrained.untaught().state, threads)
    if starter not in PACKAGED:
        raise ModelError(f"there is no starter '{starter}': choose from {', '.join(NAMES)}")
    return Model(files.read(PACKAGED[starter]).state, threads)
