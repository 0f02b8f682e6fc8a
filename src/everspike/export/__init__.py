"""Models for other runtimes: ONNX, and NIR for neuromorphic toolchains. Neither needs PyTorch."""

from os import PathLike
from pathlib import Path

from everspike import storage
from everspike.errors import ModelError
from everspike.export.nir_graph import to_nir
from everspike.export.onnx_graph import to_onnx
from everspike.model import Model
from everspike.modelfile.files import replacing

WRITERS = {".onnx": to_onnx, ".nir": to_nir}


def export(model: Model, path: str | PathLike[str], force: bool = False) -> None:
    """Write the network and every class, in the format that the file's suffix names.

    A file that exists is replaced only with `force`, and never if it is the model's own.
    """
    target = Path(path)
    if target.suffix.lower() not in WRITERS:
        raise ModelError(f"{target}: the name must end in {' or '.join(WRITERS)}")
    if target.exists() and any(each.exists() and each.samefile(target) for each in model.sources):
        raise ModelError(f"{target}: is the model itself, which an export cannot replace")
    if not model.classes:
        raise ModelError("the model has no classes to export: teach it one with learn")
    storage.check_target(target, force=force)
    content = WRITERS[target.suffix.lower()](model)
    with replacing(target, force=force, sources=model.sources) as file:
        file.write(content)


__all__ = ["export"]
