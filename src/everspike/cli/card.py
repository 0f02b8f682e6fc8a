"""The model card that `info` prints."""

from collections.abc import Iterator
from typing import Any

from everspike.assemble.calibrating import KNOWN_IS_OFF
from everspike.cli.options import AsJson, ModelPath
from everspike.cli.output import say, say_energy, say_json
from everspike.model import load
from everspike.phrases import counted, listed

MOST_LISTED = 50


def _listing(heading: str, counts: dict[str, int]) -> str:
    shown = ", ".join(f"{name} ({count})" for name, count in [*counts.items()][:MOST_LISTED])
    more = len(counts) - MOST_LISTED
    rest = f", and {more:,} more (--json lists all)" * (more > 0)
    return f"{heading}: {shown}{rest}" if counts else heading


def _network(network: dict[str, Any]) -> str:
    channels, burst = network["channels"], network["burst"]
    layers = f"channels {'-'.join(map(str, channels))}"
    if len(channels) > 12:
        layers = f"{len(channels)} layers of up to {max(channels):,} channels"
    neuron = "LIF neurons" if burst == 1 else f"bursts of up to {burst} spikes"
    steps = counted(network["steps"], "step") + " (no dynamics)" * (not network["dynamics"])
    return f"{layers}, {neuron}, {steps}, {network['weights']:,} int8 weights"


def _origin(card: dict[str, Any]) -> str:
    origin, data = card["origin"], card["training"].get("data")
    if origin is not None:
        details = (f", {key} {origin[key]}" for key in ("revision", "licence") if origin.get(key))
        return f"pretrained: {origin.get('name')}{''.join(details)}"
    if isinstance(data, dict):
        return f"trained from scratch on {data.get('name')}, licence {data.get('licence')}"
    return "trained from scratch"


def _lines(card: dict[str, Any]) -> Iterator[tuple[str, str]]:
    sparsity = card["sparsity"]
    yield "File", f"{card['bytes']:,} bytes, format {card['format_version']}"
    yield "Input", ", ".join(f"{key} {value}" for key, value in card["input"].items())
    yield "Network", _network(card["network"])
    yield "Identity", card["identity"][:16]
    yield "Weights", _origin(card)
    spikes = f"{sparsity['firing_rate']:.3f} spikes a neuron a step"
    yield "Sparsity", f"{spikes}; {sparsity['zero_weights']:.1%} of the weights are zero"
    yield "Method", card["method"]
    for title in ("base", "new"):
        examples = {name: card["examples"][name] for name in card[f"{title}_classes"]}
        yield title.capitalize(), _listing(counted(len(examples), "class"), examples)
    threshold = card["threshold"]
    yield "Known", KNOWN_IS_OFF if threshold is None else f"from a score of {threshold:.3f}"
    if card["negatives"]:
        yield "Negatives", f"the features of {counted(card['negatives'], 'sample')}"
    if card["retired_classes"] or card["retired_examples"]:
        classes = listed(card["retired_classes"]) or "no class"
        yield "Retired", f"{classes}, and {counted(card['retired_examples'], 'example')}"
    if card["adaptation"] is not None:
        yield "Adapted", f"to {counted(card['adaptation']['samples'], 'sample')}"
    if verdicts := card["feedback"]:
        yield "Feedback", _listing(counted(sum(verdicts.values()), "verdict"), verdicts)
    kept = counted(sum(card["kept_samples"].values()), "sample")
    yield "Kept", _listing(f"{kept} in the file", card["kept_samples"])


def info(model: ModelPath, as_json: AsJson = False) -> None:
    """Describe a model: its input, classes, size, sparsity, energy and origin."""
    card = {**load(model).info(), "bytes": model.stat().st_size}
    if as_json:
        say_json(card)
        return
    for title, text in _lines(card):
        say(f"{title:<10}{text}")
    say()
    say_energy(card["energy"])
