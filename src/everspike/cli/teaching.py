"""The commands that start a model and change its classes."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everspike import starters
from everspike.assemble import calibrating
from everspike.cli.options import Force, ModelPath, NewModel, Output, Threads
from everspike.cli.output import say
from everspike.errors import InputError
from everspike.model import Model, editing
from everspike.model.sources import Classes, all_files
from everspike.phrases import counted

log = logging.getLogger("everspike")


def _has(model: Model) -> str:
    return f"The model has {counted(len(model.classes), 'class')}."


def new(
    starter: Annotated[str, Argument(metavar="STARTER", help=", ".join(starters.NAMES) + ".")],
    output: NewModel,
    force: Force = False,
) -> None:
    """Start a model that is trained already and has no classes yet."""
    starters.new(starter).save(output, force=force)
    say(f"Saved {output}, with no classes yet: teach it some with learn.")


def _lessons(paths: list[Path], name: str | None, kind: str) -> Classes:
    if name is not None:
        return {name: all_files(paths, kind)}
    if len(paths) > 1 or paths[0].is_file():
        raise InputError(f"{paths[0]}: give one folder of class folders, or files and --name NAME")
    return paths[0]


def learn(
    model: ModelPath,
    paths: Annotated[
        list[Path],
        Argument(
            metavar="DATA | FILE...",
            help="A folder with a subfolder for each class or, with --name, one class's examples.",
            readable=False,
        ),
    ],
    name: Annotated[str | None, Option(help="The class of the files given.")] = None,
    keep: Annotated[
        bool, Option("--keep", help="Also store the samples in the model, for rebase and update.")
    ] = False,
    output: Output = None,
    force: Force = False,
    threads: Threads = 1,
    noisy: Annotated[
        bool, Option("--noisy", help="Take sounds whose noise will harm the other classes.")
    ] = False,
) -> None:
    """Teach new classes, or give existing ones more examples."""
    with editing(model, output, threads, force=force) as learner:
        added = learner.learn_classes(
            _lessons(paths, name, learner.state.format.kind), keep=keep, noisy=noisy
        )
    examples, classes = sum(added.values()), sum(count > 0 for count in added.values())
    say(f"Learned {counted(examples, 'example')} of {counted(classes, 'class')}. {_has(learner)}")
    if note := calibrating.advice(learner.state.bank):
        log.info(f"note: {note}")


def forget(
    model: ModelPath,
    names: Annotated[
        list[str] | None,
        Argument(metavar="NAME... | FILE...", help="Classes to remove or, with --example, files."),
    ] = None,
    example: Annotated[
        bool, Option("--example", help="Remove these files' examples, and keep their classes.")
    ] = False,
    name: Annotated[str | None, Option(help="With --example: from this class alone.")] = None,
    retire: Annotated[bool, Option("--retire", help="And let no merge bring them back.")] = False,
    base: Annotated[bool, Option("--base", help="Allow removing base classes.")] = False,
    taught_only: Annotated[
        bool, Option("--taught-only", help="Keep base classes, and drop what learn added to them.")
    ] = False,
    kept_only: Annotated[
        bool,
        Option(
            "--kept-only", help="Keep the classes, and drop the samples kept of them, or of all."
        ),
    ] = False,
    negatives: Annotated[
        bool, Option("--negatives", help="Drop what calibrate stored of untaught things.")
    ] = False,
    output: Output = None,
    force: Force = False,
) -> None:
    """Remove classes, or single examples."""
    names = names or []
    if example + base + taught_only + kept_only + negatives > 1:
        raise InputError("choose one of --example, --base, --taught-only, --kept-only, --negatives")
    if (name is not None and not example) or (retire and (kept_only or negatives)):
        raise InputError("--name goes with --example, and --retire with classes or examples")
    if bool(names) == negatives and not kept_only:
        raise InputError("name the classes to forget, or give --example FILE or --negatives alone")
    with editing(model, output, force=force) as edited:
        if example:
            files, within = all_files(names, edited.state.format.kind), [name] if name else []
            lost = edited.forget_examples(files, *within, retire=retire)
            parts = [f"{counted(count, 'example')} of '{held}'" for held, count in lost.items()]
            message = f"Forgot {', '.join(parts)}. {_has(edited)}"
        elif kept_only:
            message = f"Dropped {counted(edited.forget_kept(*names), 'kept sample')}."
        elif negatives:
            message = f"Dropped {counted(edited.forget_negatives(), 'negative')}."
        else:
            edited.forget(*names, base=base, taught_only=taught_only, retire=retire)
            message = _has(edited)
    say(message)


def rename(
    model: ModelPath,
    old: Annotated[str, Argument(metavar="OLD", help="A class.")],
    new: Annotated[str, Argument(metavar="NEW", help="Its new name.")],
    output: Output = None,
    force: Force = False,
) -> None:
    """Give a class another name."""
    with editing(model, output, force=force) as edited:
        edited.rename(old, new)
    say(f"Renamed '{old}' to '{new}'.")
