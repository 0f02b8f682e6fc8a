"""What a network's spikes save: its operations beside those of an int8 twin that skips zeros."""

from pathlib import Path

from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.speed.subject import Subject, Terms
from everspike.bench.store import Store
from everspike.engine import Engine, Meter
from everspike.graph import cost

SAMPLES = 100


def _count(model: Path, data: Path) -> Result:
    subject = Subject(model, data)
    meter = Meter(Engine(subject.network))
    meter.run(subject.inputs(SAMPLES))
    names = {"name": subject.name, "neurons": neurons(subject.network), "samples": meter.samples}
    return names | cost.total(meter.costs()).row()


def measure(store: Store, subjects: list[Subject], terms: Terms) -> Result:
    return {"rows": [store.once("operations", _count, model=s.path, data=s.data) for s in subjects]}


def tables(part: Result) -> dict[str, Table]:
    keys = {
        "accumulates": "Accumulates",
        "multiply_accumulates": "Multiply-accumulates",
        "sparse_multiply_accumulates": "Twin, skipping zeros",
        "dense_multiply_accumulates": "Twin, dense",
    }
    counts = [["Model", "Network", *keys.values()]]
    joules = [["Model", "Network", "Ours, int8", "Twin, int8", "Twin ÷ ours"]]
    joules[0] += ["Ours, float32", "Twin, float32", "Twin ÷ ours"]
    for row in part["rows"]:
        counts.append([row["name"], row["neurons"], *(f"{row[key] / 1e6:,.2f}" for key in keys)])
        joules.append([row["name"], row["neurons"]])
        for key in ("int8_joules", "joules"):
            ours, twin = 1e6 * row[key], 1e6 * row[f"sparse_{key}"]
            joules[-1] += [f"{ours:,.2f}", f"{twin:,.2f}", f"{twin / ours:.2f}"]
    twin = (
        "The twin is the same network with ordinary activations, run once for each frame. It skips "
        "an activation where our neuron never fired. "
    )
    prices = (
        f"An accumulate and a multiply-accumulate cost {1e12 * cost.INT8_ACCUMULATE_JOULES:g} and "
        f"{1e12 * cost.INT8_MULTIPLY_ACCUMULATE_JOULES:g} pJ in int8, and "
        f"{1e12 * cost.ACCUMULATE_JOULES:g} and {1e12 * cost.MULTIPLY_ACCUMULATE_JOULES:g} pJ in "
        "float32 (Horowitz 2014, 45 nm). Memory traffic is left out."
    )
    return {
        "operations": Table(
            "Millions of operations for a sample",
            counts,
            twin + "All its work is multiply-accumulates.",
        ),
        "energy": Table(
            "Estimated µJ for a sample, beside a twin that skips zeros", joules, prices
        ),
    }
