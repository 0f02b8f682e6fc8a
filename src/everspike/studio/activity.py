"""Where one prediction's spikes fell, and what it cost."""

import base64
from typing import Any

import numpy as np

from everspike.engine import Meter
from everspike.model import Model
from everspike.model.energy import energy_report

MAP_SIDE = 28


def _map(spikes: np.ndarray) -> dict[str, Any]:
    """Summed over blocks, as bytes from 0 for the fewest spikes to 255 for the most."""
    step = -(-max(spikes.shape) // MAP_SIDE)
    rows, columns = (np.arange(0, side, step) for side in spikes.shape)
    sums = np.add.reduceat(np.add.reduceat(spikes, rows, 0), columns, 1)
    least = sums.min() * (sums.min() < sums.max())
    shades = np.ceil((sums - least) * 255 / max(sums.max() - least, 1)).astype(np.uint8)
    return {"width": len(columns), "shades": base64.b64encode(shades.tobytes()).decode()}


def activity(model: Model, frames: np.ndarray) -> dict[str, Any]:
    meter = Meter(model.extractor.engine)
    model.extractor.features([frames], meter)
    report = energy_report(model.state, meter.costs())
    layers = [
        {"spikes": row["spikes"], "rate": row["firing_rate"], **_map(meter.traffic(index).spikes)}
        for index, row in zip(meter.network.layers, report["layers"], strict=False)
    ]
    return {"layers": layers, "cost": report["prediction"], "estimate": report["estimate"]}
