"""Recordings as cameras and tools save them give the events of a clean one, or name the cause."""

import re
import subprocess
import sys

import event_files as files
import h5py
import numpy as np
import pytest
from event_files import moving_bar

from everspike.decoders.events import reading, recording, text
from everspike.decoders.events.timeline import Timeline
from everspike.errors import InputError
from everspike.inputs.events import EventFormat, read_events

EVENTS = moving_bar(np.random.default_rng(0), count=4000, duration=300_000)
FORMAT = EventFormat(34, 34, 34, 34)


def timed(t):
    events = EVENTS.copy()
    events["t"] = t
    return events


@pytest.mark.parametrize("write", [files.write_csv, files.write_npy, files.write_npz])
@pytest.mark.parametrize(
    ("t", "unit"),
    [
        (EVENTS["t"] * 1000, "nanoseconds"),
        (EVENTS["t"] * 1000 + np.arange(4000) % 7, "nanoseconds"),
        (EVENTS["t"] // 10 * 1000, "nanoseconds"),
        (EVENTS["t"] // 1000, "milliseconds"),
        (EVENTS["t"] // 1000 + 1_700_000_000_000, "milliseconds"),
    ],
)
def test_whole_numbers_in_another_unit_are_refused(tmp_path, write, t, unit):
    path = write(tmp_path / f"a.{write.__name__[-3:]}", timed(t))
    with pytest.raises(InputError, match=f"look like {unit}.*name the time column"):
        read_events(path)


@pytest.mark.parametrize("t", [EVENTS["t"] // 1000 * 1000, EVENTS["t"] // 20, np.arange(4000)])
def test_coarse_or_fast_microseconds_are_read(tmp_path, t):
    assert np.array_equal(read_events(files.write_csv(tmp_path / "a.csv", timed(t))).events["t"], t)


def test_a_named_unit_is_believed(tmp_path):
    path = files.write_csv(tmp_path / "a.csv", timed(EVENTS["t"] // 1000))
    for name, factor in (("t_ms", 1000), ("t_us", 1)):
        path.write_text(re.sub("^[^,]*", name, path.read_text()))
        assert np.array_equal(read_events(path).events["t"], EVENTS["t"] // 1000 * factor)


@pytest.mark.parametrize("where", [0, 1, 2000, 3996, 3997])
@pytest.mark.parametrize("error", [5_000_000, -5_000_000, 10**12])
def test_a_few_stale_times(tmp_path, where, error):
    events = timed(EVENTS["t"] + 10**7)
    if (where, error > 0) in ((0, False), (3997, True)):
        where += 1 if where == 0 else -1  # At the very edge, such a step is a pause.
    events["t"][where : where + 3] += error
    path = files.write_csv(tmp_path / "a.csv", events)
    assert np.abs(read_events(path).events["t"] - 10**7 - EVENTS["t"]).max() < 2000
    (example,) = FORMAT.examples(path)
    assert np.array_equal(example, FORMAT.prepare(EVENTS))


@pytest.mark.parametrize("kind", [np.uint32, np.int32])
def test_a_32_bit_clock_wraps(tmp_path, kind):
    t = EVENTS["t"] + np.iinfo(kind).max - 150_000
    found = read_events(files.write_csv(tmp_path / "a.csv", timed(t.astype(kind)))).events
    assert np.array_equal(found["t"], t)


@pytest.mark.parametrize("order", [["x", "y", "t"], ["p", "t"]])
def test_events_in_another_order_keep_their_times(tmp_path, order):
    events = np.sort(EVENTS, order=order)
    assert np.array_equal(read_events(files.write_csv(tmp_path / "a.csv", events)).events, events)


def test_mending_does_not_depend_on_chunks():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        events = EVENTS[:120].copy()
        events["t"] = np.cumsum(rng.choice([1, 30, 500], 120, p=[0.8, 0.1, 0.1]))
        for at in rng.integers(0, 120, 4):
            events["t"][at : at + rng.integers(1, 7)] += rng.choice([-9000, 9000])
        results = []
        for size in (120, 1, 7):
            line = Timeline(100, 4)
            pieces = [line.push(events[i : i + size].copy()) for i in range(0, 120, size)]
            results.append(np.concatenate([*pieces, line.finish()]).tolist())
        assert results[0] == results[1] == results[2], seed


def test_faery_states_the_sensor_in_its_header(tmp_path):
    (tmp_path / "a.csv").write_text("t,x@64,y@48,on\n5,3,2,1\n")
    assert read_events(tmp_path / "a.csv").sensor == (64, 48)


def test_a_text_file_in_seconds(tmp_path):
    np.savetxt(tmp_path / "a.txt", [(t / 1e6, *rest) for t, *rest in EVENTS.tolist()], "%.6f")
    assert np.array_equal(read_events(tmp_path / "a.txt").events, EVENTS)


@pytest.mark.parametrize("columns", ["xytp", "txyp", "xypt"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("order", "CF")
def test_tables_without_names(tmp_path, columns, axis, order):
    events = moving_bar(np.random.default_rng(0), count=70_000, duration=300_000)
    table = np.array(np.stack([events[name] for name in columns], axis), order=order)
    np.save(tmp_path / "a.npy", table)
    np.savez(tmp_path / "a.npz", label=3, events=table)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["davis/events"] = table
    for sample in (*tmp_path.iterdir(), table):
        assert np.array_equal(read_events(sample).events, events)


def test_hdf5_with_fields_or_compressed_by_a_plugin(tmp_path):
    import hdf5plugin

    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["CD/events"] = EVENTS
        file["EXT_TRIGGER/events"] = EVENTS[["t", "p"]]
    assert np.array_equal(read_events(tmp_path / "a.hdf5").events, EVENTS)
    path = files.write_hdf5(tmp_path / "b.h5", EVENTS, **hdf5plugin.Blosc())
    code = f"from everspike.inputs.events import *; print(len(read_events({str(path)!r}).events))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"4000"


def test_hdf5_reaches_no_other_file(tmp_path):
    other = files.write_hdf5(tmp_path / "other.h5", EVENTS)
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["events"] = h5py.ExternalLink(other, "events")
    with h5py.File(tmp_path / "outside.h5", "w") as file:
        file.create_dataset("events", (5,), files.EVENT, external=[(other, 0, 65)])
    for name, cause in (("link.h5", "has no x, y, t and p"), ("outside.h5", "in another file")):
        with pytest.raises(InputError, match=cause):
            read_events(tmp_path / name)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"left": EVENTS, "right": EVENTS}, "more than one recording"),
        ({name: EVENTS[name] for name in "txy"}, "has no x, y, t and p"),
        ({"p": [1], **{name: EVENTS[name] for name in "txy"}}, "different lengths"),
    ],
)
def test_collections_that_are_not_one_recording(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_events(tmp_path / "a.npz")


def test_aedat2_without_a_chip_takes_the_given_sensor(tmp_path):
    path = files.write_aedat2(tmp_path / "a.aedat", EVENTS, files.DAVIS346)
    path.write_bytes(path.read_bytes().replace(b"AEChip", b"Source"))
    assert np.array_equal(read_events(path, files.DAVIS346).events, EVENTS)
    fitted = EventFormat.fit([path], sensor=files.DAVIS346)
    assert np.array_equal(fitted.prepare(path), fitted.prepare(EVENTS))
    with pytest.raises(InputError, match="--sensor WxH"):
        read_events(path)


@pytest.mark.parametrize("name", files.FORMATS)
def test_a_recording_too_large_to_hold_unchecked_is_read_again(tmp_path, name, monkeypatch):
    write, sensor = files.FORMATS[name]
    path = write(tmp_path / name, EVENTS, sensor)
    monkeypatch.setattr(reading, "_MOST_HELD", 10)
    monkeypatch.setattr(reading, "MAX_EVENTS", len(EVENTS))
    assert np.array_equal(read_events(path).events, EVENTS)


def test_too_many_rows_are_refused_before_they_are_parsed(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    path.write_text("2 hands\nt,x,y,p\n" + "1,2,3,0\n\n" * 5)
    for module in (recording, text):
        monkeypatch.setattr(module, "MAX_EVENTS", 5)
    assert len(read_events(path).events) == 5
    path.write_text(path.read_text() + "6,x")
    with pytest.raises(InputError, match="more than 5 events"):
        read_events(path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the address space")
def test_too_many_events_are_refused_in_little_memory(tmp_path):
    for name, start, size in (("a.bin", b"", 5), ("a.raw", b"% evt 2.0\n\0\0\0\x80", 4)):
        with (tmp_path / name).open("wb") as file:
            file.write(start)
            file.truncate(len(start) + size * 50_000_001)
    code = """
import os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (500 << 20,) * 2)
from everspike.inputs.events import EventFormat, read_events
for read, path in zip([read_events, EventFormat(34, 34, 34, 34).examples], sys.argv[1:]):
    try:
        list(read(path))
    except ValueError as error:
        print(error)
"""
    paths = [tmp_path / "a.bin", tmp_path / "a.raw"]
    said = subprocess.check_output([sys.executable, "-c", code, *paths], text=True).splitlines()
    limit = "holds more than 50,000,000 events, the limit for one sample"
    assert said == [f"{path}: {limit}" for path in paths]
