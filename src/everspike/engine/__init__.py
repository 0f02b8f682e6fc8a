"""Run a frozen network: a C core, and a NumPy reference that defines the right answer."""

from everspike.engine.meter import Meter
from everspike.engine.reference import Activity
from everspike.engine.runner import PATHS, Engine

__all__ = ["PATHS", "Activity", "Engine", "Meter"]
