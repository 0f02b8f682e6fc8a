"""Merge what several devices were taught and told."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path

from everspike import storage
from everspike.bank import Bank
from everspike.bank.union import Union
from everspike.errors import InputError, ModelError
from everspike.fleet.dumps import Dump, read_dump
from everspike.model import Model, load
from everspike.model.sources import Location
from everspike.model.teaching import case_twins
from everspike.phrases import counted, listed

log = logging.getLogger("everspike")


def merge(
    models: Iterable[Model | Location],
    output: Location | None = None,
    *,
    force: bool = False,
    report: Callable[[str], None] = log.info,
) -> Model:
    """The union of models of one network and of firmware's dumps, saved to any `output`.

    A device's adaptation stays its own: the result has one only if `output` is one of the files,
    and that file had one. `report` gets a line about what each model added.
    """
    given = [] if isinstance(models, str | PathLike) else [*models]
    if not given:
        raise InputError("expected a list of models to merge")
    if output is None:
        return _merged(given, report)
    target, paths = Path(output), [Path(each) for each in given if not isinstance(each, Model)]
    own = any(storage.same_file(path, target) for path in paths) and read_dump(target) is None
    storage.check_target(target, force or own)
    with storage.locked(target) if own else nullcontext():
        merged = _merged(given, report)
        if own:
            device = load(target)
            device.state = replace(device.state, bank=merged.state.bank)
            device.sources += merged.sources
            merged = device
        merged.save(target, force=force)
    return merged


def _opened(given: list[Model | Location]) -> Iterator[tuple[str, Model | Dump, list[Path]]]:
    """One at a time: each one's name, its contents, and the files that those are from."""
    for number, each in enumerate(given, 1):
        if isinstance(each, Model):
            yield f"model {number}", each, each.sources
        else:
            yield str(each), read_dump(Path(each)) or load(each), [Path(each)]


def _add(union: Union, name: str, found: Model | Dump) -> Counter[str]:
    if isinstance(found, Dump):
        if found.damaged:
            log.warning(f"{name}: its last save is damaged, so the one before it was merged")
        return union.add_classes(found.classes)
    try:
        return union.add(found.state.bank)
    except ModelError as error:
        raise ModelError(f"{name}: {error}") from None


def _merged(given: list[Model | Location], report: Callable[[str], None]) -> Model:
    union, sources, first, state = Union(), list[Path](), None, None
    for name, found, paths in _opened(given):
        identity = found.identity if isinstance(found, Dump) else found.state.identity
        first = first or (identity, name)
        if identity != first[0]:
            raise ModelError(
                f"{name}: has another network than {first[1]}, so their classes cannot be "
                "compared: move one onto the other's network with rebase"
            )
        parts = [counted(count, noun) for noun, count in _add(union, name, found).items() if count]
        report(f"{name}: added {', '.join(parts) or 'nothing new'}")
        state = state or (found.state if isinstance(found, Model) else None)
        sources += paths
    if state is None:
        raise InputError("a dump holds no network: also give the model that was exported")
    bank = union.bank()
    if union.dropped:
        report(f"Left out as retired: {listed(union.dropped)}")
    _warn(bank, len(union.calibrations))
    return Model(replace(state, bank=bank, adaptation=None), sources=sources)


def _warn(bank: Bank, calibrations: int) -> None:
    taught = set[bytes]().union(*(each.taught_digests() for each in bank.classes.values()))
    for names, marks in sorted(bank.shared(taught).items()):
        log.warning(f"{counted(len(marks), 'example')} taught under several names: {listed(names)}")
    for note in case_twins(Bank(bank.head), bank):
        log.warning(note)
    if calibrations > 1:
        log.warning(
            "the models were calibrated differently, and the result has the calibration that rests "
            "on the most samples: run calibrate on it"
        )
