"""The calibrate command."""

from typing import Annotated

from typer import Option

from everspike.assemble.calibrating import Outlook
from everspike.cli.options import Force, ModelPath, Negatives, Output, Threads
from everspike.cli.output import say
from everspike.model import editing
from everspike.phrases import counted, percent


def say_outlook(outlook: Outlook) -> None:
    if outlook.refitted:
        say(f"Refitted the head on {counted(outlook.examples, 'example')}.")
    basis = f" from {counted(outlook.negatives, 'negative')}" * (outlook.negatives > 0)
    if outlook.hours is not None:
        basis = f" from {60 * outlook.hours:,.1f} minutes of background"
    say(f"The threshold is {outlook.threshold:.3f}{basis}.")
    if outlook.loosest is not None:
        say(
            "The negatives are unlike the classes, so it was raised to keep out things that "
            "resemble them. If only things like the negatives will be shown, use --threshold "
            f"{outlook.loosest:.3f}."
        )
    if outlook.hit_rate is None:
        say("The model stores no examples to estimate its hit rate from: evaluate measures it.")
    else:
        say(
            f"Expect about {outlook.hit_rate:.0%} of samples like the examples to be right and "
            "known. That is an estimate; evaluate measures it."
        )
    if outlook.false_accepts is not None:
        source = "the negatives" if outlook.negatives else "the classes (--negatives does better)"
        say(f"Expect {percent(outlook.false_accepts)} false accepts of things like {source}.")


def calibrate(
    model: ModelPath,
    negatives: Negatives = None,
    false_accepts: Annotated[
        float | None,
        Option(metavar="SHARE", help="Of untaught things that may pass.  [default: 0.05]"),
    ] = None,
    per_hour: Annotated[
        float | None,
        Option(metavar="N", help="False triggers an hour, where the negatives are recordings."),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="X", help="Set this threshold, and leave the head as it is.")
    ] = None,
    output: Output = None,
    force: Force = False,
    threads: Threads = 1,
) -> None:
    """Refit the head and the threshold of `known`."""
    with editing(model, output, threads, force=force) as edited:
        outlook = edited.calibrate(
            negatives or (), false_accepts=false_accepts, per_hour=per_hour, threshold=threshold
        )
    say_outlook(outlook)
