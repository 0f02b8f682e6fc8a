"""Models for other runtimes: C for microcontrollers, ONNX, and NIR for neuromorphic toolchains.
None needs PyTorch."""

from os import PathLike
from pathlib import Path

from everspike import storage
from everspike.errors import ModelError
from everspike.export.firmware import CLASSES, Needs, to_c
from everspike.export.nir_graph import to_nir
from everspike.export.onnx_graph import to_onnx
from everspike.model import Model
from everspike.modelfile.files import replacing

WRITERS = {".onnx": to_onnx, ".nir": to_nir}


def export(
    model: Model,
    path: str | PathLike[str],
    force: bool = False,
    *,
    target: str | None = None,
    classes: int | None = None,
) -> Needs | None:
    """Write the network and every class, in the format that the file's suffix names.

    With the `target` "c", write a folder for a microcontroller instead, with room to teach that
    many `classes`, and return the memory that it needs.

    What exists is replaced only with `force`, and never if it is the model's own file.
    """
    if target == "c":
        return to_c(model, path, force, CLASSES if classes is None else classes)
    if target is not None:
        raise ModelError(f"the only target is c, not {target!r:.40}: a suffix chooses ONNX or NIR")
    if classes is not None:
        raise ModelError("--classes goes with --target c")
    _to_file(model, Path(path), force)
    return None


def _to_file(model: Model, target: Path, force: bool) -> None:
    if target.suffix.lower() not in WRITERS:
        suffixes = " or ".join(WRITERS)
        raise ModelError(f"{target}: the name must end in {suffixes}, unless with --target c")
    if target.exists() and any(each.exists() and each.samefile(target) for each in model.sources):
        raise ModelError(f"{target}: is the model itself, which an export cannot replace")
    if not model.classes:
        raise ModelError("the model has no classes to export: teach it one with learn")
    storage.check_target(target, force=force)
    content = WRITERS[target.suffix.lower()](model)
    with replacing(target, force=force, sources=model.sources) as file:
        file.write(content)


__all__ = ["export"]
