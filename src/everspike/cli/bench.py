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


def _show(tables: Iterable["Table"], out: Path) -> None:
    for table in tables:
        say(table.title)
        say_table(table.rows)
        say()
    say(f"Wrote {out / 'result.json'} and {out / 'report.html'}")
