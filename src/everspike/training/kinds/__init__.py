"""What training knows about each kind of input: a file each, and nothing elsewhere."""

from everspike.training.kinds.events import Events
from everspike.training.kinds.images import Images
from everspike.training.kinds.kind import Kind, Wishes
from everspike.training.kinds.sound import Sound

KINDS: dict[str, Kind] = {"image": Images(), "sound": Sound(), "events": Events()}

__all__ = ["KINDS", "Kind", "Wishes"]
