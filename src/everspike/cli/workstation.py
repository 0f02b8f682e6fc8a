"""The commands that need PyTorch. They import it only when they run."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from everspike.cli.output import counted, percent, say, say_table
from everspike.errors import InputError
from everspike.fewshot.safa import SafaSettings


def _sensor(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (size := re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text)):
        raise InputError(f"--sensor is a width and a height, such as 346x260, not '{text}'")
    return int(size[1]), int(size[2])


def train(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A folder with a subfolder for each class.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    minutes: Annotated[float | None, Option(help="Time for the whole run.  [default: 10]")] = None,
    epochs: Annotated[
        int | None, Option(help="Passes over the data, in place of --minutes.")
    ] = None,
    seed: Annotated[int, Option(help="With --epochs, a seed gives the same model again.")] = 0,
    backbone: Annotated[str, Option(help="small, vgg5 or vgg9.")] = "small",
    method: Annotated[str, Option(help="whitened, or safa for the paper's method.")] = "whitened",
    resume: Annotated[bool, Option("--resume", help="Go on with an interrupted run.")] = False,
    force: Annotated[bool, Option("--force", help="Replace an existing model.")] = False,
    start: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Start from this model's network.")
    ] = None,
    neuron: Annotated[str | None, Option(help="burst or lif.")] = None,
    steps: Annotated[int | None, Option(help="Time steps, or frames of events.")] = None,
    gradient: Annotated[
        str | None, Option(help="zeroth-order, zeroth-order-mean or surrogate.")
    ] = None,
    encoder: Annotated[str, Option(help="direct, rate, latency or phase.")] = "direct",
    rate_penalty: Annotated[float, Option(help="Trade accuracy for fewer spikes; try 40.")] = 0.0,
    batch_size: Annotated[int, Option(help="Over all processes together.")] = 64,
    size: Annotated[int | None, Option(help="The input's side in pixels, or mel bands.")] = None,
    mirror: Annotated[
        bool | None, Option("--mirror/--no-mirror", help="Whether a mirror image keeps its class.")
    ] = None,
    sensor: Annotated[str | None, Option(metavar="WxH", help="An event camera's size.")] = None,
    binning: Annotated[str, Option(help="Frames of equal event count, or time.")] = "count",
    alpha: Annotated[float, Option(help="safa: the projection's weight.")] = SafaSettings.alpha,
    eta: Annotated[float, Option(help="safa: the share of adaptive channels.")] = SafaSettings.eta,
    adaptive_gain: Annotated[
        float, Option(help="safa: regulation of adaptive channels.")
    ] = SafaSettings.adaptive_gain,
    stable_gain: Annotated[
        float, Option(help="safa: regulation of stable channels.")
    ] = SafaSettings.stable_gain,
) -> None:
    """Train a network on folders of images, sounds or event recordings."""
    from everspike import training

    recipe = training.Recipe(
        method=method,
        backbone=backbone,
        neuron=neuron,
        steps=steps,
        gradient=gradient,
        encoder=encoder,
        rate_penalty=rate_penalty,
        minutes=minutes,
        epochs=epochs,
        batch_size=batch_size,
        seed=seed,
        size=size,
        mirror=mirror,
        sensor=_sensor(sensor),
        binning=binning,
        safa=SafaSettings(alpha, eta, adaptive_gain, stable_gain),
    )
    model = training.train(data, output, recipe, start=start, resume=resume, force=force)
    if model is not None:
        record = model.state.training
        say(
            f"Held-out accuracy {percent(record['held_out_accuracy'])} on "
            f"{counted(record['held_out_samples'], 'sample')} "
            f"({percent(record['held_out_float_accuracy'])} before rounding to int8), "
            f"after {record['epochs']:g} epochs."
        )
        size_text = f"{output.stat().st_size / 1e6:.1f} MB"
        say(f"Wrote {output}: {counted(len(model.classes), 'class')}, {size_text}.")


def demo(
    out: Annotated[Path, Option(help="The folder for its files.")] = Path("everspike-demo"),
    epochs: Annotated[int, Option(help="Passes over the training digits.")] = 40,
) -> None:
    """Train on handwritten 0-5, then teach 6-9 from five examples each."""
    from everspike.demo import run

    story = run(out, epochs)
    say(f"Trained on 0-5, then learned 6-9 from five examples each in {story.learning_ms:.0f} ms.")
    keys = "base_accuracy", "new_accuracy", "accuracy"
    say_table(
        [
            [f"Accuracy on {story.before['samples']} unseen digits", "base 0-5", "new 6-9", "all"],
            ["before teaching", *(percent(story.before[key]) for key in keys)],
            ["after teaching", *(percent(story.after[key]) for key in keys)],
        ]
    )
    say(f"Picture: {story.picture}")
    say(f"Model:   {story.model}")
