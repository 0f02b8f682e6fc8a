"""Write files as commands for the example firmware's serial port."""

import argparse
import sys
from collections.abc import Iterator

from everspike.errors import EverspikeError
from everspike.export.firmware.commands import command, teaching, values
from everspike.model import load, sources


def _commands(given: argparse.Namespace) -> Iterator[bytes]:
    form = load(given.model).state.format
    for name, samples in sources.by_class(given.learn or {}, form.kind).items():
        yield from teaching(form, name, samples)
    for verb in "predict", "listen":
        paths = getattr(given, verb)
        for path in sources.all_files(paths, form.kind) if paths else ():
            yield command(verb, values(form, path))
    yield b"classes\nquit\n"


def main() -> None:
    parser = argparse.ArgumentParser("python -m everspike.export.firmware", description=__doc__)
    parser.add_argument("model", help="the model that was exported")
    parser.add_argument("--learn", metavar="DATA", help="a folder for each class")
    parser.add_argument("--predict", nargs="+", metavar="PATH", help="samples")
    parser.add_argument("--listen", nargs="+", metavar="PATH", help="long recordings")
    try:
        sys.stdout.buffer.write(b"".join(_commands(parser.parse_args())))
    except EverspikeError as error:
        sys.stdout.buffer.write(b"quit\n")  # or the firmware would wait for ever
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
