"""The model as firmware, in one file."""

import io
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from everspike.export import export
from everspike.model import Model


def firmware(model: Model) -> io.BytesIO:
    """A zip that holds one folder."""
    packed = io.BytesIO()
    with (
        TemporaryDirectory(prefix="everspike-") as scratch,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        export(model, folder := Path(scratch, "firmware"), target="c")
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(scratch))
    packed.seek(0)
    return packed
