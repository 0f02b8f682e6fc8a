"""The command line. Results go to standard output; progress and errors to standard error."""

import importlib
import logging
import os
import sys
from typing import Annotated

import typer

from everspike.cli.output import complain, say
from everspike.errors import EverspikeError
from everspike.version import __version__

COMMANDS = {
    "new": "teaching",
    "train": "workstation",
    "studio": "studio",
    "learn": "teaching",
    "calibrate": "calibrating",
    "predict": "predicting",
    "listen": "listen",
    "evaluate": "evaluating",
    "info": "card",
    "forget": "teaching",
    "rename": "teaching",
    "adapt": "unlabelled",
    "feedback": "unlabelled",
    "merge": "fleet",
    "rebase": "fleet",
    "update": "update",
    "export": "export",
    "demo": "workstation",
    "bench": "bench",
}
"""The module of each, which has a function of the command's name, or else a group named `app`."""


def _print_version(asked: bool) -> None:
    if asked:
        say(f"everspike {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Spiking neural networks that keep learning on the device."""


def _app(names: list[str]) -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module = importlib.import_module(f"everspike.cli.{COMMANDS[name]}")
        if hasattr(module, name):
            app.command()(getattr(module, name))
        else:
            app.add_typer(module.app, name=name)
    return app


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage(), "warning: " * (record.levelno >= logging.WARNING))


def main() -> None:
    log = logging.getLogger("everspike")
    log.handlers, log.propagate = [_Messages()], False
    # Under torchrun, the first process speaks for all.
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        # Start-up counts, so a command loads no other.
        _app([name for name in sys.argv[1:2] if name in COMMANDS] or [*COMMANDS])(
            prog_name="everspike"
        )
    except EverspikeError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
