"""A benchmark's two files: result.json with every figure, and report.html to read."""

import base64
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple

from everspike.bench.provenance import circumstances as circumstances
from everspike.errors import require
from everspike.storage import writing

Result = dict[str, Any]
Rows = list[list[str]]


class Table(NamedTuple):
    title: str
    rows: Rows
    """The first is the heading."""
    note: str = ""


class Plot(NamedTuple):
    title: str
    draw: Callable[[Any], None]
    """Fills an empty Matplotlib figure."""
    note: str = ""
    height: float = 3.4
    """In inches, at a width of ten."""

    def picture(self) -> str:
        """An SVG drawing as a data address, so that the page needs no other file."""
        # Names are users' text, in which a dollar sign is no formula.
        style = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
        with require("matplotlib", "bench").rc_context(style):
            figure = require("matplotlib.figure", "bench").Figure((10, self.height))
            figure.set_layout_engine("constrained")
            self.draw(figure)
            figure.savefig(drawing := io.BytesIO(), format="svg", dpi=150)
        return f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"


def plain(value: Any) -> Any:
    """For JSON: a dataclass, a NumPy value, or a path, of which only the last name is kept."""
    if isinstance(value, Path):
        return value.name
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value.tolist()


def as_json(value: object) -> str:
    return json.dumps(value, default=plain) + "\n"


def normalised(result: Result) -> Result:
    """As it will be read back."""
    return json.loads(as_json(result))


def read(path: Path) -> Any:
    return json.loads(path.read_text("utf-8"))


def write(folder: Path, title: str, result: Result, parts: Sequence[Table | Plot]) -> None:
    """`result` holds "settings" and the circumstances, beside the benchmark's own figures."""
    with writing(folder / "result.json", force=True) as file:
        file.write(as_json(result).encode())
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    template = require("jinja2", "bench").Template(source, autoescape=True)
    page = template.render(title=title, result=result, parts=parts)
    with writing(folder / "report.html", force=True) as file:
        file.write(page.encode("utf-8", "backslashreplace"))
