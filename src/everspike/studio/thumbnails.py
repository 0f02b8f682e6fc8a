"""Prepared samples as pictures that a reply can hold."""

import base64

import numpy as np

from everspike.inputs import Format
from everspike.model import charts


def inline(frames: np.ndarray, form: Format) -> str:
    """As a data address, so that the server need keep nothing."""
    content, media_type = charts.picture(frames, form)
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
