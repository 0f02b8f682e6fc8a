"""An evaluation as one HTML page, which holds its own pictures and runs no script."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib import resources
from itertools import islice
from typing import Any

from everspike.errors import InputError
from everspike.inputs import Format, Sample
from everspike.model import charts

Evaluation = Mapping[str, Any]

MOST_PICTURES = 300
"""They go to the commonest confusions first, a few each."""
PICTURES_A_CONFUSION = 12


def _text(value: object) -> str:
    """A file's name need not be valid Unicode."""
    return escape(str(value).encode(errors="replace").decode())


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> str:
    """Cells are HTML. The first `names` columns hold text, and the others numbers."""

    def line(cells: Sequence[str], tag: str) -> str:
        kinds = ("" if column < names else ' class="number"' for column in range(len(cells)))
        return "".join(
            f"<{tag}{kind}>{cell}</{tag}>" for kind, cell in zip(kinds, cells, strict=True)
        )

    body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in rows)
    return f"<table><thead><tr>{line(heading, 'th')}</tr></thead><tbody>{body}</tbody></table>"


def _headline(found: Evaluation) -> str:
    known, mixed = found["known"], found["harmonic_mean"] is not None
    figures = {
        f"right, of {found['samples']:,} samples": found["accuracy"],
        "of base classes": found["base_accuracy"] if mixed else None,
        "of taught classes": found["new_accuracy"] if mixed else None,
        "right and known": known["hits"],
        f"of {known['negatives']:,} untaught samples pass": known["false_accepts"],
    }
    shown = (f"<li><b>{s:.1%}</b> {words}</li>" for words, s in figures.items() if s is not None)
    off = "<p><code>known</code> is off, so every sample gets a label: run calibrate.</p>"
    return f'<ul class="figures">{"".join(shown)}</ul>{off * (known["threshold"] is None)}'


def _openness(known: Evaluation) -> str:
    if not known["curve"]:
        return "<p>To see this, give samples of untaught things with <code>--negatives</code>.</p>"
    rows = (
        (_percent(point["false_accepts"]), _percent(point["hits"]), f"{point['threshold']:.4f}")
        for point in known["curve"]
    )
    table = _table(("False accepts", "Hits", "Threshold"), rows, names=0)
    return (
        "<p>A hit is both right and known. A false accept is an untaught sample that passes as "
        f'known.</p><div class="beside">{charts.curve(known["curve"], known)}{table}</div>'
    )


def _classes(found: Evaluation) -> str:
    usual: dict[str, str] = {}
    for each in found["confusions"]:
        usual.setdefault(each["truth"], f"{_text(each['label'])} ({each['count']:,})")
    ranked = sorted(found["classes"].items(), key=lambda item: item[1]["accuracy"])
    has_hits = found["known"]["threshold"] is not None
    rows = (
        (
            _text(name),
            usual.get(name, ""),
            f"{own['samples']:,}",
            f'{own["accuracy"]:.1%} <meter value="{own["accuracy"]:.3f}"></meter>',
            *[_percent(own["hits"])] * has_hits,
        )
        for name, own in ranked
    )
    heading = "Class", "Most often taken for", "Samples", "Right", *["Right and known"] * has_hits
    return f'<p>The worst come first.</p><div class="scroll">{_table(heading, rows, 2)}</div>'


def _matrix(found: Evaluation) -> str:
    counts = Counter(
        {(each["truth"], each["label"]): each["count"] for each in found["confusions"]}
    )
    for name, own in found["classes"].items():
        counts[name, name] = round(own["accuracy"] * own["samples"])
    return (
        "<p>A row is the true class, and a column the label given. A cell is as dark as its share "
        f'of the row.</p><div class="scroll">{charts.matrix(counts, _text)}</div>'
    )


def _figure(mistake: Evaluation, form: Format, classes: Mapping[str, Sequence[Sample]]) -> str:
    path = mistake["path"]
    try:
        sample = classes[mistake["truth"]][mistake["index"]] if path is None else path
        picture = charts.thumbnail(
            next(islice(form.examples(sample), mistake.get("take", 0), None)), form
        )
    except (LookupError, StopIteration, InputError):
        picture = "<p>No picture</p>"
    name = _text(path or f"sample {mistake['index']}")
    short = name.replace("\\", "/").rpartition("/")[2]
    caption = f"<figcaption>{short}<br>score {mistake['score']:.3f}</figcaption>"
    return f'<figure title="{name}">{picture}{caption}</figure>'


def _mistakes(
    found: Evaluation, form: Format, classes: Mapping[str, Sequence[Sample]]
) -> Iterator[str]:
    groups: dict[tuple[str, str], list[Evaluation]] = {}
    for each in sorted(found["mistakes"], key=lambda each: -each["score"]):
        groups.setdefault((each["truth"], each["label"]), []).append(each)
    room, hidden = MOST_PICTURES, list[Evaluation]()
    yield "<p>Each is shown as the model received it.</p>" if groups else "<p>There are none.</p>"
    yield '<div class="confusions">'
    for (truth, label), group in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])):
        shown = group[: min(PICTURES_A_CONFUSION, room)]
        room -= len(shown)
        hidden += group[len(shown) :]
        if shown:
            title = f"{_text(truth)} <i>taken for</i> {_text(label)} <i>({len(group):,})</i>"
            figures = "".join(_figure(each, form, classes) for each in shown)
            yield f'<div><h3>{title}</h3><div class="pictures">{figures}</div></div>'
    yield "</div>"
    if hidden:
        rows = (
            (*map(_text, (e["path"] or e["index"], e["truth"], e["label"])), f"{e['score']:.3f}")
            for e in hidden
        )
        table = _table(("Sample", "Class", "Taken for", "Score"), rows, 3)
        yield f"<details><summary>The other {len(hidden):,}</summary>{table}</details>"


def evaluation_page(
    evaluation: Evaluation,
    form: Format,
    classes: Mapping[str, Sequence[Sample]] | None = None,
    title: str = "",
) -> str:
    """`classes` holds the evaluated samples, and is read only for those that are not files."""
    sections = {
        "Hits against false accepts": _openness(evaluation["known"]),
        "Each class": _classes(evaluation),
        "Confusion matrix": _matrix(evaluation),
        "Mistakes": "".join(_mistakes(evaluation, form, classes or {})),
    }
    heading = _text(f"Evaluation of {title}" if title else "Evaluation")
    body = "".join(f"<h2>{name}</h2>\n{html}\n" for name, html in sections.items())
    start = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return f"{start}<title>{heading}</title>\n<h1>{heading}</h1>\n{_headline(evaluation)}\n{body}"
