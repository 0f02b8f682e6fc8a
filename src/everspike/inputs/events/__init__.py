"""Event-camera recordings: reading them, and binning them into frames."""

from everspike.inputs.events.format import EventFormat
from everspike.inputs.events.reading import read_events
from everspike.inputs.events.recording import EVENT, Recording

__all__ = ["EVENT", "EventFormat", "Recording", "read_events"]
