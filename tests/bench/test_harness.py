import json
import subprocess
import sys

import pytest
from samples import succeed

from everspike import EverspikeError
from everspike.bench import experiments, harness, provenance
from everspike.bench.store import Paused, Store

EXPERIMENT = '''"""Count the bytes of a file."""
from pathlib import Path
from everspike.bench.report import Table

SELECTORS = ("seeds",)
calls = []

def measure(store, data: Path, scale: int = 1, seeds: int = 2):
    def trial(seed):
        calls.append(seed)
        return scale * data.stat().st_size + seed
    return {"counts": [store.once("trial", trial, seed=seed) for seed in range(seeds)]}

def tables(result):
    return {"": Table("Counts", [["<Count>"], *([str(n)] for n in result["counts"])])}

def summary(results):
    return {"all": Table("Files", [list(results)])}
'''


@pytest.fixture
def counting(tmp_path, monkeypatch):
    (folder := tmp_path / "experiments").mkdir()
    (folder / "byte_count.py").write_text(EXPERIMENT)
    (folder / "heavy.py").write_text('"""Needs much."""\nimport absent_library\n')
    (tmp_path / "three").write_bytes(b"abc")
    monkeypatch.setattr(experiments, "__path__", [str(folder)])
    monkeypatch.chdir(tmp_path)
    yield experiments.find("byte-count")
    del sys.modules[f"{experiments.__name__}.byte_count"]


def test_a_file_is_a_command_and_only_the_one_asked_for_is_imported(counting, tmp_path):
    assert "Needs much." in succeed("bench", "--help")
    shown = succeed("bench", "byte-count", "--data", tmp_path / "three", "--scale", 10)
    assert shown.split()[:4] == ["Counts", "<Count>", "30", "31"]
    text = (tmp_path / "everspike-byte-count/result.json").read_text()
    assert str(tmp_path) not in text
    result = json.loads(text)
    assert result["settings"] == {"data": "three", "scale": 10, "seeds": 2}
    assert {"commit", "dirty", "hardware"} <= result.keys()
    assert "&lt;Count&gt;" in (tmp_path / "everspike-byte-count/report.html").read_text()


def test_a_run_is_reused_only_with_the_same_settings_data_and_code(counting, tmp_path, monkeypatch):
    def made(**settings):
        counting.calls.clear()
        harness.run("byte-count", tmp_path / "out", data=tmp_path / "three", **settings)
        return counting.calls

    assert made() == [0, 1]
    assert made() == []
    assert made(seeds=3) == [2]
    assert made(scale=2) == [0, 1]
    (tmp_path / "three").write_bytes(b"xyz")
    assert made() == [0, 1]
    monkeypatch.setattr(provenance, "code", lambda: "other")
    assert made() == [0, 1]


def test_runs_can_be_made_one_at_a_time(counting, tmp_path):
    with pytest.raises(Paused, match="trial 1"):
        harness.run("byte-count", tmp_path / "out", most_runs=1, data=tmp_path / "three")
    result = harness.run("byte-count", tmp_path / "out", most_runs=1, data=tmp_path / "three")
    assert (result["counts"], counting.calls) == ([3, 4], [0, 1])


def test_somebody_elses_report_is_not_replaced(counting, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(EverspikeError, match="--force"):
        harness.run("byte-count", tmp_path, data=tmp_path / "three")
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_half_made_file_is_made_again(tmp_path):
    def interrupted(path):
        path.write_text("ha")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Store(tmp_path).file("a.txt", interrupted)
    assert Store(tmp_path).file("a.txt", lambda path: path.write_text("all")).read_text() == "all"
    assert Store(tmp_path).file("a.txt", interrupted).read_text() == "all"


def test_a_folder_changes_with_its_files_but_not_with_the_runs_inside_it(tmp_path):
    def key():
        return Store(tmp_path / "out", {"data": tmp_path}).folder("run")

    (tmp_path / "loop").symlink_to(tmp_path)
    first = key()
    (first / "checkpoint").write_text("1")
    assert key() == first
    (tmp_path / "sample").write_text("1")
    assert key() != first


def test_recorded_tables_are_named_after_their_files(counting, tmp_path):
    (tmp_path / "results/byte-count").mkdir(parents=True)
    (tmp_path / "results/byte-count/few.json").write_text('{"counts": [7]}')
    found = {name: t.rows for name, t in harness.recorded_tables(tmp_path / "results").items()}
    assert found == {"byte-count/few": [["<Count>"], ["7"]], "byte-count/all": [["few"]]}


def test_the_commit_is_the_packages_own_and_changes_are_noticed(tmp_path):
    def git(*words):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "First")
    (tmp_path / "version.py").write_text("1")
    assert provenance.commit(tmp_path) == {"commit": None, "dirty": None}
    git("add", ".")
    git("commit", "-q", "-m", "Second")
    assert provenance.commit(tmp_path) == {"commit": git("rev-parse", "HEAD"), "dirty": False}
    before = provenance.code(tmp_path)
    (tmp_path / "version.py").write_text("2")
    assert provenance.commit(tmp_path)["dirty"]
    assert provenance.code(tmp_path) != before
