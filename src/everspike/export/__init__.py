"""Models for other runtimes: ONNX, and NIR for neuromorphic toolchains. Neither needs PyTorch."""

from os import PathLike
from pathlib import Path

from everspike import storage
from everspike.errors import ModelError
from everspike.export.nir_graph import to_nir
from everspike.export.onnx_graph import to_onnx
from everspike.model import Model, container

WRITERS = {".onnx": to_onnx, ".nir": to_nir}


def export(model: Model, path: str | PathLike[str]) -> None:
    """Write the network and every class, in the format that the file's suffix names."""
    target = Path(path)
    if target.suffix.lower() not in WRITERS:
        raise ModelError(f"{target}: the name must end in {' or '.join(WRITERS)}")
    if not model.classes:
        raise ModelError("the model has no classes to export: teach it one with learn")
    content = WRITERS[target.suffix.lower()](model)
    with storage.writing(target, force=True) as file:
        file.write(content)


__all__ = ["export"]
