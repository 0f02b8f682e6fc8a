"""The update command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everspike.cli.output import say, say_table, say_written
from everspike.phrases import counted, percent


def update(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model, which is only read.")],
    data: Annotated[
        Path, Argument(metavar="DATA", help="The new samples, with a subfolder for each class.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    old: Annotated[
        Path | None, Option(metavar="DATA", help="Samples of the classes that the model has.")
    ] = None,
    method: Annotated[
        str | None,
        Option(
            help="replay, der++, features, lwf, ewc, mas or finetune, or several joined by +.  "
            "[default: der++ with samples of every old class, else replay+lwf]"
        ),
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over DATA.  [default: 2]")] = None,
    seed: Annotated[int, Option(help="A seed gives the same model again.")] = 0,
    keep: Annotated[
        int | None,
        Option(
            min=0, metavar="N", help="Store N samples of each class in the file, for next time."
        ),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace an existing output.")] = False,
    device: Annotated[str, Option(help="As for train.")] = "auto",
) -> None:
    """Retrain a model's network on plenty of new data, keeping its classes."""
    from everspike.continual.update import update as run

    updated = run(
        model,
        data,
        output,
        old=old,
        method=method,
        epochs=epochs,
        seed=seed,
        keep=keep,
        force=force,
        device=device,
    )
    record = updated.state.training["update"]
    rows = [["Accuracy on held-out samples", "samples", "with learn", "after the update"]]
    for key in ("new", "old"):
        if part := record.get(key):
            title = f"{key} data, {counted(part['classes'], 'class')}"
            rows.append(
                [title, f"{part['samples']:,}", percent(part["before"]), percent(part["after"])]
            )
    say_table(rows)
    if part := record.get("unseen"):
        say(
            f"Carried over {counted(part['classes'], 'old class')} without samples. Loss in "
            f"the stress test: {100 * max(part['before'] - part['after'], 0):.0f} points."
        )
    if kept := sum(len(each.kept) for each in updated.state.bank.classes.values()):
        say(f"The file holds {counted(kept, 'sample')}; forget --kept-only removes them.")
    say_written(output, len(updated.classes))
