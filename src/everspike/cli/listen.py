"""Name the words that a microphone or a pipe brings."""

import os
import stat
import sys
from contextlib import suppress
from io import BufferedReader
from typing import Annotated, Any, cast

import numpy as np
from typer import Argument, Option

from everspike.cli.options import AsJson, ModelPath, Threads, Threshold
from everspike.cli.output import say, say_prediction
from everspike.decoders.live_sound import piped
from everspike.errors import InputError
from everspike.model import load
from everspike.phrases import counted, percent


def _is_piped() -> bool:
    """A terminal is not, and nor is the null device that a service has as its input."""
    try:
        mode = os.fstat(sys.stdin.fileno()).st_mode
    except (AttributeError, OSError):
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def listen(
    model: ModelPath,
    source: Annotated[
        str | None,
        Argument(metavar="[-]", help="Read standard input. A pipe or a file there implies it."),
    ] = None,
    device: Annotated[
        str | None, Option(help="The microphone: its number, or part of its name.")
    ] = None,
    rate: Annotated[int, Option(help="Of raw 16-bit samples on standard input.")] = 16_000,
    channels: Annotated[int, Option(min=1, max=64, help="Of those samples.")] = 1,
    threshold: Threshold = None,
    unknown: Annotated[
        bool, Option("--unknown", help="Also report sounds that resemble no class.")
    ] = False,
    as_json: AsJson = False,
    threads: Threads = 1,
) -> None:
    """Print a line for each word from the microphone, or from raw sound on standard input."""
    if source not in (None, "-"):
        raise InputError(f"{source}: listen takes live sound: use predict on a file")
    if source and device:
        raise InputError("choose one of --device and standard input")
    listener = load(model, threads)
    form = listener.state.format
    # The microphone opens only when it is read.
    chunks = form.live(int(device) if device and device.isdecimal() else device)
    # Before anyone speaks, this refuses a model without classes, and says if `known` is off.
    listener.classify([np.zeros(form.shape, np.uint8)], threshold=threshold)
    if source or (device is None and _is_piped()):
        chunks = piped(cast(BufferedReader, sys.stdin.buffer), rate, channels)
    with suppress(KeyboardInterrupt):
        for word in listener.stream(chunks, threshold=threshold):
            if unknown or word.known is not False:
                say_prediction(word, as_json)


def say_scored_recording(result: dict[str, Any]) -> None:
    """For `evaluate`, what `scoring.score` returned."""
    say(f"Hits            {percent(result['hit_rate'])} of {counted(result['words'], 'word')}")
    if result["hits"]:
        delays = result["median_delay"], result["longest_delay"]
        say("Delay           {:.2f} s at the median, and {:.2f} s at most".format(*delays))
    say(
        f"False triggers  {result['false_triggers_per_hour']:.1f} an hour: "
        f"{result['false_triggers']} in {result['seconds'] / 60:.1f} minutes"
    )
    for title, key in (("missed", "missed"), ("false trigger", "false")):
        for each in result[key]:
            say(title, f"{each['start']:.2f}-{each['end']:.2f} s", each["name"])
