"""The sound front end: recordings and live sound to log-mel pictures, and streams to words."""

from everspike.inputs.sound.format import SoundFormat

__all__ = ["SoundFormat"]
