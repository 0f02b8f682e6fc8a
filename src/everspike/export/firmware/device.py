"""A model as a device holds it: its constant data, its settings, and the memory that they take."""

from math import prod
from typing import NamedTuple

import numpy as np

from everspike.bank import Bank
from everspike.engine import _core, packing
from everspike.engine.weights import round_up
from everspike.errors import ModelError
from everspike.export.firmware import constants
from everspike.export.firmware.sensors import sensor_of
from everspike.graph import Network
from everspike.modelfile.state import State

CLASSES = 32
EXAMPLES_A_CLASS = 10
"""On average: the classes share the room for their examples' digests."""
NAME_BYTES = 64

# Upper bounds for a Cortex-M4 with GCC at -O2. The tests hold real builds to them.
CODE_BYTES = 28_000
STACK_BYTES = 2_816
"""With the example firmware's buffers."""
_SMALL_FIELDS = 512


class Needs(NamedTuple):
    """In bytes."""

    flash: int
    """The code and the model."""
    ram: int
    """The memory to pass to `everspike_open`, and the stack."""
    slot: int
    """Each of the store's two."""


class Device:
    def __init__(self, state: State, classes: int) -> None:
        self.constants = constants.Constants()
        try:
            _check(state)
            self.sensor = sensor_of(state.format, self.constants)
            plan, engine_bytes = _smallest_plan(state.running)
        except ModelError as error:
            raise ModelError(f"the model cannot be exported as C: {error}") from None
        self.names, features = state.bank.names, state.bank.head.size
        self.fields = self._fields(state, plan)

        # As library/device.h and library/classes.h lay them out.
        examples, frame = classes * EXAMPLES_A_CLASS, prod(state.format.shape)
        working = round_up(max(engine_bytes, self.sensor.working_bytes, 14 * features), 8)
        stored = classes * (NAME_BYTES + 8 + 8 * features) + 8 * examples
        derived = classes * (2 * features + 10) + len(self.names) + 10 * features
        memory = round_up(working + stored + derived + frame + self.sensor.kept_bytes, 8)
        memory += _SMALL_FIELDS
        names = sum(len(name.encode()) + 8 for name in self.names)
        flash = CODE_BYTES + self.sensor.code_bytes + self.constants.bytes + names
        self.needs = Needs(flash, memory + STACK_BYTES, round_up(112 + stored, 32))
        self.settings: dict[str, object] = {
            **self.sensor.settings,
            "CLASSES": classes,
            "EXAMPLES": examples,
            "NAME_BYTES": NAME_BYTES,
            **_threshold(state.bank.calibration.known_score),
            "MEMORY_BYTES": memory,
            "SLOT_BYTES": self.needs.slot,
            "EXPORTED": len(self.names),
            "FEATURES": features,
            "FRAME_BYTES": frame,
            "WORKING_BYTES": working,
            "CHECKSUM": hex(self.constants.checksum),
        }

    def _fields(self, state: State, plan: np.ndarray) -> dict[str, object]:
        """Those of `es_model`."""
        add, head, calibration = self.constants.add, state.bank.head, state.bank.calibration
        arrays = {
            "identity": np.frombuffer(bytes.fromhex(state.identity), np.uint8),
            "plan": plan.view("<u4"),
            "shift": state.adaptation.shift if state.adaptation else None,
            "rivals": head.rivals,
            **_classes(state.bank),
        }
        parts = "scale", "bias", "axes", "damping"
        return {
            **{name: add(f"model_{name}", array) for name, array in arrays.items()},
            **{f"head.{name}": add(f"head_{name}", getattr(head, name)) for name in parts},
            "head.size": head.size,
            "head.rank": len(head.axes),
            "plan_bytes": len(plan),
            "rival_count": len(head.rivals),
            "rival_weight": constants.real(calibration.rival_weight),
            "noise": constants.real(calibration.noise),
            "names": "names",
            "constants": "constants",
            "checksum": hex(self.constants.checksum),
        }


def _check(state: State) -> None:
    if not state.bank.method.plain:
        raise ModelError(
            f"its method, {state.bank.method.name}, learns by more than adding to a class's mean: "
            "train it with the default method"
        )
    if state.encoder.code != "direct":
        raise ModelError(
            f"its {state.encoder.code} encoder needs Python: train it with the direct encoder"
        )
    for name in state.bank.names:
        if "\0" in name:
            raise ModelError(f"{name!a} holds a NUL, which ends a string in C: rename it")


def _smallest_plan(network: Network) -> tuple[np.ndarray, int]:
    """With its working memory. A longer span holds more frames, and a shorter one membranes."""
    spans = range(min(packing.SPAN, network.steps), 0, -1)
    plans = [packing.pack(network, packing.SCALAR, span=span).data for span in spans]
    return min(((plan, _core.memory_bytes(plan, 1)) for plan in plans), key=lambda each: each[1])


def _classes(bank: Bank) -> dict[str, np.ndarray]:
    lessons = [bank[name] for name in bank.names]
    weighted, marks = [each.weighted() for each in lessons], [each.digests() for each in lessons]
    return {
        "directions": bank.prototypes.directions,
        "gains": bank.prototypes.gains,
        "examples": np.array([min(each.count, 2**31) for each in lessons], np.uint32),
        "totals": np.array([total for total, _ in weighted], np.int64),
        "weights": np.array([weight for _, weight in weighted], np.int64),
        "digests": np.frombuffer(b"".join(mark for own in marks for mark in sorted(own)), "<u8"),
        "digest_starts": np.cumsum([0, *map(len, marks)], dtype=np.uint32),
    }


def _threshold(least: float | None) -> dict[str, str]:
    """The first float32 that reaches it."""
    if least is None:
        return {}
    near = np.float32(least)
    found = near if float(near) >= least else np.nextafter(near, np.float32(np.inf))
    return {"THRESHOLD": f"({constants.real(found)})"}
