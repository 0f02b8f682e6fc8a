"""How quickly pictures are labelled, and in how much memory, against an earlier release."""

import json
import shutil
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from typer import Option

from everspike.bench.experiments._releases import ROUNDS, Earlier, compare, python
from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.inputs import ImageFormat

DRAWINGS = 2000
PHONE = (4032, 3024)

_WORKER = """
import json, sys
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
    work = lambda: [None for sample in samples if form.prepare(sample) is not None]
else:
    model = everspike.load(subject)
    work = lambda: [answer.label for answer in model.predict(samples)]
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
    earlier: Earlier,
) -> Result:
    work = store.file("samples", lambda path: _lay_out(path, data, photos, earlier))

    def one(case: str) -> dict[str, Any]:
        model = work / "model.espk"
        if case == "command":
            found = compare(earlier, work, None, model, work / "drawings")
        else:
            subject = json.dumps(_PHOTO_FIELDS) if _CASES[case].startswith("Preparing") else model
            found = compare(earlier, work, _WORKER, subject, work / case)
        before, after = (each.pop("answers") for each in found.values())
        for each in found.values():
            each["milliseconds"] /= len(after)
        if after[0] is not None:
            found["same_labels"] = sum(a == b for a, b in zip(before, after, strict=True))
        return {"samples": len(after), **found}

    return {"cases": {case: store.once("case", one, case=case) for case in _CASES}}


def _lay_out(work: Path, data: Path, photos: Path, earlier: Path) -> None:
    """Make each case's files, and a model that the earlier release teaches one alphabet."""
    for case in _CASES:
        (work / case).mkdir(parents=True)
    model = work / "model.espk"
    python(earlier, work, "-m", "everspike", "new", "symbols", "-o", model)
    python(earlier, work, "-m", "everspike", "learn", model, min(data.iterdir()))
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
