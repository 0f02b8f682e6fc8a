"""A model as a C library for microcontrollers, with an example firmware.

library/ holds the C behind everspike.h, and example/ the firmware. The engine, the bank and the
front ends are copied from the C that Python calls.
"""

from os import PathLike
from pathlib import Path

from everspike.errors import ModelError
from everspike.export.firmware import folder, sources
from everspike.export.firmware.device import CLASSES, Device, Needs
from everspike.model import Model


def to_c(
    model: Model, path: str | PathLike[str], force: bool = False, classes: int = CLASSES
) -> Needs:
    """Write the folder, with room to teach that many classes. Returns the memory that it needs."""
    if type(classes) is not int or not 1 <= classes <= 4096:
        raise ModelError(f"the room for classes must be from 1 to 4,096, not {classes!r:.40}")
    device = Device(model.state, classes)
    private = folder.is_private(model.sources)
    folder.write(Path(path), sources.files(device, private), force, model.sources)
    return device.needs


__all__ = ["CLASSES", "Needs", "to_c"]
