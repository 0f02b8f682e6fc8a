"""Converted networks on five photos a class: accuracy, cost, verdicts, merging and rebasing.

DATA has train/ and test/ folders of the same classes. Every class is taught, and the model is then
calibrated without negatives, as `train --from` does.
"""

import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from everspike import Model, merge, pretrained, rebase
from everspike.assemble import heads
from everspike.bank import Bank, digest
from everspike.bench.experiments import _records
from everspike.bench.experiments._records import Set, accuracy, spread
from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.speed import sides
from everspike.bench.store import Store
from everspike.decoders.folders import find_classes
from everspike.progress import log

SELECTORS = ("draws",)
SHOTS, DEVICES = 5, 20
SPIKES = 4.0
STEPS = {
    "uncalibrated": "Five photos a class, before `calibrate`",
    "1": "One photo a class",
    "10": "Ten photos a class",
    "merged": f"Five, taught on {DEVICES} devices, merged and calibrated",
    "rebased": "Five, kept by the other network, rebased and calibrated",
}
VERDICTS = {
    "none": "None",
    "true": "True",
    "shuffled": "The same, shuffled (control)",
    "labelled": "None; `learn` from the same photos with their true labels",
}


def calibrated(model: Model) -> Model:
    model.calibrate()
    return model


def judged(bank: Bank, rows: np.ndarray, verdict: Callable[[int, str], bool]) -> Bank:
    """Each verdict is on the label that the model shows at that moment."""
    for number, row in enumerate(rows):
        shown = bank.decide(row[None])[0].label
        bank = bank.judged(shown, {digest(row): row}, verdict(number, shown))
    return bank


def verdicts(model: Model, test: Set, random: np.random.Generator) -> dict[str, float]:
    rows, truths = _records.flat(test, test)
    told, scored = np.array_split(random.permutation(len(rows)), 2)
    bank, given = model.state.bank, list[bool]()

    def true(number: int, shown: str) -> bool:
        given.append(bool(shown == truths[told[number]]))
        return given[-1]

    banks = {"none": bank, "true": judged(bank, rows[told], true)}
    shuffled = random.permutation(given).tolist()
    banks["shuffled"] = judged(bank, rows[told], lambda number, _: shuffled[number])
    labelled = {n: {digest(row): row for row in rows[told][truths[told] == n]} for n in test}
    banks["labelled"] = bank.taught(labelled, {})
    models = {name: _records.holding(model, each) for name, each in banks.items()}
    return {name: accuracy(each, rows[scored], truths[scored]) for name, each in models.items()}


class _Trials:
    def __init__(self, store: Store, data: Path, network: str, other: str) -> None:
        self.store, self.network, self.other = store, network, other
        self.pool, self.test = (find_classes(data, "image", s).files for s in ("train", "test"))
        self.opened = cache(self._opened)

    def files(self, draw: int) -> dict[str, list[Path]]:
        random = np.random.default_rng(draw)
        return {n: [f[i] for i in random.permutation(len(f))[:SHOTS]] for n, f in self.pool.items()}

    def _opened(self, name: str, spikes: float | None) -> tuple[Model, Set, Set]:
        """A model with no classes, and its records of the training and the test photos."""
        start = pretrained.untaught(name)
        if spikes is not None:
            path, settings = (
                self.store.folder("fitted") / "a.espk",
                pretrained.Settings(spikes=spikes),
            )
            fitted = pretrained.convert(self.files(0), path, name, settings, force=True)
            start = _records.holding(fitted, Bank(heads.plain(fitted.state.network.readout)))
        return start, _records.extract(start, self.pool, True), _records.extract(start, self.test)

    def shots(self, pool: Set, draw: int, count: int = SHOTS) -> Set:
        return _records.drawn(pool, pool, count, np.random.default_rng(draw))

    def commands(self) -> Result:
        folder, shots = self.store.folder("commands").resolve(), self.files(0)
        model, asked = folder / "a.espk", [p.resolve() for each in self.test.values() for p in each]
        for name, paths in shots.items():
            (folder / "photos" / name).mkdir(parents=True, exist_ok=True)
            for number, path in enumerate(paths):
                shutil.copyfile(path, folder / "photos" / name / f"{number}{path.suffix}")
        network = Path(self.network).resolve() if Path(self.network).is_dir() else self.network
        train = "train", folder / "photos", "-o", model, "--from", network, "--force"
        count = sum(map(len, shots.values()))
        with sides.opened(None, folder, folder / "bytecode") as opened:
            command = opened["this"].command
            command(*train)  # Neither the download nor compiling the modules is timed.
            command("predict", model, asked[0])
            return {
                "train": {**command(*train), "photos": count},
                "calibrate": {**command("calibrate", model), "photos": count},
                "predict one": {**command("predict", model, asked[0]), "photos": 1},
                "predict all": {**command("predict", model, *asked), "photos": len(asked)},
                "bytes": model.stat().st_size,
            }

    def accuracy(self, name: str, spikes: float | None, draw: int) -> float:
        start, pool, test = self.opened(name, spikes)
        model = calibrated(_records.taught(start, self.shots(pool, draw)))
        return accuracy(model, *_records.flat(test, test))

    def cost(self, name: str, spikes: float | None) -> Result:
        start, pool, _ = self.opened(name, spikes)
        model = calibrated(_records.taught(start, self.shots(pool, 0)))
        energy = model.evaluate({n: paths[:1] for n, paths in self.test.items()})["energy"]
        return {**energy["prediction"], "neurons": neurons(start.state.network)}

    def uses(self, draw: int) -> Result:
        start, pool, test = self.opened(self.network, None)
        shots, names = self.shots(pool, draw), sorted(pool)
        devices = [{name: shots[name] for name in names[n::DEVICES]} for n in range(DEVICES)]
        old, old_pool, _ = self.opened(self.other, None)
        frames = {n: [*map(old.state.format.prepare, f)] for n, f in self.files(draw).items()}
        kept = {name: {digest(each): each for each in frames[name]} for name in names}
        records = {name: {mark: old_pool[name][mark] for mark in kept[name]} for name in names}
        old = _records.holding(old, old.state.bank.taught(records, kept))
        models = {
            "uncalibrated": _records.taught(start, shots),
            "1": calibrated(_records.taught(start, self.shots(pool, draw, 1))),
            "10": calibrated(_records.taught(start, self.shots(pool, draw, 10))),
            "merged": calibrated(
                merge((_records.taught(start, d) for d in devices), report=log.debug)
            ),
            "rebased": calibrated(rebase(old, start, report=log.debug)),
        }
        single, asked = calibrated(_records.taught(start, shots)), _records.flat(test, test)
        alone, merged = (each.state.bank.scores(asked[0]) for each in (single, models["merged"]))
        return {
            **{name: accuracy(each, *asked) for name, each in models.items()},
            "merged scores are equal": np.array_equal(alone, merged),
            "verdicts": verdicts(single, test, np.random.default_rng(draw)),
        }


def measure(
    store: Store,
    data: Path,
    network: str = "mobilenet",
    other: str = "timm/resnet18.a1_in1k",
    draws: int = 10,
) -> Result:
    trials, networks = _Trials(store, data, network, other), []
    commands = store.once("commands", trials.commands)
    for name, spikes in ((network, None), (network, SPIKES), (other, None)):
        run = partial(store.once, name=name, spikes=spikes)
        networks.append(
            {
                "name": Path(name).name,
                "spikes": spikes,
                "accuracy": [run("accuracy", trials.accuracy, draw=n) for n in range(draws)],
                "cost": run("cost", trials.cost),
            }
        )
    return {
        "settings": {
            "network": Path(network).name,
            "other": Path(other).name,
            "classes": len(trials.pool),
            "test_photos": sum(map(len, trials.test.values())),
        },
        "commands": commands,
        "networks": networks,
        "uses": [store.once("uses", trials.uses, draw=n) for n in range(draws)],
    }


def tables(result: Result) -> dict[str, Table]:
    uses, commands, settings = result["uses"], result["commands"], result["settings"]
    note = (
        f"{result['networks'][0]['cost']['neurons'].capitalize()}; {settings['classes']} classes, "
        f"{settings['test_photos']:,} test photos, {len(uses)} draws"
    )
    networks = [["Network", "Accuracy", "Spikes a neuron", "mJ (estimate)", "Its twin's mJ"]]
    for each in result["networks"]:
        cost, option = each["cost"], f" --spikes {each['spikes'] or 0:g}" * bool(each["spikes"])
        energy = (f"{1000 * cost[key]:.2f}" for key in ("joules", "sparse_joules"))
        figures = spread(each["accuracy"]), f"{cost['firing_rate']:.1f}", *energy
        networks.append([f"`{each['name']}{option}`", *figures])
    steps = [[title, spread([run[name] for run in uses])] for name, title in STEPS.items()]
    told = [
        [title, spread([r["verdicts"][name] for r in uses])] for name, title in VERDICTS.items()
    ]
    timed = [
        [f"`{name.split()[0]}`", f"{c['photos']:,}", f"{c['seconds']:.2f}", f"{c['megabytes']:.0f}"]
        for name, c in commands.items()
        if name != "bytes"
    ]
    size = f"Whole processes on one thread. The model file takes {commands['bytes'] / 1e6:.1f} MB"
    return {
        "": Table("Five photos a class", networks, f"{note}. The twin skips zeros"),
        "uses": Table("Other ways to teach", [["Taught", "Accuracy"], *steps], note),
        "verdicts": Table(
            "Verdicts on half of the test photos", [["Verdicts", "The other half"], *told], note
        ),
        "commands": Table("Commands", [["Command", "Photos", "Seconds", "Peak MB"], *timed], size),
    }
