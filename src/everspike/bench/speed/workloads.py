"""Small and large inputs for timing the device features, made from a subject's own samples.

taught/CLASS/  five examples of up to 20 classes, named t0, t1..., for the model to learn first
few/CLASS/     five other samples of one class
many/CLASS/    up to 25 other samples of each class
drifted/       those as a drifted sensor gives them, or for events as CSV
untaught/      up to 100 samples of further classes
large.*        a 12-megapixel JPEG, five minutes of sound, or a million events as CSV
stream.npy     that recording in memory
"""

import shutil
import wave
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

from everspike.bench.speed.subject import Subject
from everspike.errors import InputError

CLASSES, SHOTS, EACH, UNTAUGHT = 20, 5, 25, 100
PHOTO = 4000, 3000
RATE, SECONDS = 16_000, 300
EVENTS, EVENT_PAUSE = 1_000_000, 300_000
"""The pause between recordings is in microseconds."""


def _pictures(paths: Sequence[Path], folder: Path) -> None:
    for number, path in enumerate(paths):
        with Image.open(path) as picture:
            dimmed = picture.convert("RGB").point(lambda value: 0.4 * value)
        dimmed.save(folder / f"drifted/{number}.png", compress_level=1)
    with Image.open(paths[0]) as picture:
        large = np.asarray(picture.convert("RGB").resize(PHOTO, Image.Resampling.BICUBIC))
    grain = np.random.default_rng(0).integers(0, 12, (*PHOTO[::-1], 1), np.uint8)
    Image.fromarray(np.maximum(large, 12) - grain).save(folder / "large.jpg", quality=90)


def _write_sound(path: Path, samples: np.ndarray) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((32767 * samples.clip(-1, 1)).astype("<i2").tobytes())


def _sounds(paths: Sequence[Path], folder: Path) -> None:
    from everspike.inputs.sound.recording import Recording

    random, clips = np.random.default_rng(0), [Recording.of(path, RATE).whole() for path in paths]
    for number, clip in enumerate(clips):
        hissing = clip + random.normal(0, clip.std(), len(clip))
        _write_sound(folder / f"drifted/{number}.wav", hissing)
    spoken = [part for clip in random.permutation(len(clips)) for part in (clips[clip], [0] * RATE)]
    stream = np.resize(np.concatenate(spoken), SECONDS * RATE)
    stream = (stream + random.normal(0, 1e-3, len(stream))).astype(np.float32)
    _write_sound(folder / "large.wav", stream)
    np.save(folder / "stream.npy", stream)


def _write_events(path: Path, events: np.ndarray) -> None:
    columns = np.stack([events[name].astype(np.int64) for name in "txyp"], 1)
    lines = "%d,%d,%d,%d\n" * len(columns) % tuple(columns.ravel().tolist())
    path.write_text("t,x,y,p\n" + lines, "ascii")


def _events(paths: Sequence[Path], folder: Path) -> None:
    from everspike.inputs.events import read_events

    recordings, parts, count, start = [read_events(path)[0] for path in paths], [], 0, 0
    for number, events in enumerate(recordings):
        _write_events(folder / f"drifted/{number}.csv", events)
    for events in cycle(recordings):
        parts.append(moved := events.copy())
        moved["t"] += start - events["t"][0]
        count, start = count + len(events), moved["t"][-1] + EVENT_PAUSE
        if count >= EVENTS:
            break
    stream = np.concatenate(parts)[:EVENTS]
    _write_events(folder / "large.csv", stream)
    np.save(folder / "stream.npy", stream)


MAKERS: dict[str, Callable[[Sequence[Path], Path], None]] = {
    "image": _pictures,
    "sound": _sounds,
    "events": _events,
}


def lay_out(folder: Path, model: Path, data: Path) -> None:
    subject = Subject(model, data)
    full = {name: paths for name, paths in subject.classes.items() if len(paths) >= 2 * SHOTS}
    if len(full) < 3:
        raise InputError(f"{data}: timing needs three classes of {2 * SHOTS} samples")
    names = list(full)[: min(CLASSES, len(full) - max(1, len(full) // 5))]
    others = [path for name in full if name not in names for path in full[name][:EACH]]
    parts = {"untaught": others[:UNTAUGHT], "few/t0": full[names[0]][SHOTS : 2 * SHOTS]}
    for number, name in enumerate(names):
        parts |= {
            f"taught/t{number}": full[name][:SHOTS],
            f"many/t{number}": full[name][SHOTS:][:EACH],
        }
    for part, paths in parts.items():
        (folder / part).mkdir(parents=True)
        for number, path in enumerate(paths):
            shutil.copyfile(path, folder / part / f"{number}{path.suffix}")
    (folder / "drifted").mkdir()
    MAKERS[subject.model.state.format.kind](sorted(folder.glob("many/*/*")), folder)
