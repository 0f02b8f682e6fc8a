"""The evaluate command."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from everspike import storage
from everspike.cli.listen import say_scored_recording
from everspike.cli.options import AsJson, Force, ModelPath, Negatives, Threads
from everspike.cli.output import say, say_energy, say_json, say_table
from everspike.errors import InputError
from everspike.model import load
from everspike.modelfile import files
from everspike.phrases import counted, percent

CORES = min(os.cpu_count() or 1, 8)
MOST_ROWS = 10


def _say_worst(
    title: str, heading: list[str], rows: list[list[str]], most: int = MOST_ROWS
) -> None:
    if rows:
        say()
        say(title + f" (the first {most} of {len(rows):,}; --json has all)" * (len(rows) > most))
        say_table([heading, *rows[:most]])


def _say_known(known: dict[str, Any]) -> None:
    say()
    if known["threshold"] is None:
        say("`known` is off: run calibrate to turn it on.")
    else:
        accepts = f", and {percent(known['false_accepts'])} of the negatives pass"
        say(
            f"At the threshold of {known['threshold']:.3f}, {percent(known['hits'])} are both "
            f"right and known{accepts * (known['negatives'] > 0)}."
        )
    rows = [
        [percent(each["false_accepts"]), percent(each["hits"]), f"{each['threshold']:.3f}"]
        for each in known["curve"]
    ]
    title = f"Against {counted(known['negatives'], 'negative')}"
    _say_worst(title, ["false accepts", "hits", "threshold"], rows)


def _say_evaluation(result: dict[str, Any]) -> None:
    for title, prefix in (("All classes", ""), ("Base classes", "base_"), ("New classes", "new_")):
        samples = counted(result[f"{prefix}samples"], "sample")
        say(f"{title:<14}{percent(result[f'{prefix}accuracy']):>7}  of {samples}")
    say(f"{'Harmonic mean':<14}{percent(result['harmonic_mean']):>7}")
    _say_known(result["known"])
    classes = [
        [name, f"{each['samples']:,}", percent(each["accuracy"]), percent(each["hits"])]
        for name, each in sorted(result["classes"].items(), key=lambda item: item[1]["accuracy"])
    ]
    _say_worst("Classes, worst first", ["class", "samples", "right", "and known"], classes, 25)
    confusions = [[c["truth"], c["label"], f"{c['count']:,}"] for c in result["confusions"]]
    _say_worst("Commonest confusions", ["class", "taken for", "times"], confusions)
    mistakes = [
        [each["path"], each["label"], f"{each['score']:.3f}"]
        for each in sorted(result["mistakes"], key=lambda each: -each["score"])
    ]
    _say_worst("Mistakes, most confident first", ["file", "taken for", "score"], mistakes)
    say()
    say_energy(result["energy"])


def evaluate(
    model: ModelPath,
    data: Annotated[
        Path,
        Argument(
            metavar="DATA", help="A folder with a subfolder for each class, or a long recording."
        ),
    ],
    labels: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="The recording's Audacity labels. By default, its name + .txt."
        ),
    ] = None,
    negatives: Negatives = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page that shows the mistakes.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
    skip_unknown: Annotated[
        bool, Option("--skip-unknown", help="Leave out classes that the model lacks.")
    ] = False,
    threads: Threads = CORES,
) -> None:
    """Measure accuracy, mistakes and false accepts, and estimate energy."""
    if report is not None:
        if storage.same_file(report, model) or data.is_file():
            raise InputError("--report needs a folder of classes, and a file of its own")
        storage.check_target(report, force)
    judged = load(model, threads)
    result = judged.evaluate(data, negatives or (), labels=labels, skip_unknown=skip_unknown)
    if report is not None:
        from everspike.model.page import evaluation_page

        page = evaluation_page(result, judged.state.format, title=model.name)
        with files.replacing(report, force=force, sources=[model, data]) as file:
            file.write(page.encode("utf-8", "backslashreplace"))
    if as_json:
        say_json(result)
    elif "false_triggers" in result:
        say_scored_recording(result)
    else:
        _say_evaluation(result)
