"""Retrain a shipped model on new classes, from its file alone, and keep the classes that it has."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from everspike.continual.methods import describe
from everspike.continual.update import rebuilding, retraining
from everspike.continual.update.stock import Source, gather
from everspike.errors import InputError, ModelError
from everspike.model import Model, load
from everspike.model.container import MAX_BYTES
from everspike.storage import locked

__all__ = ["update"]


def update(
    model: str | PathLike[str],
    data: Source,
    output: str | PathLike[str],
    *,
    old: Source | None = None,
    method: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    keep: int | None = None,
    force: bool = False,
) -> Model:
    """Write the updated model to `output`. The file `model` is only read.

    `data` and `old` are folders of classes, or samples by class name. `keep` is how many samples of
    each class the new file should hold; without it, the file holds those that `model` does.
    """
    target, epochs = Path(output), retraining.EPOCHS if epochs is None else epochs
    if epochs < 1 or not 0 <= seed < 2**32 or (keep or 0) < 0:
        raise InputError("epochs must be at least 1, and the seed and keep at least 0")
    before = load(model)
    _check_target(Path(model), target, force)
    recipe = retraining.recipe_of(before.state, model)
    methods = retraining.choose(method) if method else None
    stock = gather(before.state, data, old, seed, target.parent)
    if keep and stock.bytes_kept(keep) > MAX_BYTES / 2:
        raise InputError(f"{keep:,} samples of each class would not fit in a model file")
    methods = methods or retraining.choose(retraining.default(stock))
    backbone = retraining.retrain(before, recipe, stock, methods, epochs, seed)
    state = rebuilding.rebuild(before, backbone, recipe, stock)
    state.training["update"] |= {
        "method": describe(methods),
        "epochs": epochs,
        "seed": seed,
    }
    after = Model(state)
    if keep is not None:
        after = Model(replace(state, kept=stock.chosen(after, keep)))
    with locked(target):
        _check_target(Path(model), target, force)
        after.save(target)
    return after


def _check_target(model: Path, target: Path, force: bool) -> None:
    if target.is_dir() or not target.parent.is_dir():
        raise ModelError(f"{target}: a model needs a file name in a folder that exists")
    if target.exists() and model.exists() and target.samefile(model):
        raise ModelError(f"{target}: an update cannot be undone, so it needs a file of its own")
    if target.exists() and not force:
        raise ModelError(f"{target}: already exists; use --force to replace it")
