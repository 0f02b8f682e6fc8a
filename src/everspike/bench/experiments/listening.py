"""Taught words in a stream: hits, delay, false triggers an hour, and speed.

Each draw teaches a starter ten words, from five training speakers each. With `--split val` and a
background of its own, it gives the threshold that a starter ships.
"""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

import everspike
from everspike.answers import Prediction
from everspike.assemble.calibrating import threshold_for
from everspike.bench import talk as scenes
from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.bench.timing import interleaved
from everspike.decoders.folders import find_classes
from everspike.decoders.labels import Label
from everspike.decoders.sound import Chunk
from everspike.errors import InputError
from everspike.inputs import SoundFormat
from everspike.inputs.sound import scoring
from everspike.inputs.sound.format import RATE
from everspike.model import Model

SELECTORS = ("draws",)
WORDS, SHOTS = 10, 5
TIMED_SECONDS = 300
DUE = 0.4
"""Seconds after a word's end."""

_SCENES = {"pauses": "With pauses", "beside": "Talk beside it", "under": "Talk under it"}


class _Pupils:
    """A starter's features do not depend on what it is taught, so draws share them."""

    def __init__(self, starter: Model, data: Path) -> None:
        if not isinstance(form := starter.state.format, SoundFormat) or starter.classes:
            raise InputError("this needs a sound model that has no classes yet")
        self.starter, self.form = starter, form
        self.clips = find_classes(data / "train", "sound").files
        self._features: dict[int, np.ndarray] = {}

    def taught(self, seed: int) -> Model:
        random, model = np.random.default_rng(seed), Model(self.starter.state)
        for name in random.choice(sorted(self.clips), WORDS, replace=False).tolist():
            paths = [self.clips[name][n] for n in random.permutation(len(self.clips[name]))]
            by_speaker = {path.name.split("_")[0]: path for path in paths}
            model.learn(name, [*by_speaker.values()][:SHOTS])
        return model

    def classify(self, model: Model, pictures: Iterable[np.ndarray]) -> list[Prediction]:
        marked = [(hash(picture.tobytes()), picture) for picture in pictures]
        new = {mark: picture for mark, picture in marked if mark not in self._features}
        self._features.update(zip(new, self.starter.extractor.features(new.values()), strict=True))
        rows = [self._features[mark] for mark, _ in marked]
        return model.state.bank.decide(np.array(rows)) if rows else []


def measure(
    store: Store,
    data: Annotated[Path, Option(help="The keywords: train, val and test.")],
    talk: Annotated[list[Path], Option(help="A folder of talk. It may be repeated.")],
    noise: Annotated[list[Path], Option(help="A folder of other sounds. It may be repeated.")],
    model: Annotated[str, Option(help="A starter's name, or its file.")] = "words",
    split: Annotated[str, Option(help="The speakers who are asked: val or test.")] = "test",
    draws: Annotated[int, Option(min=1)] = 10,
    per_hour: Annotated[float, Option(help="Also find the threshold for this rate.")] = 0.5,
) -> Result:
    pupils = _Pupils(everspike.load(model) if Path(model).is_file() else everspike.new(model), data)
    asked = find_classes(data / split, "sound").files
    spoken = cache(lambda: list(scenes.recordings(talk)))
    background = cache(lambda: np.concatenate([*spoken(), *scenes.recordings(noise)]))
    unbroken = cache(lambda: scenes.unbroken(spoken()))

    def draw(seed: int) -> dict[str, Any]:
        pupil = pupils.taught(seed)
        classify = partial(pupils.classify, pupil)
        stream = partial(pupils.form.detect, classify=classify)
        windows, seconds = pupils.form.triggers((background(), RATE), classify)
        found: dict[str, Any] = {
            "words": pupil.classes,
            "hours": seconds / 3600,
            "false": [each.label for each in stream([(background(), RATE)]) if each.known],
            "highest": sorted((each.score for each in classify(windows)), reverse=True)[:200],
        }
        for kind in scenes.SCENES:
            trials = [
                _delay(stream, name, _scene(kind, path, unbroken()))
                for name in pupil.classes
                for path in asked[name]
            ]
            found[kind] = {"words": len(trials), "delays": [t for t in trials if t is not None]}
        return found

    speed = store.once("speed", lambda: _speed(pupils.taught(0), talk, store.folder("speed")))
    runs = [store.once("draw", draw, seed=seed) for seed in range(draws)]
    hours, highest = runs[0]["hours"], np.concatenate([run["highest"] for run in runs])
    return {
        "settings": {"model": Path(model).stem},
        "neurons": neurons(pupils.starter.state.network),
        "threshold": pupils.starter.state.bank.calibration.known_score,
        "threshold_for_rate": threshold_for(highest, per_hour * hours * draws),
        "hours": hours,
        "draws": [{key: run[key] for key in ("words", "false")} for run in runs],
        "scenes": {kind: _pooled([run[kind] for run in runs]) for kind in scenes.SCENES},
        "times_real_time": speed,
    }


def _scene(kind: str, path: Path, talk: np.ndarray) -> scenes.Scene:
    """The same in every draw."""
    random = np.random.default_rng(list(f"{path.parent.name}/{path.name}".encode()))
    return scenes.scene(kind, scenes.decoded(path), talk, random)


def _delay(stream: scoring.Stream, name: str, scene: scenes.Scene) -> float | None:
    triggers, seconds = scoring.replay(stream, [(scene.samples, RATE)])
    return scoring.score(triggers, [Label(scene.start, scene.end, name)], seconds)["median_delay"]


def _pooled(draws: list[dict[str, Any]]) -> dict[str, Any]:
    delays = np.concatenate([draw["delays"] for draw in draws])
    median, late = np.percentile(delays if len(delays) else [0], [50, 95])
    return {
        "words": sum(draw["words"] for draw in draws),
        "hits": len(delays),
        "in_time": int((delays <= DUE).sum()),
        "hits_by_draw": [len(draw["delays"]) for draw in draws],
        "delay": {"median": median, "95%": late, "longest": delays.max(initial=0)},
    }


def _speed(model: Model, talk: list[Path], folder: Path) -> dict[str, float]:
    """Talk without a lull, so that the network runs on every window."""
    sound = np.resize(scenes.unbroken([*islice(scenes.recordings(talk), 40)]), TIMED_SECONDS * RATE)
    sound = (sound * (30_000 / np.abs(sound).max())).astype("<i2")
    room = np.random.default_rng(0).normal(0, 30, len(sound)).astype(np.int16)
    model.save(folder / "model.espk", force=True)
    command = [sys.executable, "-m", "everspike", "listen", str(folder / "model.espk"), "-"]

    def chunks(samples: np.ndarray, size: int) -> Iterator[Chunk]:
        return ((samples[at : at + size], RATE) for at in range(0, len(samples), size))

    ways = {
        "Talk, chunks of 20 ms": lambda: list(model.stream(chunks(sound, RATE // 50))),
        "Talk, chunks of 100 ms": lambda: list(model.stream(chunks(sound, RATE // 10))),
        "Talk, chunks of 1 s": lambda: list(model.stream(chunks(sound, RATE))),
        "Talk, piped to `listen`, with start-up": lambda: subprocess.run(
            command, input=sound.tobytes(), capture_output=True, check=True
        ),
        "A quiet room, chunks of 100 ms": lambda: list(model.stream(chunks(room, RATE // 10))),
    }
    return {way: TIMED_SECONDS / took for way, took in interleaved("Timing", ways, 3).items()}


def summary(results: dict[str, Result]) -> dict[str, Table]:
    heading = ["Starter", "Threshold", "Hours", "False triggers an hour"]
    rows = [[*heading, *(f"Hits: {title.lower()}" for title in _SCENES.values())]]
    rows[0].append(f"Hits within {DUE} s")
    for name, result in results.items():
        rate = np.mean([len(draw["false"]) for draw in result["draws"]]) / result["hours"]
        found = result["scenes"].values()
        shares = [f"{each['hits'] / each['words']:.1%}" for each in found]
        in_time = sum(each["in_time"] for each in found) / sum(each["hits"] for each in found)
        start = f"`{name}`", f"{result['threshold']:.2f}", f"{result['hours']:.2f}", f"{rate:.2f}"
        rows.append([*start, *shares, f"{in_time:.1%}"])
    times = [result["times_real_time"] for result in results.values()]
    speed = [["", *(f"`{name}`" for name in results)]]
    speed += [[way, *(f"{each[way]:,.0f}" for each in times)] for way in times[0]]
    return {"": Table("Words in a stream", rows), "speed": Table("Times real time", speed)}


def tables(result: Result) -> dict[str, Table]:
    settings, hours = result["settings"], result["hours"]
    rows = [["", "Hits", f"Hits within {DUE} s", "Median delay, s", "95th percentile, s"]]
    for kind, found in result["scenes"].items():
        shares = (f"{found[key] / found['words']:.1%}" for key in ("hits", "in_time"))
        rows.append(
            [_SCENES[kind], *shares, *(f"{found['delay'][k]:.2f}" for k in ("median", "95%"))]
        )
    rates = [len(draw["false"]) / hours for draw in result["draws"]]
    network = f"`{settings['model']}` ({result['neurons']})"
    method = (
        f"{network} at threshold {result['threshold']:.3f}, on {settings['split']} speakers; "
        f"{len(rates)} draws of {WORDS} Arabic words, each taught by {SHOTS} other speakers. Talk "
        f"beside a word is as loud and leaves no gap; talk under it is {scenes.UNDER_DB} dB below. "
        f"In {hours:.2f} hours of talk and noise there were {np.mean(rates):.2f} false triggers an "
        f"hour, and from {min(rates):.1f} to {max(rates):.1f} by draw."
    )
    speed = [[way, f"{times:,.0f}"] for way, times in result["times_real_time"].items()]
    timing = f"{network} on one thread, over {TIMED_SECONDS} s of sound; the median of 3 turns."
    return {
        "": Table("Words in a stream", rows, method),
        "speed": Table("Speed of listening", [["", "Times real time"], *speed], timing),
    }
