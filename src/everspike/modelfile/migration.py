"""Open formats 1 and 2, in which a class was one sum and its feedback another."""

from typing import Any

import numpy as np

from everspike.adaptation.regulation import Adaptation
from everspike.bank import Bank, Calibration, Head, Lessons, Tally, digest
from everspike.bank.records import DIGEST_BYTES, EXAMPLE_WEIGHT
from everspike.errors import ModelError
from everspike.fewshot import Method
from everspike.fewshot.safa import Safa
from everspike.fewshot.whitened import Whitened
from everspike.graph import Cost
from everspike.graph.migration import from_layers
from everspike.inputs import FORMATS, Encoder
from everspike.modelfile import tables
from everspike.modelfile.container import Arrays, within
from everspike.modelfile.state import State, network_input


def _tallies(names: list[str], table: Arrays, features: int) -> dict[str, Tally]:
    """Only taught examples had digests."""
    none = np.zeros((0, DIGEST_BYTES), np.uint8)
    table = {"digests": none, "digest_counts": table["counts"] * ("digests" in table), **table}
    tallies = tables.read_tallies(table, len(tables.check_names(names)), features)
    return dict(zip(names, tallies, strict=True))


def _correction(offset: np.ndarray, verdicts: int, head: Head) -> Tally:
    """The offset was added after the readout's scale and bias, with an example weighing 1."""
    counted = type(verdicts) is int and 0 < verdicts <= tables.MOST_EXAMPLES
    if not (counted and offset.shape == head.scale.shape and np.isfinite(offset).all()):
        raise ModelError("the feedback does not fit the classes")
    total = EXAMPLE_WEIGHT * head.undo(offset.astype(np.float64))
    return Tally(np.rint(total).clip(-(2**60), 2**60).astype(np.int64), verdicts)


def _classes(description: dict[str, Any], arrays: Arrays, head: Head, shape: Any) -> dict:
    base, taught = (
        _tallies(description[part], within(arrays, part), head.size) for part in ("base", "taught")
    )
    corrections = {
        entry["name"]: _correction(arrays[f"offsets/feedback/{n}/offset"], entry["verdicts"], head)
        for n, entry in enumerate(description.get("feedback", []))
    }
    kept = {name: arrays[f"kept/{n}"] for n, name in enumerate(description.get("kept", []))}
    names = base.keys() | taught.keys()
    if (corrections.keys() | kept.keys()) - names or any(
        samples.dtype != np.uint8 or samples.shape[1:] != shape for samples in kept.values()
    ):
        raise ModelError("the feedback or the kept samples do not fit the classes")
    return {
        name: Lessons(
            base.get(name),
            sums=(taught[name],) if name in taught else (),
            corrections=(corrections[name],) if name in corrections else (),
            kept={digest(frames): frames for frames in kept.get(name, ())},
        )
        for name in names
    }


def from_sums(description: dict[str, Any], arrays: Arrays) -> State:
    preprocessing, offsets = description["preprocessing"], arrays["offsets/regulation"]
    form = FORMATS[preprocessing["kind"]](**preprocessing["format"])
    encoder = Encoder(**preprocessing["encoder"])
    network = from_layers(network_input(form, encoder), description["network"], arrays)
    method: Method = Whitened()
    if description["safa"] is not None:
        parts = {**within(arrays, "safa"), "offsets": offsets}
        method = Safa.from_file(description["safa"], parts, network)
    elif offsets.any():
        network = network.with_thresholds(network.thresholds + offsets)
    head, adaptation = Head.plain(network.readout.scale, network.readout.bias), None
    if (fields := description.get("adaptation")) is not None:
        adaptation = Adaptation(**fields | within(arrays, "offsets/adaptation"))
    classes = _classes(description, arrays, head, form.shape)
    return State(
        form,
        encoder,
        network,
        arrays["base/rates"],
        tuple(Cost(*row) for row in arrays["base/costs"].tolist()),
        Bank(head, classes, Calibration(**description["calibration"]), method),
        description["training"],
        adaptation,
    )
