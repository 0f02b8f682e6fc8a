from types import SimpleNamespace

import pytest
from samples import succeed, untrained_model

from everspike.bench.speed import power

NOTHING = {
    "time": 1,
    "cpu_energy": {0: 0.0},
    "dram_energy": None,
    "gpu_energy": {},
    "soc_energy": None,
}


class Bench:
    """A clock, a CPU that idles at 2 W, a GPU whose counter is stuck, and work of 0.5 s and 3 J."""

    def __init__(self):
        self.now = self.joules = 0.0

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.now, self.joules = self.now + seconds, self.joules + 2 * seconds

    def work(self):
        self.now, self.joules = self.now + 0.5, self.joules + 3

    def begin_window(self, key, sync_execution):
        self.start = self.now, self.joules

    def end_window(self, key, sync_execution):
        seconds, joules = self.now - self.start[0], self.joules - self.start[1]
        board = SimpleNamespace(total_energy_mj=2000 * joules, cpu_energy_mj=None)
        return SimpleNamespace(
            time=seconds,
            cpu_energy={0: joules / 2, 1: joules / 2},
            dram_energy=None,
            gpu_energy={0: 0.0},
            soc_energy=board,
        )


def test_a_call_costs_its_share_of_the_window_with_and_without_idle_power(monkeypatch):
    monkeypatch.setattr(power, "time", bench := Bench())
    assert power.metered(bench, bench.work) == {
        "CPU": pytest.approx({"joules": 3, "above_idle": 2}),
        "board": pytest.approx({"joules": 6, "above_idle": 4}),
    }


@pytest.mark.parametrize("stuck", [False, True])
def test_without_a_working_meter_there_is_no_figure(stuck, tmp_path, monkeypatch):
    bench = Bench()
    monkeypatch.setattr(bench, "end_window", lambda *_, **__: SimpleNamespace(**NOTHING))
    monkeypatch.setattr(power, "WINDOW_SECONDS", 0.001)
    monkeypatch.setattr(power, "_monitor", lambda: bench if stuck else None)
    untrained_model().save(model := tmp_path / "model.espk")
    shown = succeed("bench", "speed", "--only", "power", "--model", model, "--out", tmp_path / "o")
    rows = [line for line in shown.splitlines() if line.startswith("model")]
    assert rows and all(row.split()[-4:] == ["no", "meter", "-", "-"] for row in rows)
