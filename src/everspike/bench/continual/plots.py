"""A result as pictures. Both show means over the seeds."""

from typing import Any

import numpy as np

from everspike.bench.continual import metrics
from everspike.bench.continual.tables import grouped
from everspike.bench.report import Plot, Result

COLUMNS = 6
MOST_LABELLED = 6
"""With more tasks than this, a matrix's cells are too small for numbers."""


def _matrices(result: Result, scenario: str) -> dict[str, np.ndarray]:
    return {
        name: 100 * np.array([run["matrix"] for run in runs], float).mean(0)
        for name, runs in grouped(result)[scenario].items()
    }


def progress(result: Result, scenario: str) -> Plot:
    def draw(figure: Any) -> None:
        axes, stages = figure.subplots(), range(1, len(result["tasks"]) + 1)
        ranked = sorted(_matrices(result, scenario).items(), key=lambda item: -item[1][-1].mean())
        for rank, (name, matrix) in enumerate(ranked):
            axes.plot(
                stages, metrics.so_far(matrix), "o-" if rank < 10 else "s--", ms=3, label=name
            )
        axes.set(xlabel="tasks learned", ylabel="accuracy on those tasks, %", xticks=stages)
        figure.legend(loc="outside right upper", frameon=False, fontsize="small")

    return Plot("Accuracy as tasks arrive", draw, height=3.8)


def matrices(result: Result, scenario: str) -> Plot:
    found = _matrices(result, scenario)
    rows = -(-len(found) // COLUMNS)

    def draw(figure: Any) -> None:
        for place, (name, matrix) in enumerate(found.items(), 1):
            axes = figure.add_subplot(rows, COLUMNS, place)
            axes.imshow(matrix, cmap="Blues", vmin=-10, vmax=100)
            axes.set_title(name, fontsize="small")
            axes.set_axis_off()
            for row, column in np.argwhere(np.isfinite(matrix) & (len(matrix) <= MOST_LABELLED)):
                value = matrix[row, column]
                colour = "white" if value > 55 else "black"
                axes.text(column, row, f"{value:.0f}", ha="center", va="center", size=7, c=colour)

    note = "Row i, column j: percent right on task j after training on task i."
    return Plot("Accuracy matrices", draw, note, height=1.85 * rows)
