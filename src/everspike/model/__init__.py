"""A trained network with the classes that it knows."""

from everspike.model.model import Model, editing, load

__all__ = ["Model", "editing", "load"]
