"""The bank's classes as tables: a row for each record, sorted by its owner and its digest."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from everspike.bank import Lessons, Records, Tally
from everspike.bank.records import DIGEST_BYTES, Verdict
from everspike.errors import ModelError
from everspike.modelfile.container import Arrays, under, within

MOST_EXAMPLES = 1 << 40


def _narrow(rows: Sequence[Any], shape: tuple[int, ...] = ()) -> np.ndarray:
    """Whole numbers in the smallest type that holds them."""
    values = np.array(rows) if len(rows) else np.zeros((0, *shape), np.uint8)
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    kinds = np.uint8, np.int16, np.int32, np.int64
    kind = next(kind for kind in kinds if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max)
    return values.astype(kind, copy=False)


def whole(array: np.ndarray, *shape: int) -> np.ndarray:
    if array.shape != shape or array.dtype not in (np.uint8, np.int16, np.int32, np.int64):
        raise ModelError("the classes do not fit the network, or one another")
    return array


def _digest_rows(marks: Sequence[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(marks), np.uint8).reshape(-1, DIGEST_BYTES)


def read_digests(rows: np.ndarray, count: int) -> list[bytes]:
    data = whole(rows, count, DIGEST_BYTES).astype(np.uint8).tobytes()
    return [data[start : start + DIGEST_BYTES] for start in range(0, len(data), DIGEST_BYTES)]


def spans(sizes: np.ndarray, count: int) -> Iterator[slice]:
    """The rows of each of `count` owners, from how many each has."""
    if whole(sizes, count).min(initial=0) < 0 or sizes.max(initial=0) > MOST_EXAMPLES:
        raise ModelError("a count of records is out of range")
    ends = np.cumsum(sizes, dtype=np.int64).tolist()
    return map(slice, [0, *ends], ends)


def store_records(owners: Sequence[Records], shape: tuple[int, ...]) -> Arrays:
    rows = [(mark, records[mark]) for records in owners for mark in sorted(records)]
    return {
        "sizes": _narrow([len(records) for records in owners]),
        "digests": _digest_rows([mark for mark, _ in rows]),
        "values": _narrow([values for _, values in rows], shape),
    }


def read_records(
    table: Arrays, count: int, shape: tuple[int, ...]
) -> list[dict[bytes, np.ndarray]]:
    parts, rows = spans(table["sizes"], count), int(table["sizes"].sum())
    marks, values = read_digests(table["digests"], rows), [*whole(table["values"], rows, *shape)]
    return [dict(zip(marks[part], values[part], strict=True)) for part in parts]


def _store_tallies(owners: Sequence[Sequence[Tally]], features: int) -> Arrays:
    rows = [each for tallies in owners for each in sorted(tallies, key=lambda tally: tally.key)]
    return {
        "sizes": _narrow([len(tallies) for tallies in owners]),
        "totals": _narrow([tally.total for tally in rows], (features,)),
        "counts": _narrow([tally.count for tally in rows]),
        "digest_counts": _narrow([len(tally.digests) for tally in rows]),
        "digests": _digest_rows([mark for tally in rows for mark in sorted(tally.digests)]),
    }


def read_tallies(table: Arrays, rows: int, features: int) -> list[Tally]:
    totals, counts = whole(table["totals"], rows, features), whole(table["counts"], rows).tolist()
    parts = spans(table["digest_counts"], rows)
    marks = read_digests(table["digests"], int(table["digest_counts"].sum()))
    if not all(0 < count <= MOST_EXAMPLES for count in counts):
        raise ModelError("a class's count of examples is out of range")
    return [*map(Tally, totals, counts, (frozenset(marks[part]) for part in parts))]


def _owned_tallies(table: Arrays, count: int, features: int) -> list[tuple[Tally, ...]]:
    parts = spans(table["sizes"], count)
    tallies = read_tallies(table, int(table["sizes"].sum()), features)
    return [tuple(tallies[part]) for part in parts]


def _verdict_rows(verdicts: Mapping[bytes, Verdict]) -> Records:
    return {mark: np.append(each[:3], each.features) for mark, each in verdicts.items()}


def _verdicts(rows: Records) -> dict[bytes, Verdict]:
    if not all(0 <= row[0] < 2**31 and -(2**15) < row[2] < 2**15 for row in rows.values()):
        raise ModelError("a verdict is out of range")
    return {
        mark: Verdict(int(row[0]), bool(row[1]), int(row[2]), row[3:]) for mark, row in rows.items()
    }


def store_classes(classes: Sequence[Lessons], features: int, shape: tuple[int, ...]) -> Arrays:
    """`shape` is that of a prepared sample."""
    verdicts = [_verdict_rows(each.verdicts) for each in classes]
    return {
        **under("base", _store_tallies([[c.base] if c.base else [] for c in classes], features)),
        **under("sums", _store_tallies([each.sums for each in classes], features)),
        **under("examples", store_records([each.examples for each in classes], (features,))),
        **under("verdicts", store_records(verdicts, (3 + features,))),
        **under("corrections", _store_tallies([each.corrections for each in classes], features)),
        **under("kept", store_records([each.kept for each in classes], shape)),
    }


def read_classes(
    arrays: Arrays, count: int, features: int, shape: tuple[int, ...]
) -> list[Lessons]:
    base = _owned_tallies(within(arrays, "base"), count, features)
    if arrays["kept/values"].dtype != np.uint8 or any(len(tallies) > 1 for tallies in base):
        raise ModelError("the kept samples or the base classes are inconsistent")
    classes = [
        *map(
            Lessons,
            (tallies[0] if tallies else None for tallies in base),
            _owned_tallies(within(arrays, "sums"), count, features),
            read_records(within(arrays, "examples"), count, (features,)),
            map(_verdicts, read_records(within(arrays, "verdicts"), count, (3 + features,))),
            _owned_tallies(within(arrays, "corrections"), count, features),
            read_records(within(arrays, "kept"), count, shape),
        )
    ]
    if not all(each.examples or each.tallies for each in classes):
        raise ModelError("a class has no examples")
    return classes


def check_names(names: object) -> list[str]:
    if not (isinstance(names, list) and len({n for n in names if type(n) is str}) == len(names)):
        raise ModelError("class names must be distinct text")
    return names
