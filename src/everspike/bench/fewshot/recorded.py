"""Tables across the recorded few-shot results, for the docs."""

from collections.abc import Mapping

from everspike.bench.fewshot import tables
from everspike.bench.fewshot.tables import ACCURACIES, SPREAD, accuracies, spread
from everspike.bench.report import Result, Table
from everspike.training.methods import DEFAULT

SETS = {
    "cifar100": "CIFAR-100",
    "cifar100-20": "CIFAR-100, 20 minutes",
    "cifar100-lif": "CIFAR-100, LIF",
    "omniglot": "Omniglot",
    "keywords": "keywords",
    "nmnist": "nmnist",
}
PUBLISHED = [
    ["CIFAR-100: SAFA-SNN, published", "LIF, 4 steps", "76.5", "48.5", "-", "-", "-", "45.9"],
    ["CIFAR-100: TEEN, in the same paper", "LIF, 4 steps", "-", "44.5", "-", "-", "-", "-"],
]
"""Read from a plot in Zhang et al. (2026). The last is the base classes' 60% share of 76.5."""
RIVALS = {
    DEFAULT: "Everspike",
    "whitened+safa": "SAFA-SNN, our network",
    "whitened+teen": "TEEN, our network",
    "safa": "SAFA-SNN, its own",
    "teen": "TEEN, its own",
}
HEADS = {
    "whitened+spikes": "class means of spikes",
    "whitened+centred": "centred",
    "whitened+means": "centred and whitened",
    DEFAULT: "centred, whitened and with the gain",
}
STAGES = {
    "cifar100-stages-medium-1": "the last",
    "cifar100-stages-medium-2": "the last two",
    "cifar100-stages-huge-1": "the last",
    "cifar100-stages-huge-2": "the last two",
}
Results = Mapping[str, Result]


def _neurons(ours: Result) -> str:
    recipe = ours["training"]["recipe"]
    name = "LIF" if recipe["neuron"] == "lif" else recipe["neuron"]
    return f"{name}, {recipe['steps']} step{'s' * (recipe['steps'] > 1)}"


def headline(results: Results) -> Table:
    rows = [["Data", "Neurons", "Epochs", "Before", *ACCURACIES.values(), "No learning"]]
    for title, result in results.items():
        ours = result["methods"][DEFAULT]
        first, *_, last = ours["increments"]
        start = title, _neurons(ours), f"{ours['training']['epochs']:.0f}"
        rows.append([*start, spread(first["accuracy"]), *accuracies(last), spread(last["floor"])])
    return Table("The default method", rows, SPREAD)


def training(results: Results) -> Table:
    rows = [["Data", "Backbone", "Batch", "Minutes", "Threads", "Held out", "float32", "int8"]]
    for title, result in results.items():
        record = result["methods"][DEFAULT]["training"]
        run = record["recipe"]["backbone"], record["recipe"]["batch_size"], round(record["minutes"])
        held = (f"{record[key]:.1%}" for key in ("held_out_float_accuracy", "held_out_accuracy"))
        samples = f"{record['held_out_samples']:,}"
        rows.append([title, *map(str, (*run, record["threads"])), samples, *held])
    note = "Minutes are on the clock, while other work shared the machine."
    return Table("Training", rows, note)


def standard(results: Results) -> Table:
    rows = [["On the standard lists", "Neurons", "Before", *ACCURACIES.values(), "No learning"]]
    for title, result in results.items():
        if result["settings"]["standard_lists"]:
            first, *_, last = (ours := result["methods"][DEFAULT])["increments"]
            figures = [first["accuracy"], *(last[key] for key in (*ACCURACIES, "floor"))]
            cells = (spread(draws[:1]) for draws in figures)
            rows.append([f"{title}: Everspike", _neurons(ours), *cells])
    end = 1 + max(place for place, row in enumerate(rows) if not place or "CIFAR" in row[0])
    rows[end:end] = PUBLISHED
    return Table("Beside the paper", rows, "Percent, on the one standard draw of shots.")


def rivals(results: Results) -> Table:
    rows = [["Harmonic mean", "Gain", *RIVALS.values()]]
    for title, result in results.items():
        methods = [result["methods"].get(name) for name in RIVALS]
        stages = {"ours alone": [each and each["increments"][-1] for each in methods]}
        if "gained" in methods[0]:
            stages["validated for each"] = [each and each["gained"] for each in methods]
        for gain, found in stages.items():
            rows.append([title, gain, *(spread(each and each["harmonic_mean"]) for each in found)])
    note = "Where only ours has a gain, most of its lead is a choice of operating point."
    return Table("Beside SAFA-SNN and TEEN", rows, f"{SPREAD} {note}")


def choices(results: Results) -> Table:
    rows = [["Neurons", "Head", "Before", *ACCURACIES.values(), "Harmonic mean, best gain"]]
    for result in results.values():
        for name, head in HEADS.items():
            first, *_, last = (method := result["methods"][name])["increments"]
            best = spread(method["gained"]["harmonic_mean"])
            rows.append(
                [_neurons(method), head, spread(first["accuracy"]), *accuracies(last), best]
            )
    note = "CIFAR-100's base training images alone, with 20 of the 60 classes acting as new ones."
    return Table("The default's choices, on validation data", rows, f"{SPREAD} {note}")


def stages(results: Results) -> Table:
    rows = [["Backbone", "Epochs", "Stages read", "Before", *ACCURACIES.values()]]
    for name in filter(results.__contains__, STAGES):
        first, *_, last = (ours := results[name]["methods"][DEFAULT])["increments"]
        run = ours["training"]["recipe"]["backbone"], f"{ours['training']['epochs']:.0f}"
        rows.append([*run, STAGES[name], spread(first["accuracy"]), *accuracies(last)])
    return Table("What the readout reads, on validation data", rows, SPREAD)


def summary(found: Results) -> dict[str, Table]:
    main = {title: found[name] for name, title in SETS.items() if name in found}
    known = tables.known([{**each["methods"][DEFAULT], "title": t} for t, each in main.items()])
    return {
        "accuracy": headline(main),
        "training": training(main),
        "standard": standard(main),
        "rivals": rivals({title: each for title, each in main.items() if len(each["methods"]) > 1}),
        "choices": choices(
            {n: r for n, r in found.items() if r["settings"]["validation"] and n not in STAGES}
        ),
        "stages": stages(found),
        "known": known._replace(rows=[["Data", *known.rows[0][1:]], *known.rows[1:]]),
    }
