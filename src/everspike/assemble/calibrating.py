"""Fit the head, the gain and the threshold of `known`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, dataclass, replace

import numpy as np

from everspike.answers import Prediction
from everspike.assemble import validation
from everspike.assemble.extractor import Extractor
from everspike.assemble.refitting import count_examples, refit
from everspike.assemble.validation import WRONG, Validation, threshold_for
from everspike.bank import Bank, Calibration, Head
from everspike.errors import InputError
from everspike.graph import Readout
from everspike.inputs import Format, Sample
from everspike.modelfile.state import State

KNOWN_IS_OFF = "`known` is off, so every sample gets a label: run calibrate to turn it on"
FEWEST_SAMPLES = 30
"""Held-out samples that a threshold needs when nobody asked for one."""
FALSE_ACCEPTS = 0.05
QUANTILES = 50
UNFAMILIAR_PHOTOS = 1.7
"""How many times as noisy a class of photos is if the network did not train on it."""


@dataclass(frozen=True)
class Aim:
    """What the threshold is for: one of these, or else the default rate of false accepts."""

    false_accepts: float | None = None
    per_hour: float | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if sum(each is not None for each in astuple(self)) > 1:
            raise InputError("choose one of --false-accepts, --per-hour and --threshold")
        if self.false_accepts is not None and not 0 < self.false_accepts < 1:
            raise InputError("--false-accepts is a share between 0 and 1, such as 0.05")
        if self.per_hour is not None and not 0 < self.per_hour < 1e6:
            raise InputError("--per-hour must be above 0")


@dataclass(frozen=True)
class Outlook:
    """What to expect of a calibrated model. The rates are estimates from its own samples."""

    threshold: float
    hit_rate: float | None
    """The share of new samples of its classes that will be both right and known."""
    false_accepts: float | None
    examples: int
    negatives: int
    """0 if each example stood for an untaught thing, with its own class left out."""
    refitted: bool
    """Whether the head was refitted, which moves every score."""
    hours: float | None = None
    """Of background, if the threshold was set by the hour."""
    loosest: float | None = None
    """The lower threshold that the negatives alone asked for, if it let look-alikes through."""


def base_hits(hits: np.ndarray) -> tuple[float, ...]:
    quantiles = np.quantile(hits, (np.arange(QUANTILES) + 0.5) / QUANTILES, method="nearest")
    return tuple(round(score, 4) for score in quantiles.tolist())


def from_held_out(
    form: Format, bank: Bank, features: np.ndarray, columns: np.ndarray
) -> Calibration:
    """For a new model, from the integer features of held-out samples and their places in
    `bank.names`. As many taught samples fall below the threshold as untaught ones reach it."""
    unfamiliar = UNFAMILIAR_PHOTOS if form.takes_photos else 1
    noise = unfamiliar * validation.noise(bank, features, columns) if bank.method.whitens else 0.0
    plain = Calibration(noise)
    scores = replace(bank, calibration=plain).scores(features)
    hits, stand_ins = validation.hits_and_stand_ins(scores, columns)
    found = replace(plain, base_hits=base_hits(hits))
    if len(columns) < FEWEST_SAMPLES or len(bank.classes) < 2:
        return found
    return replace(found, known_score=float(np.median([scores.max(1), stand_ins])))


def calibrate(
    state: State, extractor: Extractor, groups: Mapping[str, list[Sample]], aim: Aim
) -> tuple[Bank, Outlook]:
    """`groups` holds samples of untaught things. Without any, the bank's own negatives serve."""
    bank, form = state.bank, state.format
    bank.check_can_decide(1, aim.threshold)
    if groups and aim.per_hour is None:
        examples = {g: (e for each in groups[g] for e in form.examples(each)) for g in groups}
        records = {g: extractor.records(examples[g], taught=False) for g in groups}
        bank = replace(bank, negatives=records)
    recordings = [sample for group in groups.values() for sample in group]
    if aim.per_hour is not None and not recordings:
        raise InputError(
            "--per-hour needs recordings of the background: give them with --negatives"
        )

    def triggers(fitted: Bank) -> tuple[np.ndarray, float]:
        def classify(prepared: Iterable[np.ndarray]) -> list[Prediction]:
            return fitted.decide(extractor.features(prepared), threshold=WRONG)

        heard = [form.triggers(recording, classify) for recording in recordings]
        scores = [each.score for windows, _ in heard for each in classify(windows)]
        return np.array(scores), sum(seconds for _, seconds in heard) / 3600

    return fit(bank, state.network.readout, aim, triggers, form.flattery)


def fit(
    bank: Bank,
    readout: Readout,
    aim: Aim,
    triggers: Callable[[Bank], tuple[np.ndarray, float]] | None = None,
    flattery: float = 1,
) -> tuple[Bank, Outlook]:
    """From the bank's own records. A given threshold is for today's scores, so the head stays.

    For a rate by the hour, `triggers` gives a bank's scores on the background, and its hours.
    """
    threshold, hours, loosest = aim.threshold, None, None
    fitted, found = refit(bank, readout, keep_head=threshold is not None)
    found = found.sobered(flattery)
    strangers = found.strangers
    if aim.per_hour is not None and triggers is not None:
        scores, hours = triggers(fitted)
        if not len(scores):
            raise InputError(
                "nothing in these recordings could trigger: record a busier background"
            )
        threshold = threshold_for(scores, aim.per_hour * hours)
    elif threshold is None:
        rate = FALSE_ACCEPTS if aim.false_accepts is None else aim.false_accepts
        if len(strangers) * rate < 1:
            raise InputError(
                f"{rate:.1%} false accepts cannot be told from {len(strangers)} samples: give "
                f"--negatives with at least {np.ceil(1 / rate):.0f} samples of untaught things"
            )
        threshold, loosest = found.threshold(rate), found.loosest(rate)
    outlook = Outlook(
        threshold,
        hit_rate=_hit_rate(bank, found.hits, threshold),
        false_accepts=float(np.mean(strangers >= threshold))
        if len(strangers) and not hours
        else None,
        examples=count_examples(bank),
        negatives=len(found.negatives),
        refitted=_moved(bank.head, fitted.head),
        hours=hours,
        loosest=None if loosest == threshold else loosest,
    )
    return replace(fitted, calibration=replace(fitted.calibration, known_score=threshold)), outlook


def for_new_model(bank: Bank, readout: Readout) -> tuple[Bank, Validation]:
    """As `fit` by default, but with too few examples `known` stays off."""
    fitted, found = refit(bank, readout)
    enough = len(found.stand_ins) * FALSE_ACCEPTS >= 1
    threshold = found.threshold(FALSE_ACCEPTS) if enough else None
    samples = fitted.calibration.samples * enough
    calibration = replace(fitted.calibration, known_score=threshold, samples=samples)
    return replace(fitted, calibration=calibration), found


def _moved(old: Head, new: Head) -> bool:
    return not all(map(np.array_equal, old.to_file().values(), new.to_file().values()))


def _hit_rate(bank: Bank, hits: np.ndarray, threshold: float) -> float | None:
    """Base classes and taught ones count by their numbers."""
    base = sum(lessons.base is not None for lessons in bank.classes.values())
    parts = (hits, len(bank.classes) - base), (np.array(bank.calibration.base_hits), base)
    rates = [
        (np.mean(each >= threshold), classes) for each, classes in parts if len(each) * classes
    ]
    if not rates:
        return None
    return float(np.average([rate for rate, _ in rates], weights=[count for _, count in rates]))


def advice(bank: Bank) -> str | None:
    """One line, if calibrating would help now."""
    if bank.calibration.known_score is None:
        return KNOWN_IS_OFF
    fitted = bank.calibration.samples - sum(map(len, bank.negatives.values()))
    if bank.calibration.samples and count_examples(bank) > 1.5 * fitted:
        return "the model has learned much since it was calibrated: run calibrate again"
    return None
