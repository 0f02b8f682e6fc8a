"""Read a pretrained network from the Hugging Face hub or a folder. Nothing in it is ever run."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from everspike.errors import ModelError, require
from everspike.pretrained.checkpoint import WEIGHTS, Checkpoint
from everspike.pretrained.mobilenet import MobileNet
from everspike.pretrained.original import Original
from everspike.pretrained.resnet import ResNet

CARD = "README.md"
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DEFAULT = "mobilenet"
DEFAULT_NAME = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
DEFAULT_REVISION = "331fb803779522b685cf942e15f914fb6741c1eb"
"""Fixed, so that every device gets the same network, and one download serves for ever."""

ARCHITECTURES: dict[str, MobileNet | ResNet] = {
    "mobilenetv4_conv_small": MobileNet(
        (
            ((5, 5), (0, 3), (0, 3), (0, 3), (0, 3), (3, 0)),
            ((3, 3), (5, 5), (0, 5), (0, 5), (0, 3), (0, 3)),
        )
    ),
    "resnet18": ResNet((2, 2, 2, 2), (3, 3)),
    "resnet50": ResNet((3, 4, 6, 3), (1, 3, 1)),
}


class Origin(NamedTuple):
    name: str
    revision: str
    """The hub's commit, or for a folder the SHA-256 of its weights."""
    licence: str | None


def load(source: str) -> tuple[Original, Origin]:
    """`source` is a folder, or else "mobilenet" or a name on the hub."""
    local = Path(source, "config.json").is_file() if source == DEFAULT else Path(source).is_dir()
    source = DEFAULT_NAME if source == DEFAULT and not local else source
    fetch = (lambda name: Path(source, name)) if local else _from_hub(source)
    try:
        config = _settings(fetch("config.json"))
        architecture = _architecture(config)
        mean, deviation = _normalisation(config, fetch)
        if not (weights := fetch(WEIGHTS)).is_file():
            raise ModelError(f"has no {WEIGHTS}; other formats can run code, and are not read")
        checkpoint = Checkpoint(weights)
        layers, stages = architecture.read(checkpoint, "architecture" in config)
        checkpoint.check_used_up()
    except ModelError as error:
        raise ModelError(f"{source}: {error}") from None
    name, revision = source, weights.parent.name
    if local:
        with weights.open("rb") as file:
            revision = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        name = Path(source).resolve().name
    return Original(layers, stages, mean, deviation), Origin(name, revision, _licence(fetch(CARD)))


def _from_hub(name: str) -> Callable[[str], Path]:
    """Fetches a file when it is asked for, so that a refused model costs no large download.

    All come from one revision. A file that the hub lacks gets a path that does not exist.
    """
    hub = require("huggingface_hub", "photos")
    revision = DEFAULT_REVISION if name == DEFAULT_NAME else None

    def fetch(file: str) -> Path:
        nonlocal revision
        try:
            path = Path(hub.hf_hub_download(name, file, revision=revision))
        except Exception as error:  # The client and its HTTP library share no base class.
            unreached = isinstance(error, hub.errors.LocalEntryNotFoundError)
            if file == CARD or (isinstance(error, hub.errors.EntryNotFoundError) and not unreached):
                return Path(os.devnull, file)
            cause = " ".join(str(error).split())
            raise ModelError(f"is not a folder, and the hub gave no {file}: {cause:.200}") from None
        revision = path.parent.name
        return path

    return fetch


def _settings(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ModelError(f"has no {path.name}")
    try:
        settings = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        settings = None
    if not isinstance(settings, dict):
        raise ModelError(f"{path.name} is damaged")
    return settings


def _architecture(config: dict[str, Any]) -> MobileNet | ResNet:
    """timm names it. Transformers describes it, with options that its weights do not show."""
    name = str(config.get("architecture") or config.get("model_type") or "not named")
    options = "downsample_in_first_stage", "downsample_in_bottleneck", "model_args"
    changed = [option for option in options if config.get(option)]
    changed += ["another hidden_act"] * (config.get("hidden_act", "relu") != "relu")
    if name == "resnet":
        described = config.get("layer_type", "bottleneck"), config.get("depths", [3, 4, 6, 3])
        name = f"resnet of {described[0]} blocks, {described[1]} deep"
        if described == ("basic", [2, 2, 2, 2]):
            name = "resnet18"
        elif described == ("bottleneck", [3, 4, 6, 3]):
            name = "resnet50"
    if name not in ARCHITECTURES or changed:
        name += f" with {changed[0]}" if name in ARCHITECTURES else ""
        raise ModelError(
            f"its architecture is {name:.80}; only {', '.join(ARCHITECTURES)} can be converted"
        )
    return ARCHITECTURES[name]


def _normalisation(
    config: dict[str, Any], fetch: Callable[[str], Path]
) -> tuple[np.ndarray, np.ndarray]:
    stated, keys = config.get("pretrained_cfg", config), ("mean", "std")
    if "architecture" not in config and (path := fetch("preprocessor_config.json")).is_file():
        stated, keys = _settings(path), ("image_mean", "image_std")
        if stated.get("do_normalize") is False:
            return np.zeros(3), np.full(3, 255.0)
    try:
        values = np.array([*map(stated.get, keys, IMAGENET)], np.float64)
    except (TypeError, ValueError, AttributeError, OverflowError):
        values = np.empty(0)
    if values.shape != (2, 3) or not (
        ((values >= 0) & (values <= 1)).all() and values[1].min() > 1e-6
    ):
        raise ModelError(f"its {keys[0]} and {keys[1]} must each be three numbers from 0 to 1")
    return 255 * values[0], 255 * values[1]


def _licence(card: Path) -> str | None:
    """From the header of a model card."""
    text = card.read_text("utf-8", "replace") if card.is_file() else ""
    header = text.split("\n---")[0] if text.startswith("---") else ""
    found = re.search(r"^license:\s*(?:- )?[\"']?([\w.+-]{1,80})(?![\w:])", header, re.MULTILINE)
    return found[1] if found else None
