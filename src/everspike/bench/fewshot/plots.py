"""A few-shot result as pictures."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from everspike.bench.fewshot.tables import ACCURACIES
from everspike.bench.report import Plot

MOST_CELLS = 200
"""Along a side of the confusion matrix. With more classes, neighbours share a cell."""


def _line(
    axes: Any, stages: Sequence[Mapping[str, Any]], key: str, scale: float, **style: Any
) -> None:
    """The mean over draws, in a band of their range."""
    numbers = [number for number, stage in enumerate(stages) if key in stage]
    values = scale * np.array([stages[number][key] for number in numbers])
    (line,) = axes.plot(numbers, values.mean(1), marker=".", **style)
    axes.fill_between(
        numbers, values.min(1), values.max(1), color=line.get_color(), alpha=0.15, lw=0
    )
    axes.set_xlabel("Increment")
    axes.locator_params("x", integer=True)


def _curves(methods: Sequence[Mapping[str, Any]], figure: Any) -> None:
    panels = figure.subplots(2, 2).ravel()
    for axes, (key, title) in zip(panels, ACCURACIES.items(), strict=True):
        axes.set(title=title, ylabel="%")
        for index, method in enumerate(methods):
            look = {"color": f"C{index - 1}", "lw": 1.2} if index else {"color": "black", "lw": 2}
            _line(axes, method["increments"], key, 100, label=method["title"], **look)
    floor = f"No learning ({methods[0]['title']})"
    _line(panels[0], methods[0]["increments"], "floor", 100, label=floor, color="black", ls=":")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def _confusion(method: Mapping[str, Any], classes: Sequence[int], figure: Any) -> None:
    count, (truths, given, samples) = sum(classes), np.array(method["confusion"])
    cells = min(count, MOST_CELLS)
    matrix = np.zeros((cells, cells))
    np.add.at(matrix, (truths * cells // count, given * cells // count), samples)
    axes, shares = figure.subplots(), matrix / matrix.sum(1, keepdims=True)
    shown = axes.imshow(shares, "Blues", "log", vmin=0.005, vmax=1, extent=(0, count, count, 0))
    for line in (axes.axhline, axes.axvline):
        line(classes[0], color="C3", lw=0.8)
    axes.set(xlabel="Label given", ylabel="True class")
    figure.colorbar(shown, format="%g", label="Share of the class's samples")


def _groups(method: Mapping[str, Any]) -> list[str]:
    keys = method["increments"][0]
    return [key.removesuffix("_threshold") for key in keys if key.endswith("_threshold")]


def _channels(method: Mapping[str, Any], figure: Any) -> None:
    titles = {"threshold": ("Mean threshold", 1), "rate": ("Mean firing rate, %", 100)}
    for axes, (key, (title, scale)) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for group in _groups(method):
            _line(axes, method["increments"], f"{group}_{key}", scale, label=group)
        axes.set_title(title)
        axes.legend()


def plots(result: Mapping[str, Any]) -> list[Plot]:
    methods = list(result["methods"].values())
    found = [
        Plot("Accuracy", partial(_curves, methods), "Bands span the draws of shots.", 7.5),
        Plot(
            f"{methods[0]['title']}: confusion after the last increment",
            partial(_confusion, methods[0], result["classes"]),
            "The first draw. Classes stand in order of arrival; red lines mark the first new one.",
            6,
        ),
    ]
    for method in methods:
        if groups := _groups(method):
            title = f"{method['title']}: {' and '.join(groups)} channels"
            found.append(Plot(title, partial(_channels, method)))
    return found
