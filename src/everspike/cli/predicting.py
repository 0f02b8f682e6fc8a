"""The predict command."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from everspike.cli.options import AsJson, ModelPath, Threads, Threshold, Top
from everspike.cli.output import complain, say_prediction
from everspike.decoders.folders import find_files
from everspike.errors import InputError
from everspike.inputs.front_end import Classify
from everspike.model import Model, load


def _predict_file(model: Model, path: Path, classify: Classify, as_json: bool) -> None:
    quiet = True
    for answer in model.state.format.answers(path, classify):
        say_prediction(answer, as_json, path)
        quiet = False
    if quiet:
        complain(f"{path}: nothing was found in this recording", "note: ")


def predict(
    model: ModelPath,
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Files, or folders to search.")],
    top: Top = 1,
    threshold: Threshold = None,
    as_json: AsJson = False,
    early_exit: Annotated[
        float | None,
        Option(min=0, metavar="MARGIN", help="Stop at the step where one score leads by this."),
    ] = None,
    threads: Threads = 1,
) -> None:
    """Label each file. A long recording gets a timed label for each thing in it."""
    predictor, failed = load(model, threads), False
    predictor.state.bank.check_can_decide(top, threshold)
    classify = partial(predictor.classify, early_exit=early_exit, top=top, threshold=threshold)
    for found in find_files(paths, predictor.state.format.kind):
        try:
            if isinstance(found, InputError):
                raise found
            _predict_file(predictor, found, classify, as_json)
        except InputError as error:
            complain(str(error))
            failed = True
    if failed:
        raise Exit(1)
