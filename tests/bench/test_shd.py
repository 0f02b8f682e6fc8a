"""The SHD reader and its task, on small files in the published layout."""

import gzip
from dataclasses import replace

import h5py
import numpy as np
import pytest

from everspike.bench.datasets import shd
from everspike.bench.plasticity import tasks
from everspike.bench.plasticity.task import Setup
from everspike.bench.plasticity.tasks import keywords
from everspike.errors import InputError

TIMES, UNITS, LABELS = [[0, 0.01, 0.5, 1.3], [], [0.25]], [[0, 4, 5, 699], [], [350]], [11, 2, 11]


def write(path, times=TIMES, units=UNITS, labels=LABELS):
    with h5py.File(path, "w") as file:
        for name, rows, dtype in (("times", times, np.float16), ("units", units, np.uint16)):
            ragged = file.create_dataset(f"spikes/{name}", (len(rows),), h5py.vlen_dtype(dtype))
            for number, row in enumerate(rows):
                ragged[number] = np.array(row, dtype)
        file["labels"] = labels
    return path


def test_recordings_are_grouped_by_label_and_binned(tmp_path):
    write(tmp_path / "shd_train.h5")
    packed = gzip.compress(write(tmp_path / "other", [[0.1]], [[7]], [2]).read_bytes())
    (tmp_path / "shd_test.h5.gz").write_bytes(packed)
    dataset = shd.read(tmp_path)
    assert [(name, len(each)) for name, each in dataset.train.items()] == [("2", 1), ("11", 2)]
    assert dataset.test["2"][0].units.tolist() == [7]
    frames = dataset.train["11"][0].frames()
    assert frames.shape == (50, 140)
    assert (frames[0, 0], frames[25, 1], frames[49, 139], frames.sum()) == (2, 1, 1, 4)
    assert not dataset.train["2"][0].frames().any()


def test_a_count_stops_at_255():
    assert shd.Spikes(np.zeros(300), np.zeros(300, int)).frames().max() == 255


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"units": [[0, 4, 5, 700], [], [350]]}, "recording 0 has a channel outside"),
        ({"units": [[0, 4, 5, 6], [], []]}, "recording 2 lacks one channel for each time"),
        ({"times": [[0, 0, 0, 0], [], [np.nan]]}, "recording 2 has a negative or non-finite"),
        ({"labels": [1, 2]}, "SHD's layout"),
        ({"labels": [0.5, 1, 2]}, "SHD's layout"),
    ],
)
def test_wrong_contents_are_refused(tmp_path, change, cause):
    with pytest.raises(InputError, match=f"part.h5: .*{cause}"):
        shd.read_part(write(tmp_path / "part.h5", **change))


def test_missing_cut_and_foreign_files_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds neither shd_train\.h5"):
        shd.read(tmp_path)
    whole = write(tmp_path / "cut.h5").read_bytes()
    (tmp_path / "cut.h5").write_bytes(whole[: len(whole) // 2])
    h5py.File(tmp_path / "empty.h5", "w").close()
    for name in ("cut.h5", "empty.h5"):
        with pytest.raises(InputError, match=f"{name}: is damaged"):
            shd.read_part(tmp_path / name)
    (tmp_path / "shd_train.h5.gz").write_bytes(gzip.compress(whole)[:-20])
    with pytest.raises(InputError, match=r"shd_train\.h5\.gz: is damaged"):
        shd.read(tmp_path)
    assert not (tmp_path / "shd_train.h5").exists()


def test_the_task_learns_from_such_files(tmp_path, monkeypatch):
    random, labels = np.random.default_rng(0), np.arange(12) % 2
    for part in ("train", "test"):
        units = random.integers(350, size=(12, 400)) + 350 * labels[:, None]
        write(tmp_path / f"shd_{part}.h5", random.random((12, 400)), units, labels)
    small = replace(keywords.RECIPE, updates=4, neurons=16, adaptive=8)
    monkeypatch.setattr(keywords, "RECIPE", small)
    outcome = tasks.find("shd").run(Setup([0], data=tmp_path))
    assert outcome.settings["samples"] == {"train": 10, "validation": 2, "test": 12}
    assert outcome.scores["Symmetric e-prop"] == [1.0]
