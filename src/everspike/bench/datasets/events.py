"""N-MNIST, CIFAR10-DVS, DVS128 Gesture and N-Caltech101."""

import math
import re
from decimal import Decimal
from pathlib import Path

import numpy as np

from everspike.bench.datasets.dataset import Classes, Dataset, grouped, without_last
from everspike.bench.datasets.fetching import Published, made_whole, root, unpacked
from everspike.bench.datasets.files import read_list
from everspike.decoders.folders import find_classes
from everspike.decoders.tables import read_table
from everspike.errors import InputError
from everspike.inputs.events import read_events
from everspike.progress import track

_MENDELEY = "https://data.mendeley.com/public-files/datasets/{}/files/{}/file_downloaded"
NMNIST = {
    "Train": Published(
        "Train.zip",
        _MENDELEY.format("468j46mzdv", "39c25547-014b-4137-a934-9d29fa53c7a0"),
        "20959b8e626244a1b502305a9e6e2031",
    ),
    "Test": Published(
        "Test.zip",
        _MENDELEY.format("468j46mzdv", "05a4d654-7e03-4c15-bdfa-9bb2bcbea494"),
        "69ca8762b2fe404d9b9bad1103e97832",
    ),
}
N_CALTECH101 = Published(
    "Caltech101.zip",
    _MENDELEY.format("cy6cvx3ryv", "36b5c52a-b49d-4853-addb-a836a8883e49"),
    "66201824eabb0239c7ab992480b50ba3",
)
CIFAR10_DVS = {
    name: Published(f"{name}.zip", f"https://ndownloader.figshare.com/files/{number}", md5)
    for name, number, md5 in (
        ("airplane", 7712788, "0afd5c4bf9ae06af762a77b180354fdd"),
        ("automobile", 7712791, "8438dfeba3bc970c94962d995b1b9bdd"),
        ("bird", 7712794, "a9c207c91c55b9dc2002dc21c684d785"),
        ("cat", 7712812, "52c63c677c2b15fa5146a8daf4d56687"),
        ("deer", 7712815, "b6bf21f6c04d21ba4e23fc3e36c8a4a3"),
        ("dog", 7712818, "f379ebdf6703d16e0a690782e62639c3"),
        ("frog", 7712842, "cad6ed91214b1c7388a5f6ee56d08803"),
        ("horse", 7712851, "e7cbbf77bec584ffbf913f00e682782a"),
        ("ship", 7712836, "41c7bd7d6b251be82557c6cce9a7d5c9"),
        ("truck", 7712839, "89f3922fd147d9aeff89e76a2b0b70a7"),
    )
}
GESTURES = {
    1: "hand clapping",
    2: "right hand wave",
    3: "left hand wave",
    4: "right arm clockwise",
    5: "right arm counterclockwise",
    6: "left arm clockwise",
    7: "left arm counterclockwise",
    8: "arm roll",
    9: "air drums",
    10: "air guitar",
    11: "other gestures",
}
_COMPACT_EVENT = np.dtype([("t_us", "<u4"), ("x", "u1"), ("y", "u1"), ("p", "u1")])


def nmnist(folder: Path) -> Dataset:
    train, test = (
        find_classes(unpacked(folder, part, archive), "events").files
        for part, archive in NMNIST.items()
    )
    return Dataset("nmnist", "events", train, {}, test)


def _last_tenth_tests(name: str, classes: Classes) -> Dataset:
    """Files count up without leading zeros, so 10 must come after 9."""

    def number(path: Path) -> list[int]:
        return [int(digits) for digits in re.findall("[0-9]+", path.stem)]

    ordered = {label: sorted(paths, key=number) for label, paths in classes.items()}
    train, test = without_last(ordered, lambda count: math.ceil(count / 10))
    return Dataset(name, "events", train, {}, test)


def cifar10_dvs(folder: Path) -> Dataset:
    classes = {
        name: sorted(unpacked(folder, name, archive).glob("[!.]*.aedat"))
        for name, archive in CIFAR10_DVS.items()
    }
    if empty := next((name for name, paths in classes.items() if not paths), None):
        raise InputError(f"{folder / empty}: holds no .aedat recordings")
    return _last_tenth_tests("cifar10-dvs", classes)


def n_caltech101(folder: Path) -> Dataset:
    folder = root(folder, "Caltech101", N_CALTECH101, "accordion")
    return _last_tenth_tests("n-caltech101", find_classes(folder, "events").files)


def dvs128_gesture(folder: Path) -> Dataset:
    """A recording holds many gestures, and together they outgrow memory: each gets a file, once."""
    folder = root(folder, "DvsGesture", Published("DvsGesture.tar.gz"), "trials_to_train.txt")
    trials = {part: read_list(folder / f"trials_to_{part}.txt") for part in ("train", "test")}
    recordings = [folder / name for name in dict.fromkeys(trials["train"] + trials["test"])]

    def cut_all(target: Path) -> None:
        target.mkdir()
        for recording in track(recordings, "Cutting gestures", len(recordings)):
            _cut(recording, target)

    cut = made_whole(folder / "gestures", cut_all)

    def part(names: list[str]) -> Classes:
        pairs = []
        for trial in (Path(name).stem for name in names):
            if not (paths := sorted(cut.glob(f"{trial}-*.npy"))):
                raise InputError(f"{cut}: has no gestures of {trial}; delete it to cut them again")
            pairs += [(GESTURES[int(path.stem.rpartition("-")[2])], path) for path in paths]
        return grouped(pairs, GESTURES.values())

    return Dataset("dvs128-gesture", "events", part(trials["train"]), {}, part(trials["test"]))


def read_gestures(table: Path) -> list[tuple[int, int, int]]:
    """The class, start and end of each gesture in a recording's table of labels."""
    spans = []
    for line, cells in read_table(table, "class", "startTime_usec", "endTime_usec"):
        label, start, end = map(_whole, cells)
        if label not in GESTURES or not 0 <= start < end:
            raise InputError(
                f"{table}: line {line} has {cells!r:.80}, but a gesture is a class from 1 to "
                f"{len(GESTURES)}, then a start and a later end in whole microseconds"
            )
        spans.append((label, start, end))
    if not spans:
        raise InputError(f"{table}: lists no gestures")
    return spans


def _whole(cell: str) -> int:
    """Or -1: 500.000 may be half a million, and a spreadsheet's 5.3E+07 has lost digits."""
    if not re.fullmatch(r"\+?\d{1,16}([.,]0{1,2}|([.,]\d+)?[eE]\+?\d\d?)?", cell):
        return -1
    number = Decimal(cell.replace(",", "."))
    return int(number) if number == int(number) and int(number.as_tuple().exponent) <= 2 else -1


def _cut(recording: Path, target: Path) -> None:
    """Write TRIAL-ROW-CLASS.npy for each row of the recording's table. Rows may overlap."""
    table = recording.with_name(f"{recording.stem}_labels.csv")
    spans = read_gestures(table)
    events = read_events(recording).events
    for row, (label, start, end) in enumerate(spans):
        inside = events[(start <= events["t"]) & (events["t"] < end)]
        if len(inside):
            inside["t"] -= start
            np.save(
                target / f"{recording.stem}-{row:02}-{label}.npy", inside.astype(_COMPACT_EVENT)
            )
