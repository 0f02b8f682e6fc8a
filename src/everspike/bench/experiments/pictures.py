"""How quickly pictures are labelled, and in how much memory, against an earlier release."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Annotated, Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from typer import Option

import everspike
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.inputs import ImageFormat

DRAWINGS = 2000
PHONE = (4032, 3024)
ROUNDS = 3

# Each release runs this in a process of its own. It uses only names that both have.
_WORKER = """
import json, sys, time
from pathlib import Path
import numpy as np
import everspike
from everspike.inputs import FORMATS

subject, samples = sys.argv[1], sorted(Path(sys.argv[2]).iterdir())
if samples[0].suffix == ".npy":
    samples = list(np.load(samples[0]))
if subject.startswith("{"):
    known = FORMATS["image"].__dataclass_fields__
    form = FORMATS["image"](**{k: v for k, v in json.loads(subject).items() if k in known})
    work = lambda samples: [None for sample in samples if form.prepare(sample) is not None]
else:
    model = everspike.load(subject)
    work = lambda samples: [answer.label for answer in model.predict(samples)]
work(samples[:1])
start = time.perf_counter()
labels = work(samples)
seconds = time.perf_counter() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([seconds, int(peak.split()[1]) * 1024 / 1e6, labels]))
"""
_PHOTO_FIELDS = {"height": 224, "width": 224, "quick": True, "srgb": True}
_CASES = {
    "drawings": "`model.predict`, Omniglot drawings",
    "command": f"`everspike predict` on a folder of {DRAWINGS:,} of them, with start-up",
    "pages": "`model.predict`, photographed drawings, 640 x 480 JPEG",
    "phone-pages": "`model.predict`, photographed drawings, 12-megapixel JPEG",
    "clear": "`model.predict`, a transparent 48-megapixel PNG",
    "phone-photos": "Preparing for 224 pixels: 12-megapixel JPEG",
    "small-photos": "Preparing for 224 pixels: small photos",
    "camera": "Preparing for 224 pixels: 1920 x 1080 array",
}


def measure(
    store: Store,
    data: Annotated[Path, Option(help="Omniglot's images_evaluation.")],
    photos: Annotated[Path, Option(help="A folder of small photos.")],
    earlier: Annotated[Path, Option(help="The folder that holds the earlier release's package.")],
) -> Result:
    work = store.file("samples", lambda path: _lay_out(path, data, photos, earlier))
    releases = {"earlier": earlier, "now": Path(everspike.__file__).parents[1]}

    def compare(case: str) -> dict[str, Any]:
        # The releases take turns, so that a busy moment on the machine slows both.
        turns = [[_run(case, work, source) for source in releases.values()] for _ in range(ROUNDS)]
        before, after = (labels for _, _, labels in turns[0])
        found: dict[str, Any] = {"samples": len(after)}
        if after[0] is not None:
            found["same_labels"] = sum(a == b for a, b in zip(before, after, strict=True))
        for name, runs in zip(releases, zip(*turns, strict=True), strict=True):
            milliseconds = median(run[0] for run in runs) * 1000 / len(after)
            found[name] = {"milliseconds": milliseconds, "megabytes": runs[-1][1]}
        return found

    return {"cases": {case: store.once("case", compare, case=case) for case in _CASES}}


def _python(source: Path, work: Path, *arguments: object) -> str:
    """Run a release with its bytecode cached, as an installed one has it."""
    command = [sys.executable, *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": ""}
    environment["PYTHONPYCACHEPREFIX"] = str(work / "bytecode")
    return subprocess.check_output(command, env=environment, text=True)


def _run(case: str, work: Path, source: Path) -> tuple[float, float | None, list[str | None]]:
    """The seconds for all samples, the process's peak megabytes, and the labels."""
    model = work / "model.espk"
    if case == "command":
        start = perf_counter()
        printed = _python(source, work, "-m", "everspike", "predict", model, work / "drawings")
        return perf_counter() - start, None, [line.split("\t")[1] for line in printed.splitlines()]
    subject = json.dumps(_PHOTO_FIELDS) if _CASES[case].startswith("Preparing") else model
    return tuple(json.loads(_python(source, work, "-c", _WORKER, subject, work / case)))


def _lay_out(work: Path, data: Path, photos: Path, earlier: Path) -> None:
    """Make each case's files, and a model that the earlier release teaches one alphabet."""
    for case in _CASES:
        (work / case).mkdir(parents=True)
    model = work / "model.espk"
    _python(earlier, work, "-m", "everspike", "new", "symbols", "-o", model)
    _python(earlier, work, "-m", "everspike", "learn", model, min(data.iterdir()))
    drawings, random = sorted(data.rglob("*.png")), np.random.default_rng(0)
    drawings = drawings[:: max(len(drawings) // DRAWINGS, 1)][:DRAWINGS]
    small = sorted(path for path in photos.rglob("*.*") if path.is_file())[::5][:200]
    for case, paths in (("drawings", drawings), ("small-photos", small)):
        for number, path in enumerate(paths):
            shutil.copy(path, work / case / f"{number:04}{path.suffix}")
    for number, path in enumerate(drawings[::40]):
        page = ImageOps.colorize(Image.open(path).convert("L"), "#304090", "#b0b0a8")
        page = ImageOps.expand(page, (60, 32), "#b0b0a8")
        _shoot(page, (640, 480), work / "pages" / f"{number:02}.jpg", random)
        if number < 3:
            _shoot(page, PHONE, work / "phone-pages" / f"{number}.jpg", random)
    for number, path in enumerate(small[::70]):
        _shoot(Image.open(path).convert("RGB"), PHONE, work / f"phone-photos/{number}.jpg", random)
    frames = [ImageFormat(270, 480).prepare(path)[0] for path in small[:8]]
    np.save(work / "camera/frames.npy", np.stack(frames).repeat(4, 1).repeat(4, 2))
    clear = Image.new("RGBA", (8000, 6000))
    ImageDraw.Draw(clear).line([(900, 900), (7000, 2000), (4000, 5000)], "red", 200)
    clear.save(work / "clear/0.png", compress_level=1)


def _shoot(
    scene: Image.Image, size: tuple[int, int], path: Path, random: np.random.Generator
) -> None:
    """Save a scene as a camera would: with falling light and grain, and a tag to turn it."""
    lying = scene.resize(size[::-1], Image.Resampling.BILINEAR).transpose(Image.Transpose.ROTATE_90)
    light = np.linspace(1, 0.8, size[0], dtype=np.float32)[:, None]
    pixels = np.asarray(lying) * light + 3 * random.standard_normal((*size[::-1], 1), np.float32)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=93, exif=exif)


def tables(result: Result) -> dict[str, Table]:
    rows = [["", "Earlier, ms", "Now, ms", "Times as fast", "Earlier, MB", "Now, MB", "Same label"]]
    for case, found in result["cases"].items():
        both = found["earlier"], found["now"]
        before, after = (each["milliseconds"] for each in both)
        memory = [f"{each['megabytes']:.0f}" if each["megabytes"] else "-" for each in both]
        same = (
            f"{found['same_labels']:,} of {found['samples']:,}" if "same_labels" in found else "-"
        )
        rows.append(
            [_CASES[case], f"{before:.2f}", f"{after:.2f}", f"{before / after:.1f}", *memory, same]
        )
    method = (
        f"Time for one picture on one thread, the median of {ROUNDS} turns, and the peak memory of "
        "the process. The network is the symbols starter (one-step bursts). The photographs of "
        "drawings and the 12-megapixel files are simulated."
    )
    return {"": Table("Reading pictures", rows, method)}
