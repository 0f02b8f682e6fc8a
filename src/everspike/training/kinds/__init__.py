"""What training knows about each kind of input: a file each, and nothing elsewhere."""

from everspike.errors import InputError
from everspike.training.kinds.events import Events
from everspike.training.kinds.images import Images
from everspike.training.kinds.kind import Kind, Wishes
from everspike.training.kinds.sound import Sound

KINDS: dict[str, Kind] = {"image": Images(), "sound": Sound(), "events": Events()}

__all__ = ["KINDS", "Kind", "Wishes", "find"]


def find(name: str) -> Kind:
    if name not in KINDS:
        raise InputError(f"unknown kind '{name}': choose from {', '.join(KINDS)}")
    return KINDS[name]
