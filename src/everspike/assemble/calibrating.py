"""Fit the head, the gain and the threshold of `known`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, dataclass, replace

import numpy as np

from everspike.answers import Prediction
from everspike.assemble import whitening
from everspike.assemble.extractor import Extractor
from everspike.bank import Bank, Calibration, Head, Records
from everspike.errors import InputError
from everspike.graph import Readout
from everspike.inputs import Sample
from everspike.modelfile.state import State

KNOWN_IS_OFF = "`known` is off, so every sample gets a label: run calibrate to turn it on"
FEWEST_SAMPLES = 30
"""Held-out samples that a threshold needs when nobody asked for one."""
FEWEST_REPEATS = 8
"""Examples beyond the first of each class that whitening needs."""
FALSE_ACCEPTS = 0.05
FOLDS = 5
RANK = 256
QUANTILES = 50
WRONG = -2.0
"""The score of a sample that got another class's label: no threshold makes it a hit."""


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


def threshold_for(untaught: np.ndarray, passing: float) -> float:
    """The lowest threshold that at most `passing` of these scores reach."""
    ranked = np.sort(untaught.astype(np.float32))[::-1]
    return float(np.nextafter(ranked[min(int(passing), len(ranked) - 1)], np.float32(np.inf)))


def _hits_and_rivals(scores: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without its own class, a sample stands for one that was never taught."""
    own = np.arange(scores.shape[1]) == columns[:, None]
    hits = np.where(scores.argmax(1) == columns, scores.max(1), WRONG)
    return hits, np.where(own, WRONG, scores).max(1)


def _noise(bank: Bank, features: np.ndarray, columns: np.ndarray) -> float:
    means = np.stack([*map(bank.mean, bank.names)])
    scatter = np.square(bank.head(features) - means[columns]).sum(1).mean()
    return min(float(scatter / (np.square(means).sum(1).mean() + 1e-9)), 1e6)


def from_held_out(bank: Bank, features: np.ndarray, columns: np.ndarray) -> Calibration:
    """For a new model, from the integer features of held-out samples and their places in
    `bank.names`. As many taught samples fall below the threshold as untaught ones reach it."""
    plain = Calibration(_noise(bank, features, columns) if bank.method.whitens else 0.0)
    scores = replace(bank, calibration=plain).scores(features)
    hits, rivals = _hits_and_rivals(scores, columns)
    quantiles = np.quantile(hits, (np.arange(QUANTILES) + 0.5) / QUANTILES, method="nearest")
    found = replace(plain, base_hits=tuple(round(score, 4) for score in quantiles.tolist()))
    if len(columns) < FEWEST_SAMPLES or len(bank.classes) < 2:
        return found
    return replace(found, known_score=float(np.median([scores.max(1), rivals])))


def untaught(bank: Bank) -> Mapping[str, Records]:
    """The stored negatives, but for those that have been taught since."""
    taught = set[bytes]().union(*(lessons.digests() for lessons in bank.classes.values()))
    groups = {
        group: {mark: row for mark, row in records.items() if mark not in taught}
        for group, records in bank.negatives.items()
        if group not in bank.classes
    }
    return {group: records for group, records in groups.items() if records}


def can_refit(bank: Bank) -> bool:
    """A head that is fitted on the stored examples must not decide for classes that have none."""
    repeats = [len(lessons.examples) - 1 for lessons in bank.classes.values() if lessons.examples]
    covered = len(repeats) == len(bank.classes) and not any(c.base for c in bank.classes.values())
    return bank.method.whitens and covered and sum(repeats) >= FEWEST_REPEATS


def _fitted_head(readout: Readout, groups: list[Records]) -> Head:
    rows = [records[mark] for records in groups for mark in sorted(records)]
    labels = np.repeat(np.arange(len(groups)), [len(records) for records in groups])
    features = readout.features(np.array(rows))
    means = np.stack([features[labels == label].mean(0) for label in range(len(groups))])
    # The mean of very few classes is a poor centre for those that are taught later.
    centre = means.mean(0) * max(1 - 2 / len(means), 0)
    axes, factors = whitening.fit(features, labels, RANK, 1 + 50 / max(len(rows) - len(groups), 1))
    return Head.plain(readout.scale, readout.bias - centre).damped(axes, 1 - factors)


def _refitted(bank: Bank, readout: Readout, negatives: Mapping[str, Records]) -> Bank:
    groups = [bank[name].examples for name in bank.names]
    groups += [negatives[group] for group in sorted(negatives) if group]
    return replace(bank, head=_fitted_head(readout, [each for each in groups if each]))


def _validated(
    bank: Bank, readout: Readout, negatives: Mapping[str, Records], refit: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    """The noise, and the scores of hits and of untaught samples, each from a bank without it."""
    spare = [
        (n, mark) for n in bank.names if bank[n].count > 1 for mark in sorted(bank[n].examples)
    ]
    units = [(g, [mark]) for g in negatives if not g for mark in sorted(negatives[g])]
    units += [(g, [*negatives[g]]) for g in sorted(negatives) if g]
    trials, empty = [], np.empty((0, bank.head.size), np.int32)
    for fold in range(FOLDS):
        held, part, apart = spare[fold::FOLDS], bank, units[fold::FOLDS]
        for name, mark in held:
            part = part.with_classes({name: part[name].without([mark])})
        if refit:
            left_out = {group for group, _ in apart}
            part = _refitted(part, readout, {g: negatives[g] for g in negatives.keys() - left_out})
        features = np.array([bank[name].examples[mark] for name, mark in held] or empty)
        others = np.array([negatives[g][mark] for g, marks in apart for mark in marks] or empty)
        columns = np.array([bank.names.index(name) for name, _ in held], np.intp)
        trials.append((part, features, columns, others))
    noise = bank.calibration.noise
    if refit:
        noise = float(np.mean([_noise(*trial[:3]) for trial in trials if len(trial[2])]))
    hits, strangers = [], []
    for part, features, columns, others in trials:
        part = replace(part, calibration=Calibration(noise))
        right, rivals = _hits_and_rivals(part.scores(features), columns)
        hits.append(right)
        strangers.append(part.scores(others).max(1) if negatives else rivals[rivals > WRONG])
    return noise, np.concatenate(hits), np.concatenate(strangers)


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

    return fit(bank, state.network.readout, aim, triggers)


def fit(
    bank: Bank,
    readout: Readout,
    aim: Aim,
    triggers: Callable[[Bank], tuple[np.ndarray, float]] | None = None,
) -> tuple[Bank, Outlook]:
    """From the bank's own records. A given threshold is for today's scores, so the head stays.

    For a rate by the hour, `triggers` gives a bank's scores on the background, and its hours.
    """
    threshold, negatives, hours = aim.threshold, untaught(bank), None
    refit = threshold is None and can_refit(bank)
    noise, hits, strangers = _validated(bank, readout, negatives, refit)
    examples = sum(len(lessons.examples) for lessons in bank.classes.values())
    count = sum(map(len, negatives.values()))
    calibration = replace(bank.calibration, noise=noise, samples=max(examples + count, 1))
    fitted = replace(
        _refitted(bank, readout, negatives) if refit else bank, calibration=calibration
    )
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
        threshold = threshold_for(strangers, rate * len(strangers))
    accepted = float(np.mean(strangers >= threshold)) if len(strangers) and not hours else None
    hit_rate = _hit_rate(bank, hits, threshold)
    return (
        replace(fitted, calibration=replace(calibration, known_score=threshold)),
        Outlook(threshold, hit_rate, accepted, examples, count, refit, hours),
    )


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
    examples = sum(len(lessons.examples) for lessons in bank.classes.values())
    if bank.calibration.known_score is None:
        return KNOWN_IS_OFF
    fitted = bank.calibration.samples - sum(map(len, bank.negatives.values()))
    if bank.calibration.samples and examples > 1.5 * fitted:
        return "the model has learned much since it was calibrated: run calibrate again"
    return None
