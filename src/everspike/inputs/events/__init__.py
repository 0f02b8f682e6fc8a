"""Event-camera recordings: reading them, and binning them into frames."""

from everspike.decoders.events.reading import read_events
from everspike.decoders.events.recording import EVENT, Recording
from everspike.inputs.events.format import EventFormat

__all__ = ["EVENT", "EventFormat", "Recording", "read_events"]
