"""What an interrupted run needs in order to go on."""

import pickle
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import torch

from everspike.errors import ModelError
from everspike.fewshot.safa import SafaSettings
from everspike.storage import writing
from everspike.training.recipe import Recipe


def path_for(model: Path) -> Path:
    return model.with_name(f"{model.name}.checkpoint")


def write(path: Path, sources: Sequence[Path], recipe: Recipe, **parts: Any) -> None:
    with writing(path, force=True, sources=sources) as file:
        torch.save({"recipe": asdict(recipe), **parts}, file)


def read(path: Path, asked: Recipe) -> tuple[Recipe, dict[str, Any]]:
    """The run's recipe and its other parts. A setting given anew must be the one that it had."""
    try:
        parts = torch.load(path, map_location="cpu", weights_only=True)
        saved = parts.pop("recipe")
        recipe = Recipe(**{**saved, "safa": SafaSettings(**saved["safa"])})
    except (OSError, RuntimeError, pickle.UnpicklingError, EOFError, LookupError, TypeError):
        raise ModelError(f"{path}: the checkpoint is damaged; delete it to start again") from None
    for name in (field.name for field in fields(Recipe)):
        if getattr(asked, name) not in (getattr(recipe, name), getattr(Recipe(), name)):
            raise ModelError(
                f"{path}: that run had {name.replace('_', ' ')} = {getattr(recipe, name)}; "
                "resume it with the same settings, or delete it to start again"
            )
    return recipe, parts
