"""The predict command."""

from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from everspike.cli.options import AsJson, ModelPath, Threads, Threshold, Top
from everspike.cli.output import complain, say_prediction
from everspike.decoders.folders import find_files
from everspike.errors import InputError
from everspike.model import load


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
    form = predictor.state.format
    for path, answer in form.answer_each(find_files(paths, form.kind), classify):
        if answer is None:
            complain(f"{path}: nothing was found in this recording", "note: ")
        elif isinstance(answer, InputError):
            complain(str(answer))
            failed = True
        else:
            say_prediction(answer, as_json, path)
    if failed:
        raise Exit(1)
