"""The evaluation page's drawings, as inline SVG and pictures."""

import base64
import io
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from everspike.inputs import Format

THUMBNAIL_SIDE = 128
POLARITIES = (255, 150, 0), (0, 105, 255)
LONGEST_NAME = 28
MOST_NAMED = 100
"""Beyond this many classes, the matrix shrinks to one screen and names a cell only on hovering."""
LEFT, TOP, WIDTH, HEIGHT = 56, 12, 400, 260
"""Of the curve's plot, in pixels."""


def picture(frames: np.ndarray, form: Format) -> tuple[bytes, str]:
    """A prepared sample as a small image file, and its media type.

    Sound has its pitch upwards. Events are summed over their frames, in a colour for each polarity.
    """
    from PIL import Image

    pixels = frames[0]
    if form.kind != "image":
        total = frames.sum(0, dtype=np.float64)
        total /= max(total.max(), 1)
        shades = total[::-1] * 255 if form.kind == "sound" else np.sqrt(total) @ POLARITIES
        pixels = shades.astype(np.uint8)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    kind, file = "png" if max(image.size) <= THUMBNAIL_SIDE else "jpeg", io.BytesIO()
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    image.save(file, kind)
    return file.getvalue(), f"image/{kind}"


def thumbnail(frames: np.ndarray, form: Format) -> str:
    data, kind = picture(frames, form)
    coarse = ' class="coarse"' * (kind == "image/png")
    return f'<img alt=""{coarse} src="data:{kind};base64,{base64.b64encode(data).decode()}">'


def curve(points: Sequence[Mapping[str, Any]], own: Mapping[str, Any]) -> str:
    """Hits against false accepts, and where the model's `own` threshold lies."""
    widest = 0.5 if (own["false_accepts"] or 0) <= 0.5 else 1.0

    def place(point: Mapping[str, Any]) -> tuple[float, float]:
        across, up = point["false_accepts"] / widest, point["hits"]
        return round(LEFT + WIDTH * across, 1), round(TOP + HEIGHT * (1 - up), 1)

    parts, bottom = [], TOP + HEIGHT
    for share in np.linspace(0, 1, 6):
        x, y = place({"false_accepts": share * widest, "hits": share})
        parts.append(
            f'<path class="rule" d="M{x} {TOP}V{bottom}M{LEFT} {y}h{WIDTH}"/>'
            f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{share * widest:.0%}</text>'
            f'<text x="{LEFT - 6}" y="{y + 4}" text-anchor="end">{share:.0%}</text>'
        )
    places = [*map(place, points)]
    parts.append(f'<polyline class="line" points="{" ".join(f"{x},{y}" for x, y in places)}"/>')
    parts += [f'<circle class="right" cx="{x}" cy="{y}" r="3"/>' for x, y in places]
    if own["threshold"] is not None:
        x, y = place(own)
        anchor, shift = ("start", 8) if x < LEFT + WIDTH / 2 else ("end", -8)
        parts.append(
            f'<circle class="wrong" cx="{x}" cy="{y}" r="5"/>'
            f'<text x="{x + shift}" y="{y + (18 if y < bottom - 24 else -10)}" '
            f'text-anchor="{anchor}">the model\'s threshold, {own["threshold"]:.4f}</text>'
        )
    parts.append(
        f'<text x="{LEFT + WIDTH / 2}" y="{bottom + 34}" text-anchor="middle">False accepts</text>'
        f'<text transform="translate(12 {TOP + HEIGHT / 2}) rotate(-90)" text-anchor="middle">'
        "Hits</text>"
    )
    return _svg(LEFT + WIDTH + 24, bottom + 40, "Hits against false accepts", parts)


def matrix(counts: Mapping[tuple[str, str], int], text: Callable[[str], str]) -> str:
    """From counts by (truth, label). `text` makes a name safe. Empty cells take no room."""
    names, totals = sorted({name for pair in counts for name in pair}), Counter[str]()
    for (truth, _), count in counts.items():
        totals[truth] += count
    named = len(names) <= MOST_NAMED
    cell = 28 if len(names) <= 30 else 12 if named else max(900 // len(names), 2)
    margin = 7 * min(max(map(len, names)), LONGEST_NAME) + 10 if named else 1
    at, side = {name: margin + n * cell for n, name in enumerate(names)}, len(names) * cell
    parts = [f'<path class="rule" d="M{margin} {margin}h{side}v{side}h-{side}z"/>']
    for name in names * named:
        short = text(name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…")
        middle = at[name] + cell / 2 + 4
        parts.append(
            f'<path class="rule" opacity=".5" '
            f'd="M{margin} {at[name]}h{side}M{at[name]} {margin}v{side}"/>'
            f'<text x="{margin - 5}" y="{middle}" text-anchor="end">{short}</text>'
            f'<text transform="translate({middle} {margin - 5}) rotate(-90)">{short}</text>'
        )
    for (truth, label), count in counts.items():
        if not count:
            continue
        x, y, depth = at[label], at[truth], 0.2 + 0.8 * count / totals[truth]
        parts.append(
            f'<rect class="{"right" if truth == label else "wrong"}" x="{x}" y="{y}" '
            f'width="{cell}" height="{cell}" opacity="{depth:.2f}"><title>{text(truth)} taken for '
            f"{text(label)}: {count:,} of {totals[truth]:,}</title></rect>"
        )
        if cell > 20:
            kind = "count light" if depth > 0.7 else "count"
            parts.append(f'<text class="{kind}" x="{x + cell / 2}" y="{y + 18}">{count}</text>')
    return _svg(margin + side + 1, margin + side + 1, "Confusion matrix", parts)


def _svg(width: int, height: int, label: str, parts: Sequence[str]) -> str:
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    return f'<svg role="img" aria-label="{label}" {size}>{"".join(parts)}</svg>'
