"""The commands that need PyTorch. They import it only when they run."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from everspike.cli.output import say, say_table, say_written
from everspike.errors import InputError
from everspike.fewshot.safa import SafaSettings
from everspike.phrases import counted, percent

if TYPE_CHECKING:
    from everspike.model import Model


def _sensor(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (size := re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text)):
        raise InputError(f"--sensor is a width and a height, such as 346x260, not '{text}'")
    return int(size[1]), int(size[2])


CONVERSION_SETTINGS = "size", "spikes", "epochs", "minutes", "seed"


def _is_pretrained(start: str) -> bool:
    """A folder, or a name on the hub. Anything else is taken for a model file."""
    named = start == "mobilenet" or re.fullmatch(r"\w[\w.-]*/[\w.-]+(?<!\.espk)", start, re.I)
    return Path(start).is_dir() or bool(named and not Path(start).exists())


def _say_written(output: Path, model: "Model") -> None:
    if model.state.bank.calibration.known_score is None:
        say("`known` is off, as too few samples could be held out: run calibrate to turn it on.")
    say_written(output, len(model.classes))


def _convert(context: typer.Context, data: Path, output: Path, start: str, force: bool) -> None:
    given: dict[str, Any] = {}
    for option in context.command.params:
        name = option.name or ""
        unset = context.params[name] in (option.default, ())
        if unset or name in ("data", "output", "start", "force"):
            continue
        if name not in CONVERSION_SETTINGS:
            advice = ": use --spikes" * (name == "rate_penalty")
            raise InputError(f"{option.opts[0]} does not apply to a pretrained network{advice}")
        given[name] = context.params[name]

    from everspike import pretrained

    model = pretrained.convert(data, output, start, pretrained.Settings(**given), force=force)
    record = model.state.training
    if record["held_out_accuracy"] is not None:
        photos = counted(record["held_out_samples"], "photo")
        say(f"Cross-validated accuracy {percent(record['held_out_accuracy'])} on {photos}.")
    if record.get("hit_rate") is not None:
        say(
            f"Of photos like these, about {record['hit_rate']:.0%} should be right and known, "
            f"while {record['false_accepts']:.0%} of untaught things pass. "
            "calibrate --negatives does better."
        )
    if not record["whitened"]:
        say("Whitening is off: there are too few photos for it, or it did not help.")
    _say_written(output, model)


def train(
    context: typer.Context,
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A folder with a subfolder for each class.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    minutes: Annotated[float | None, Option(help="Time for the whole run.  [default: 10]")] = None,
    epochs: Annotated[
        int | None, Option(help="Passes over the data, in place of --minutes.")
    ] = None,
    seed: Annotated[int, Option(help="With --epochs, a seed gives the same model again.")] = 0,
    backbone: Annotated[
        str | None,
        Option(help="The network, or module:Name. By default, the data and minutes choose."),
    ] = None,
    method: Annotated[
        str, Option(help="whitened, safa, means, closer, or module:Class.")
    ] = "whitened",
    resume: Annotated[bool, Option("--resume", help="Go on with an interrupted run.")] = False,
    force: Annotated[bool, Option("--force", help="Replace an existing model.")] = False,
    device: Annotated[str, Option(help="cpu, cuda, or auto: a GPU if one works.")] = "auto",
    start: Annotated[
        str | None,
        Option(
            "--from",
            metavar="MODEL",
            help="Start from a model file, or convert a pretrained network: mobilenet, a folder, "
            "or a name on the Hugging Face hub such as timm/resnet18.a1_in1k. That one is "
            "fine-tuned only if --minutes or --epochs is given.",
        ),
    ] = None,
    spikes: Annotated[
        float | None, Option(help="Pretrained: a neuron's mean spikes for a photo.")
    ] = None,
    neuron: Annotated[str | None, Option(help="burst, lif, or module:Name.")] = None,
    steps: Annotated[int | None, Option(help="Time steps, or frames of events.")] = None,
    gradient: Annotated[
        str | None, Option(help="zeroth-order, zeroth-order-mean or surrogate.")
    ] = None,
    encoder: Annotated[str, Option(help="direct, rate, latency or phase.")] = "direct",
    rate_penalty: Annotated[float, Option(help="Trade accuracy for fewer spikes; try 40.")] = 0.0,
    batch_size: Annotated[int | None, Option(help="Over all processes; 64 or 128 if left.")] = None,
    size: Annotated[int | None, Option(help="The input's side in pixels, or mel bands.")] = None,
    mirror: Annotated[
        bool | None, Option("--mirror/--no-mirror", help="Whether a mirror image keeps its class.")
    ] = None,
    background: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Sound: recordings of the place to mix in. May be repeated."),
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
    if start is not None and _is_pretrained(start):
        _convert(context, data, output, start, force)
        return
    if spikes is not None:
        raise InputError("--spikes is for a pretrained network: use --rate-penalty")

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
    model = training.train(
        data,
        output,
        recipe,
        start=start,
        background=background or (),
        resume=resume,
        force=force,
        device=device,
    )
    if model is None:
        return
    record = model.state.training
    if record["held_out_samples"]:
        say(
            f"Held-out accuracy {percent(record['held_out_accuracy'])} on "
            f"{counted(record['held_out_samples'], 'sample')} "
            f"({percent(record['held_out_float_accuracy'])} before rounding to int8), "
            f"after {record['epochs']:g} epochs."
        )
    else:
        say("Accuracy is unmeasured: holding out a recording takes two of a class.")
    _say_written(output, model)


def demo(
    out: Annotated[Path, Option(help="The folder for its files.")] = Path("everspike-demo"),
    epochs: Annotated[int, Option(help="Passes over the training digits.")] = 40,
    force: Annotated[bool, Option("--force", help="Replace an earlier demo's files.")] = False,
) -> None:
    """Train on handwritten 0-5, then teach 6-9 from five examples each."""
    from everspike.demo import run

    story = run(out, epochs, force)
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
