"""Retrain a shipped model on new classes, from its file alone, and keep the classes that it has."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from everspike import storage
from everspike.continual.methods import describe
from everspike.continual.update import rebuilding, retraining
from everspike.continual.update.stock import gather
from everspike.errors import InputError, ModelError
from everspike.model import Model, load
from everspike.modelfile.container import MAX_BYTES
from everspike.nn import devices
from everspike.progress import log
from everspike.training.sources import Source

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
    device: str = "auto",
) -> Model:
    """Write the updated model to `output`. The file `model` is only read.

    `data` and `old` are what `train` takes. `keep` is how many samples of each class the new file
    should hold; without it, the file holds those that `model` does.
    """
    target, epochs = Path(output), retraining.EPOCHS if epochs is None else epochs
    if epochs < 1 or not 0 <= seed < 2**32 or (keep or 0) < 0:
        raise InputError("epochs must be at least 1, and the seed and keep at least 0")
    before = load(model).state
    if storage.same_file(target, Path(model)):
        raise ModelError(f"{target}: an update cannot be undone, so it needs a file of its own")
    storage.check_target(target, force)
    methods, processor = retraining.choose(method) if method else None, devices.choose(device)
    stock = gather(before, data, old, seed, target.parent)
    if keep and stock.bytes_kept(keep) > MAX_BYTES / 2:
        raise InputError(f"{keep:,} samples of each class would not fit in a model file")
    if before.adaptation is not None:
        log.warning(
            f"{model} is adapted to one sensor's drift, and that becomes a permanent part of "
            f"{target}. If this data comes from another sensor, run adapt --reset first."
        )
    methods = methods or retraining.choose(retraining.default(stock))
    network = retraining.retrain(before, stock, methods, epochs, seed, processor)
    state = rebuilding.rebuild(before, network, stock)
    state.training["update"] |= {"method": describe(methods), "epochs": epochs, "seed": seed}
    if keep is not None:
        bank, chosen = state.bank, stock.chosen(state, keep).items()
        state = state.with_bank(bank.with_classes({n: replace(bank[n], kept=k) for n, k in chosen}))
    after = Model(state, sources=[Path(model)])
    after.save(target, force=force)
    return after
