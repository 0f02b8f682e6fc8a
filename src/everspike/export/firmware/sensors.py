"""Each front end as a device has it: its C, its settings and its memory."""

from dataclasses import dataclass
from functools import singledispatch
from math import prod

import numpy as np
from PIL import ImageColor

from everspike.errors import ModelError
from everspike.export.firmware.constants import Constants
from everspike.inputs import EventFormat, ImageFormat, SoundFormat

SMALL_EVENTS = 32_767
"""The most that event_frames.h takes with its narrow types."""


@dataclass(frozen=True)
class Sensor:
    sources: tuple[str, ...]
    """Under the package."""
    code_bytes: int
    type: str
    fields: dict[str, object]
    """The C type and the fields of `es_input`."""
    settings: dict[str, int]
    """For everspike.h."""
    kept_bytes: int = 0
    working_bytes: int = 0
    """What it borrows while the network is not running."""
    defines: tuple[str, ...] = ()


@singledispatch
def sensor_of(form: object, constants: Constants) -> Sensor:
    raise ModelError("its front end has no C")


@sensor_of.register
def _(form: ImageFormat, constants: Constants) -> Sensor:
    if form.symbol:
        raise ModelError(
            "it finds and redraws each symbol, which needs Python: train on the pictures instead"
        )
    colour = ImageColor.getcolor(form.background, "L" if form.channels == 1 else "RGB")
    paper = f"{{{', '.join(map(str, np.ravel(colour)))}}}"
    settings = {"WIDTH": form.width, "HEIGHT": form.height, "CHANNELS": form.channels}
    return Sensor(
        ("export/firmware/library/image_input.c",),
        1_000,
        "es_image_format",
        {"invert": form.invert, "mirror": form.mirror, "paper": paper},
        {"IMAGE": 1, **settings, "VALUES": prod(form.shape)},
    )


@sensor_of.register
def _(form: SoundFormat, constants: Constants) -> Sensor:
    if form.continuous:
        raise ModelError("it hears continuous sounds, which only Python can cut into clips")
    if not form.hop:
        raise ModelError("its sound front end is from release 0.2.0 or earlier: train it again")
    tables = form.tables._asdict().items()
    fields = {k: constants.add(k, v) if isinstance(v, np.ndarray) else v for k, v in tables}
    # Python takes a recording up to this long as one example, wherever it pauses.
    samples = (3 * form.length - 1) // 2
    frames = max((samples + form.window) // form.hop, form.width + form.window // form.hop) + 1
    floats = 3 * form.window + 4 + frames * (form.bands + 2)
    parts = "spectrum", "hearing", "clip", "cleaning", "views", "peaks"
    core = (f"inputs/sound/c/{name}.c" for name in parts)
    return Sensor(
        ("export/firmware/library/sound_input.c", *core),
        8_000,
        "es_sound",
        fields,
        {"SOUND": 1, "RATE": form.rate, "VALUES": samples, "HEARING_FLOATS": floats},
        kept_bytes=4 * floats,
    )


@sensor_of.register
def _(form: EventFormat, constants: Constants) -> Sensor:
    events, cells = max(5 * form.typical_events // 2, 1024), form.width * form.height
    small = events <= SMALL_EVENTS and cells <= 1 << 17 and form.duration_us < 1 << 30
    event, pixel, cell = (9, 2, 4) if small else (13, 4, 8)
    sides = {"SENSOR_WIDTH": form.sensor_width, "SENSOR_HEIGHT": form.sensor_height}
    return Sensor(
        ("export/firmware/library/event_input.c", "inputs/events/c/event_frames.c"),
        9_000,
        "es_event_format",
        form.geometry._asdict(),
        {"EVENTS": 1, **sides, "VALUES": events, "SMALL_EVENTS": int(small)},
        kept_bytes=event * events,
        working_bytes=pixel * prod(form.sensor) + 8 + 2 * cell * cells,
        defines=("-DES_SMALL_EVENTS",) * small,
    )
