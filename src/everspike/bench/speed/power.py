"""Measured energy of predicting, learning and training, from the meters that Zeus finds.

A meter also counts other programs, so each figure comes with and without the idle power.
"""

import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from everspike.bench.provenance import neurons
from everspike.bench.report import Result, Table
from everspike.bench.speed.subject import Subject, Terms, lif_chains
from everspike.bench.store import Store
from everspike.model import Model

WINDOW_SECONDS = 3.0
"""A counter moves only every so often, so the work is repeated for this long."""
SHOTS = 5
_WHOLE_CHIP = {"total_energy_mj": "board", "cpu_energy_mj": "CPU", "cpu_total_mj": "CPU"}
"""Zeus's fields for a Jetson and for Apple silicon."""


def _joules(reading: Any) -> dict[str, float]:
    """By meter. One that reads zero is not counting."""
    groups = {"CPU": reading.cpu_energy, "DRAM": reading.dram_energy, "GPU": reading.gpu_energy}
    found = {name: sum(each.values()) for name, each in groups.items() if each}
    for field, name in _WHOLE_CHIP.items():
        if millijoules := getattr(reading.soc_energy, field, None):
            found[name] = millijoules / 1000
    return {name: joules for name, joules in found.items() if joules > 0}


def _window(monitor: Any, work: Callable[[], object]) -> tuple[dict[str, float], float, int]:
    """The joules, seconds and calls of one window."""
    monitor.begin_window("work", sync_execution=False)
    calls, start = 0, time.perf_counter()
    while not calls or time.perf_counter() - start < WINDOW_SECONDS:
        work()
        calls += 1
    reading = monitor.end_window("work", sync_execution=False)
    return _joules(reading), reading.time, calls


def metered(monitor: Any, work: Callable[[], object]) -> dict[str, dict[str, float]]:
    """For each meter, the joules of one call: all, and those above the idle power."""
    work()
    idle, idle_seconds, _ = _window(monitor, lambda: time.sleep(WINDOW_SECONDS))
    busy, seconds, calls = _window(monitor, work)
    return {
        name: {
            "joules": joules / calls,
            "above_idle": (joules - idle.get(name, 0) * seconds / idle_seconds) / calls,
        }
        for name, joules in busy.items()
    }


def _monitor() -> Any:
    if not find_spec("zeus"):
        return None
    from zeus.monitor import ZeusMonitor

    monitor = ZeusMonitor()
    return monitor if monitor.cpu_indices or monitor.gpu_indices or monitor.soc_is_present else None


def _work(subject: Subject) -> dict[str, Callable[[], object]]:
    shots, learner = [path for _, path in subject.files(SHOTS)], Model(subject.model.state)

    def learn() -> object:
        learner.state = subject.model.state
        learner.learn("new", shots)
        return learner.state.bank.prototypes

    work = {"predict 1": lambda: learner.predict(shots[:1]), f"learn {SHOTS}": learn}
    learn()
    if find_spec("torch") and lif_chains([subject]):
        from everspike.bench.speed import training

        work[f"train on {training.BATCH}"] = training.our_step(subject.path, subject.data, "lif")
    return work


def measure(store: Store, subjects: list[Subject], terms: Terms) -> Result:
    def run(model: Path, data: Path) -> Result:
        work = _work(Subject(model, data))
        return {name: metered(monitor, call) for name, call in work.items()}

    monitor, rows = _monitor(), []
    for each in subjects:
        found = (
            store.once("power", run, model=each.path, data=each.data) if monitor else {"all": {}}
        )
        rows.append({"name": each.name, "neurons": neurons(each.network), "work": found})
    return {"rows": rows}


def tables(part: Result) -> dict[str, Table]:
    rows = [["Model", "Network", "Work", "Meter", "mJ", "mJ above idle"]]
    for row in part["rows"]:
        for work, meters in row["work"].items():
            lead = row["name"], row["neurons"], work
            for meter, found in meters.items():
                rows.append([*lead, meter, *(f"{1000 * each:.3g}" for each in found.values())])
            if not meters:
                rows.append([*lead, "no meter", "-", "-"])
    note = "Meters are read through Zeus, the energy extra. Linux shows a CPU's only to root."
    return {"power": Table("Measured energy", rows, note)}
