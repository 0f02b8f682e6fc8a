"""The files of an export."""

import re
from pathlib import Path

from everspike.export.firmware import constants
from everspike.export.firmware.device import Device
from everspike.version import __version__

_HERE = Path(__file__).parent
_PACKAGE, _LIBRARY = _HERE.parents[1], _HERE / "library"
_CORE = "engine/c/run.c", "engine/c/scalar.c", "bank/c/bank.c"
_OWN = "everspike.c", "classes.c", "slots.c", "hashes.c"
_INCLUDE = re.compile(rb'^#include "(.+)"', re.MULTILINE)
_NOTES = {
    "RATE": "samples a second",
    "VALUES": "the most in one sample",
    "CLASSES": "that can be taught, added to or hidden",
    "EXAMPLES": "in those classes together",
    "NAME_BYTES": "with its final NUL",
    "THRESHOLD": "the least score that is known",
    "MEMORY_BYTES": "for everspike_open",
    "SLOT_BYTES": "for each slot of the store",
    "EXPORTED": "classes. This and the rest are the library's own",
}


def files(device: Device, private: bool) -> dict[str, bytes]:
    """By their paths in the folder."""
    own = [_LIBRARY / name for name in _OWN]
    code = _with_headers([*own, *(_PACKAGE / name for name in (*_CORE, *device.sensor.sources))])
    found = {f"src/{name}": content for name, content in code.items()}
    found |= {f"example/{path.name}": path.read_bytes() for path in (_HERE / "example").iterdir()}
    blanks = {
        "@SOURCES@": " ".join(["model.c", *(f"src/{name}" for name in code if name[-2:] == ".c")]),
        "@DEFINES@": " ".join(device.sensor.defines),
        "@PRIVATELY@": "umask 077;" * private,
        "/* SETTINGS */": "\n".join(map(_define, device.settings, device.settings.values())),
    }
    for name in "everspike.h", "Makefile", "CMakeLists.txt":
        content = (_LIBRARY / name).read_text()
        for blank, value in blanks.items():
            content = content.replace(blank, value)
        found[name] = content.encode()
    return found | {"model.c": _model(device).encode()}


def _with_headers(sources: list[Path]) -> dict[str, bytes]:
    """They include headers from one another's folders, and some of the other kinds of input."""
    folders, found = dict.fromkeys(path.parent for path in sources), dict[str, bytes]()
    for path in (waiting := list(sources)):
        if path.name not in (*found, "everspike.h") and path.exists():
            found[path.name] = path.read_bytes()
            names = map(bytes.decode, _INCLUDE.findall(found[path.name]))
            waiting += [folder / name for name in names for folder in folders]
    return found


def _define(name: str, value: object) -> str:
    return f"#define EVERSPIKE_{name} {value}" + (
        f" /* {_NOTES[name]} */" if name in _NOTES else ""
    )


def _model(device: Device) -> str:
    names = "".join(f"    {constants.text(name)},\n" for name in device.names)
    checksum = device.settings["CHECKSUM"]
    return (
        f"/* Written by Everspike {__version__}. Export the model again to change it. */\n"
        '#include "model.h"\n\n'
        f'_Static_assert(EVERSPIKE_CHECKSUM == {checksum}, "everspike.h is out of date");\n\n'
        f"static const char *const names[] = {{\n{names}    NULL,\n}};\n\n"
        f"{device.constants.source()}\n"
        f"const {device.sensor.type} es_input = {constants.fields(device.sensor.fields)};\n\n"
        f"const es_model es_exported = {constants.fields(device.fields)};\n"
    )
