"""The benchmark commands: one for each experiment, made from its settings when it is asked for."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_origin

import typer
from typer import Option
from typer.core import TyperGroup

from everspike.cli.output import say, say_table

if TYPE_CHECKING:
    from everspike.bench.report import Table

_COMMON = {
    "out": Annotated[Path, Option(help="The folder for the runs, the result and the report.")],
    "most_runs": Annotated[
        int | None, Option(min=0, help="Stop after this many new runs. Repeat to go on.")
    ],
    "force": Annotated[
        bool, Option("--force", help="Replace a result or report that no benchmark wrote.")
    ],
}


class _Experiments(TyperGroup):
    def get_command(self, context: Any, name: str) -> Any:
        from everspike.bench import experiments

        if name in self.commands and name not in experiments.names():
            return self.commands[name]
        _, *settings = inspect.signature(experiments.find(name).measure).parameters.values()
        settings = [
            each
            if get_origin(each.annotation) is Annotated
            else each.replace(annotation=Annotated[each.annotation, Option()])
            for each in settings
        ]
        defaults = {"out": Path(f"everspike-{name}"), "most_runs": None, "force": False}
        settings += [
            inspect.Parameter(
                key, inspect.Parameter.KEYWORD_ONLY, default=defaults[key], annotation=kind
            )
            for key, kind in _COMMON.items()
        ]

        def command(**given: Any) -> None:
            _run(name, **given)

        command.__signature__ = inspect.Signature(settings)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in settings}
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(name, help=experiments.find(name).__doc__)(command)
        return typer.main.get_command(single)

    def format_commands(self, context: Any, formatter: Any) -> None:
        from everspike.bench import experiments

        with formatter.section("Experiments"):
            formatter.write_dl([(name, experiments.about(name)) for name in experiments.names()])


app = typer.Typer(
    cls=_Experiments, help="Measure Everspike.", no_args_is_help=True, rich_markup_mode=None
)


def _run(name: str, out: Path, **given: Any) -> None:
    from everspike.bench import experiments, harness, store

    try:
        result = harness.run(name, out, **given)
    except store.Paused as remaining:
        say(f"Stopped before the run '{remaining}'. Repeat the command to go on.")
        return
    _show(experiments.find(name).tables(result).values(), out)


@app.command()
def fewshot(
    dataset: Annotated[
        str, typer.Argument(metavar="DATASET", help="A protocol such as cifar100, or folder.")
    ],
    data: Annotated[Path, Option(help="The folder that holds the data, or should receive it.")],
    out: Annotated[Path, Option(help="The folder for the networks and the results.")],
    splits: Annotated[Path | None, Option(help="The folder of the standard lists.")] = None,
    method: Annotated[
        list[str] | None, Option(help="Repeat for several, or say all.  [default: whitened]")
    ] = None,
    preset: Annotated[str | None, Option(help="paper: SAFA-SNN's own recipe.")] = None,
    backbone: Annotated[str | None, Option(help="As for train.")] = None,
    neuron: Annotated[str | None, Option(help="burst or lif, for every method.")] = None,
    minutes: Annotated[float | None, Option(help="For each network.  [default: 10]")] = None,
    epochs: Annotated[int | None, Option(help="For each network, in place of --minutes.")] = None,
    batch_size: Annotated[int | None, Option(help="As for train.")] = None,
    seed: Annotated[int, Option(help="For the networks and the drawn shots.")] = 0,
    draws: Annotated[int, Option(help="Draws of shots.")] = 5,
    ablation: Annotated[
        bool, Option("--ablation", help="Switch SAFA-SNN's parts, and try 1 to 50 shots.")
    ] = False,
    validation: Annotated[
        bool, Option("--validation", help="Use base training data alone, to choose settings.")
    ] = False,
) -> None:
    """Learn classes from a few examples, increment by increment, beside published methods."""
    from everspike.bench.fewshot import Settings, load_protocol, run

    methods = tuple(method or ())
    settings = Settings(
        dataset,
        methods,
        preset,
        backbone,
        neuron,
        minutes,
        epochs,
        batch_size,
        seed,
        draws,
        ablation,
        validation,
    )
    protocol = load_protocol(settings, data, splits)
    say_table(protocol.summary())
    say("The first draw is the standard list." if protocol.listed else "Shots are drawn by seed.")
    say()
    _show(run(settings, protocol, out), out)


def _show(tables: Iterable["Table"], out: Path) -> None:
    for table in tables:
        say(table.title)
        say_table(table.rows)
        say()
    say(f"Wrote {out / 'result.json'} and {out / 'report.html'}")
