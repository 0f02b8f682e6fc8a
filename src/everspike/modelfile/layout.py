"""Where each part of a model's state goes in its file. docs/internals.md describes the result."""

from dataclasses import asdict
from typing import Any

import numpy as np

from everspike import fewshot
from everspike.adaptation.regulation import Adaptation
from everspike.bank import Bank, Calibration, Head
from everspike.errors import ModelError
from everspike.graph import Cost, Network
from everspike.inputs import FORMATS, Encoder
from everspike.modelfile import migration, tables
from everspike.modelfile.container import Arrays, under, within
from everspike.modelfile.state import State


def flatten(state: State) -> tuple[dict[str, Any], Arrays]:
    bank, features, adaptation = state.bank, state.network.feature_count, state.adaptation
    graph, arrays = state.network.to_file()
    settings, method_arrays = bank.method.to_file()
    names, groups = bank.names, sorted(bank.negatives)
    classes = [bank.classes[name] for name in names]
    negatives = [bank.negatives[group] for group in groups]
    arrays |= {
        "statistics/rates": state.base_rates,
        "statistics/costs": np.array(state.base_costs, np.float64),
        **under("head", bank.head.to_file()),
        **under("method", method_arrays),
        **tables.store_classes(classes, features, state.format.shape),
        **under("negatives", tables.store_records(negatives, (features,))),
    }
    if adaptation is not None:
        arrays |= {"adaptation/factors": adaptation.factors, "adaptation/shift": adaptation.shift}
    description = {
        "preprocessing": {
            "kind": state.format.kind,
            "format": asdict(state.format),
            "encoder": asdict(state.encoder),
        },
        "network": graph,
        "method": {"name": bank.method.name, "settings": settings},
        "calibration": asdict(bank.calibration),
        "training": state.training,
        "adaptation": adaptation and {"gain": adaptation.gain, "samples": adaptation.samples},
        "classes": names,
        "negatives": groups,
        "retired": [[name, mark.hex()] for name, mark in sorted(bank.retired)],
    }
    return description, arrays


def _read_bank(description: dict[str, Any], arrays: Arrays, network: Network, shape: Any) -> Bank:
    names, groups = (tables.check_names(description[key]) for key in ("classes", "negatives"))
    features, method = network.feature_count, description["method"]
    classes = tables.read_classes(arrays, len(names), features, shape)
    negatives = tables.read_records(within(arrays, "negatives"), len(groups), (features,))
    calibration = {**description["calibration"]}
    retired = frozenset((str(name), bytes.fromhex(mark)) for name, mark in description["retired"])
    return Bank(
        Head(**within(arrays, "head")),
        dict(zip(names, classes, strict=True)),
        Calibration(base_hits=tuple(calibration.pop("base_hits")), **calibration),
        fewshot.find(method["name"]).from_file(
            method["settings"], within(arrays, "method"), network
        ),
        dict(zip(groups, negatives, strict=True)),
        retired,
    )


def _rebuild(description: dict[str, Any], arrays: Arrays) -> State:
    preprocessing, adaptation = description["preprocessing"], description["adaptation"]
    form = FORMATS[preprocessing["kind"]](**preprocessing["format"])
    network = Network.from_file(description["network"], arrays)
    return State(
        form,
        Encoder(**preprocessing["encoder"]),
        network,
        arrays["statistics/rates"],
        tuple(Cost(*row) for row in arrays["statistics/costs"].tolist()),
        _read_bank(description, arrays, network, form.shape),
        description["training"],
        None if adaptation is None else Adaptation(**adaptation | within(arrays, "adaptation")),
    )


def rebuild(description: dict[str, Any], arrays: Arrays) -> State:
    try:
        if description["format_version"] < 3:
            return migration.from_sums(description, arrays)
        return _rebuild(description, arrays)
    except KeyError as error:
        raise ModelError(f"the model is inconsistent: it lacks {error}") from None
    except (TypeError, ValueError, OverflowError, AttributeError, IndexError) as error:
        raise ModelError(f"the model is inconsistent: {error}") from None
