"""A LIF network on one image, beside SpikingJelly and snnTorch, and with early exit."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from everspike.bench.report import Result, Table
from everspike.bench.speed.subject import Subject, Terms, lif_chains
from everspike.bench.store import Store
from everspike.bench.timing import in_turn, interleaved
from everspike.engine import Engine, Meter
from everspike.errors import require
from everspike.graph import cost
from everspike.model import Model
from everspike.progress import log, track

TIMED_IMAGES, SCORED_IMAGES = 16, 2000
EXIT_MARGINS = None, 0.01, 0.02, 0.05
EXIT_IMAGES = 64
"""How soon it exits varies from image to image, so that takes more of them."""


def _each(call: Callable[[Any], object], items: Iterable[Any]) -> Callable[[], None]:
    return partial(in_turn, [partial(call, item) for item in items])


def _behaviour(model: Path, data: Path, labelled: bool) -> Result:
    """All that needs no clock."""
    subject = Subject(model, data)
    frames, truths = subject.frames(SCORED_IMAGES), [n for n, _ in subject.files(SCORED_IMAGES)]
    meter = Meter(Engine(subject.network))
    meter.run(subject.inputs(EXIT_IMAGES))
    sizes = [subject.network.steps * np.prod(shape) for shape in subject.network.shapes]
    total, accuracies = cost.total(meter.costs()), []
    for margin in track(EXIT_MARGINS if labelled else (), "Measuring accuracy", len(EXIT_MARGINS)):
        labels = [each.label for each in subject.model.classify(frames, margin)]
        accuracies.append(np.mean(np.equal(labels, truths)))
    return {
        "name": subject.name,
        "steps": subject.network.steps,
        "samples": len(frames),
        "accuracies": accuracies,
        "firing_rate": total.spikes / sum(sizes),
        "rates": [layer.spikes / size for layer, size in zip(meter.costs(), sizes, strict=False)],
    }


def _peers(subject: Subject, frames: np.ndarray, terms: Terms) -> dict[str, tuple[Any, float]]:
    """A turn of each peer, and the mean cosine of its features and our engine's."""
    torch = require("torch", "peers")
    from everspike.bench.speed.peers import LAYOUTS, LIBRARIES, Peer

    torch.set_num_threads(terms.threads)
    network, images, found = subject.network, torch.from_numpy(frames[:, 0]).split(1), {}
    ours = torch.from_numpy(network.readout.features(Engine(network).run(frames).products))
    for library in LIBRARIES:
        for layout in LAYOUTS:
            forms = {"eager": Peer(network, library, layout, training=False)}
            # snnTorch passes the compiler's recompile limit and then runs eagerly. With the limit
            # lifted, it had not compiled after six minutes.
            if terms.compiled and (library, layout) == ("SpikingJelly", "channels last"):
                log.info(f"Compiling {library}")
                peer = Peer(network, library, layout, training=False)
                forms["compiled"] = torch.compile(peer, options={"freezing": True})
            for mode, peer in forms.items():
                with torch.no_grad():
                    theirs = torch.cat([*map(peer, images)])
                cosine = torch.cosine_similarity(ours, theirs.double()).mean().item()
                found[f"{library}, {mode}, {layout}"] = torch.no_grad()(_each(peer, images)), cosine
    return found


def measure(store: Store, subjects: list[Subject], terms: Terms) -> Result:
    """Peers and early exit take the first LIF model."""
    if not (chosen := lif_chains(subjects)):
        return {}

    def race(models: list[Path], data: list[Path]) -> Result:
        turns: dict[Any, Callable[[], object]] = {}
        for subject in chosen:
            model, frames = Model(subject.model.state, terms.threads), subject.frames(TIMED_IMAGES)
            turns[subject.name, "network"] = _each(model.extractor.engine.run, frames[:, None])
            turns[subject.name, "predict"] = _each(
                model.predict, [[x[0].squeeze()] for x in frames]
            )
        first = chosen[0]
        peers = _peers(first, first.frames(TIMED_IMAGES), terms) if terms.peers else {}
        turns |= {name: turn for name, (turn, _) in peers.items()}
        model, varied = Model(first.model.state, terms.threads), first.frames(EXIT_IMAGES)[:, None]
        for margin in EXIT_MARGINS * first.labelled:
            turns[margin] = _each(partial(model.classify, early_exit=margin), varied)
        ms = {key: 1000 * s for key, s in interleaved("Timing", turns, terms.rounds).items()}
        count = len(first.files(TIMED_IMAGES))
        return {
            "ms": [
                {
                    way: ms[each.name, way] / len(each.files(TIMED_IMAGES))
                    for way in ("network", "predict")
                }
                for each in chosen
            ],
            "peers": [
                {"name": name, "feature_cosine": cosine, "ms": ms[name] / count}
                for name, (_, cosine) in peers.items()
            ],
            "exit_ms": [ms[margin] / len(varied) for margin in EXIT_MARGINS * first.labelled],
        }

    models = [
        store.once("behaviour", _behaviour, model=each.path, data=each.data, labelled=each.labelled)
        for each in chosen
    ]
    paths = {"models": [each.path for each in chosen], "data": [each.data for each in chosen]}
    return {"threads": terms.threads, "models": models, **store.once("race", race, **paths)}


def tables(part: Result) -> dict[str, Table]:
    ways = [{"network": "Network", "predict": "`model.predict`"}[way] for way in part["ms"][0]]
    ours = [["LIF model", "Accuracy", "Firing", "By layer", *(f"{way} ms" for way in ways)]]
    for model, ms in zip(part["models"], part["ms"], strict=True):
        accuracy = f"{model['accuracies'][0]:.1%}" if model["accuracies"] else "-"
        rates = f"{model['firing_rate']:.2f}", " ".join(f"{rate:.2f}" for rate in model["rates"])
        ours.append([model["name"], accuracy, *rates, *(f"{each:.2f}" for each in ms.values())])
    first = part["models"][0]
    peers = [["Peer", "ms", "Feature cosine", *(f"÷ {way}" for way in ways)]]
    for row in part["peers"]:
        ratios = (f"{row['ms'] / each:.1f}" for each in part["ms"][0].values())
        peers.append([row["name"], f"{row['ms']:.2f}", f"{row['feature_cosine']:.4f}", *ratios])
    exits = [["Margin", "Accuracy", "ms"]]
    for margin, accuracy, ms in zip(
        EXIT_MARGINS, first["accuracies"], part["exit_ms"], strict=False
    ):
        exits.append([str(margin or "off"), f"{accuracy:.1%}", f"{ms:.2f}"])
    threads = f"{part['threads']} thread{'s' * (part['threads'] > 1)}"
    name = f"{first['name']} (LIF, {first['steps']} steps)"
    return {
        "lif": Table(f"One image, {threads}", ours, "Firing is spikes for each neuron and step."),
        "peers": Table(
            f"{name} in other spiking libraries, {threads}", peers, "They run in float32."
        ),
        "early-exit": Table(f"Early exit on {name}, with scoring", exits),
    }
