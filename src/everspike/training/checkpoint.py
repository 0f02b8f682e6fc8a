"""What an interrupted run needs in order to go on."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from everspike.errors import ModelError
from everspike.storage import writing
from everspike.training.recipe import Recipe


def path_for(model: Path) -> Path:
    return model.with_name(f"{model.name}.checkpoint")


def write(path: Path, sources: Sequence[Path], recipe: Recipe, **parts: Any) -> None:
    with writing(path, force=True, sources=sources) as file:
        torch.save({"recipe": recipe.record(), **parts}, file)


def read(path: Path, asked: Recipe) -> tuple[Recipe, dict[str, Any]]:
    """The run's recipe and its other parts. A setting given anew must be the one that it had."""
    try:
        parts = torch.load(path, map_location="cpu", weights_only=True)
        saved, given, usual = parts.pop("recipe"), asked.record(), Recipe().record()
        changed = [name for name in given if given[name] not in (saved[name], usual[name])]
        recipe = asked if changed else asked.taking(saved, given)
    except (OSError, RuntimeError, pickle.UnpicklingError, EOFError, LookupError, TypeError):
        raise ModelError(f"{path}: the checkpoint is damaged; delete it to start again") from None
    if changed:
        raise ModelError(
            f"{path}: that run had {changed[0].replace('_', ' ')} = {saved[changed[0]]}; "
            "resume it with the same settings, or delete it to start again"
        )
    return recipe, parts
