"""Classes that travel: from many devices into one file, and from one network onto another."""

from everspike.fleet.merging import merge
from everspike.fleet.rebasing import rebase

__all__ = ["merge", "rebase"]
