"""Front ends: pixels, sound and events to a network's input."""

from everspike.inputs.encoders import Encoder
from everspike.inputs.events import EventFormat
from everspike.inputs.front_end import FrontEnd, Sample
from everspike.inputs.images import ImageFormat
from everspike.inputs.sound import SoundFormat

Format = ImageFormat | SoundFormat | EventFormat
"""How one kind of sample becomes uint8 frames of a fixed shape."""

FORMATS: dict[str, type[Format]] = {
    form.kind: form for form in (ImageFormat, SoundFormat, EventFormat)
}

__all__ = [
    "FORMATS",
    "Encoder",
    "EventFormat",
    "Format",
    "FrontEnd",
    "ImageFormat",
    "Sample",
    "SoundFormat",
]
