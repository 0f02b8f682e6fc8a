"""What an exported file says about its model, since neither format can do the preprocessing."""

import json
from dataclasses import asdict

import numpy as np

from everspike.inputs import ImageFormat
from everspike.model import Model
from everspike.version import __version__

_SUMMARIES = {
    "image": (
        "An upright picture, stretched to width x height by bicubic resampling with antialiasing, "
        "as RGB or grey values from 0 to 255. With invert, each value v becomes "
        "max(background - v, 0) * 255 // background."
    ),
    "symbol": (
        "One drawn symbol, cut out of its picture, centred, and redrawn at width x height with "
        "strokes of a standard width. Paper is 0 and ink is 255."
    ),
    "sound": (
        "A log-mel picture (bands x width) of a mono clip of `length` samples at `rate`, centred "
        "on the sound. Its loudest cell is 255, and whatever is range_db below that is 0."
    ),
    "events": (
        "A recording without its hot pixels, cut into frames of equal event count or time. Each "
        "frame counts OFF and then ON events at width x height, scaled so that the cell of an "
        "average event is 128."
    ),
}


def describe(model: Model) -> dict[str, str]:
    """Text alone, which is all that ONNX's metadata holds. Lists and mappings are JSON."""
    form = model.state.format
    is_symbol = isinstance(form, ImageFormat) and form.symbol
    preprocessing = {
        "kind": form.kind,
        "shape": form.shape,
        "settings": asdict(form),
        "summary": _SUMMARIES["symbol" if is_symbol else form.kind],
        "code": "everspike.inputs.FORMATS[kind](**settings).prepare(sample)",
    }
    return {
        "everspike": __version__,
        "classes": json.dumps(model.classes),
        "preprocessing": json.dumps(preprocessing),
    }


def feature_bias(model: Model) -> np.ndarray:
    """The head's bias, with the shift that `adapt` adds to every sample's features."""
    head, adaptation = model.state.bank.head, model.state.adaptation
    shift = 0 if adaptation is None else adaptation.shift
    return (head.bias + shift * head.scale.astype(np.float64)).astype(np.float32)
