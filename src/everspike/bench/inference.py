"""The time for one image: our engine on each path, beside the peers."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import torch

from everspike.bench.dense import dense_int8
from everspike.bench.peers import LAYOUTS, LIBRARIES, Peer
from everspike.bench.subject import Subject
from everspike.bench.timing import interleaved
from everspike.engine import PATHS, Engine
from everspike.model import Model
from everspike.model.metering import Meter, energy_report
from everspike.progress import track

TIMED_IMAGES = 16
EXIT_MARGINS = (0.01, 0.02, 0.05)
COMPARED_IMAGES = 64

Row = dict[str, Any]

log = logging.getLogger("everspike")


def _each(call: Callable[[Any], object], items: Iterable[Any]) -> None:
    for item in items:
        call(item)


def _accuracy(subject: Subject, model: Model, margin: float | None = None) -> float | None:
    if subject.labels is None:
        return None
    frames = track(subject.frames, "Measuring accuracy", len(subject.frames))
    found = [prediction.label for prediction in model.classify(frames, margin)]
    return float(np.mean(np.array(found) == subject.labels))


def _peers(model: Model, frames: np.ndarray, compiled: bool) -> dict[str, tuple[Callable, float]]:
    """Each peer configuration, with the mean cosine of its features and our engine's."""
    network, images = model.engine.network, torch.from_numpy(frames[:, 0])
    ours = torch.from_numpy(network.readout.features(model.run(frames).products))
    peers = {}
    for library in LIBRARIES:
        for layout in LAYOUTS:
            forms: dict[str, Callable] = {"eager": Peer(network, library, layout, training=False)}
            # snnTorch passes the compiler's recompile limit and then runs eagerly. With the limit
            # lifted, it had not compiled after six minutes.
            if compiled and (library, layout) == ("SpikingJelly", "channels last"):
                log.info(f"Compiling {library}")
                forms["compiled"] = torch.compile(Peer(network, library, layout, training=False))
            for mode, peer in forms.items():
                theirs = torch.cat([peer(image) for image in images.split(1)])
                cosine = torch.cosine_similarity(ours, theirs.double()).mean().item()
                peers[f"{library}, {mode}, {layout}"] = peer, cosine
    return peers


@torch.no_grad()
@torch._inductor.config.patch(freezing=True)
def measure(
    subject: Subject, threads: int, rounds: int, peers: bool, compiled: bool
) -> dict[str, Any]:
    """Peers and early exit take the first model. Other times are for the network alone."""
    torch.set_num_threads(threads)
    chosen = np.linspace(0, len(subject.frames) - 1, TIMED_IMAGES).astype(int)
    frames, first = subject.frames[chosen], next(iter(subject.models.values()))
    contenders: dict[str, Callable[[], object]] = {}
    models, exits, others = list[Row](), list[Row](), list[Row]()

    for name, model in subject.models.items():
        network = model.engine.network
        for path in PATHS:
            run = Engine(network, path, threads).run
            contenders[f"{name}/{path}"] = partial(_each, run, frames[:, None])
        meter = Meter(model.engine)
        _each(meter.add, track(subject.frames, "Counting spikes", len(subject.frames)))
        energy = energy_report(network, meter.costs(), len(model.classes), 0)
        models.append({"name": name, "accuracy": _accuracy(subject, model), "energy": energy})
        if model is first and network.steps > 1 and subject.labels is not None:
            timed = Model(model.state, threads)
            for margin in (None, *EXIT_MARGINS):
                classify = partial(timed.classify, early_exit=margin)
                # How soon it exits varies from image to image, so this takes more of them.
                varied = subject.frames[:: max(1, len(subject.frames) // COMPARED_IMAGES), None]
                contenders[f"{name}/exit {margin}"] = partial(_each, classify, varied)
                accuracy = _accuracy(subject, model, margin) if margin else models[0]["accuracy"]
                exits.append(
                    {"name": name, "margin": margin, "accuracy": accuracy, "images": len(varied)}
                )

    if peers:
        images = torch.from_numpy(frames[:, 0]).split(1)
        for name, (peer, cosine) in _peers(first, frames, compiled).items():
            contenders[name] = partial(_each, peer, images)
            others.append({"name": name, "feature_cosine": cosine})
        pictures = np.ascontiguousarray(frames.transpose(0, 1, 4, 2, 3))
        for steps in (first.state.network.steps, 1):
            name = f"ONNX Runtime, dense int8, {steps} step{'s' * (steps > 1)}"
            contenders[name] = partial(
                _each, dense_int8(first.state.network, steps, threads), pictures
            )
            others.append({"name": name, "feature_cosine": None})

    seconds = interleaved("Timing inference", contenders, rounds)
    for row in models:
        row["ms"] = {path: 1000 * seconds[f"{row['name']}/{path}"] / len(frames) for path in PATHS}
    for row in exits:
        row["ms"] = 1000 * seconds[f"{row['name']}/exit {row['margin']}"] / row["images"]
    for row in others:
        row["ms"] = 1000 * seconds[row["name"]] / len(frames)
    return {"threads": threads, "models": models, "early_exit": exits, "peers": others}
