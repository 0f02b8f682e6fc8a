"""Files and folders to arrays."""

from typing import Any

from everspike.inputs.encoders import Encoder
from everspike.inputs.events import EventFormat
from everspike.inputs.images import ImageFormat
from everspike.inputs.sound import SoundFormat

Format = ImageFormat | SoundFormat | EventFormat
"""How one kind of sample becomes uint8 frames of a fixed shape."""

FORMATS: dict[str, type[Format]] = {
    form.kind: form for form in (ImageFormat, SoundFormat, EventFormat)
}

Sample = Any
"""A path, a uint8 or Pillow image, a `(samples, rate)` pair, or events with x, y, t, p fields."""

__all__ = ["FORMATS", "Encoder", "EventFormat", "Format", "ImageFormat", "Sample", "SoundFormat"]
