"""Models from a handful of photos, by converting a network that was trained on ImageNet."""

from everspike.pretrained.conversion import convert, untaught
from everspike.pretrained.settings import Settings

__all__ = ["Settings", "convert", "untaught"]
