"""Binary formats, against bytes worked out by hand."""

import struct

import event_files as files
import numpy as np
import pytest
from event_files import FORMATS, events_of, random_events

from everspike.decoders.events import aedat4, recording
from everspike.errors import InputError
from everspike.inputs.events import read_events

AEDAT2 = b"#!AER-DAT2.0\r\n"
AEDAT3 = b"#!AER-DAT3.1\r\n#Source 1: DVS128\r\n#!END-HEADER\r\n"
DAVIS240 = AEDAT2 + b"# AEChip: eu.seebetter.ini.chips.davis.DAVIS240C\r\n"


def packet(kind, body, camera=1, overflow=0):
    body = bytes.fromhex(body)
    return struct.pack("<2H6I", kind, camera, 8, 4, overflow, *[len(body) // 8] * 3) + body


BY_HAND = {
    "overflow.bin": (
        bytes.fromhex("070f80028e 00f0000000 2101000001"),
        [(654, 7, 15, 1), (8193, 33, 1, 0)],
        None,
    ),
    "no-chip-and-a-sync-event.aedat": (
        AEDAT2 + bytes.fromhex("000005fe 00000010 00008000 00000011 00007f01 00000100"),
        [(16, 0, 5, 1), (256, 127, 127, 0)],
        (128, 128),
    ),
    # The first record starts with "#", and the second is part of a picture.
    "davis.aedat": (
        DAVIS240 + bytes.fromhex("23001800 0000000a 80000123 0000000b 004ef000 0000000c"),
        [(10, 238, 140, 1), (12, 0, 1, 0)],
        (240, 180),
    ),
    "other-packet-and-an-invalid-event.aedat": (
        AEDAT3
        + packet(0, "01000000 00000000")
        + packet(1, "17000600 09000000 16000600 0a000000", overflow=1),
        [(2**31 + 9, 3, 5, 1)],
        (128, 128),
    ),
    "UPPER.DAT": (
        b"% Version 2\n\x00\x08" + bytes.fromhex("98000000 38c00610"),
        [(152, 56, 27, 1)],
        None,
    ),
    "evt2-sized-by-its-driver.raw": (
        b"% plugin_name hal_plugin_gen3_fx3\n% evt 2.0\n" + bytes.fromhex("02000080 0718c010"),
        [(131, 3, 7, 1)],
        (640, 480),
    ),
    "evt3-vector-of-no-stated-size.raw": (
        b"% evt 3.0\n" + bytes.fromhex("0180 0260 0900 dc3d 0540 0150"),
        [(4098, 1500, 9, 1), (4098, 1502, 9, 1), (4098, 1512, 9, 1)],
        None,
    ),
    "evt2-from-mid-stream.raw": (
        b"% evt 2.0\n" + bytes.fromhex("0718c010 dad8d980 0718c010"),
        [(0xD9D8DA * 64 + 3, 3, 7, 1)],
        None,
    ),
    "evt21-mask.raw": (
        b"% evt 2.1\n" + bytes.fromhex("01000000 07000110 00000000 02000080 05000080 0700c110"),
        [(131, 32, 7, 1), (131, 34, 7, 1), (131, 63, 7, 1)],
        None,
    ),
    # Events before the first time, before the first row, and before the first base of a vector.
    "evt3-from-mid-stream.raw": (
        b"% evt 3.0\n" + bytes.fromhex("0800 0120 0185 0260 0220 0900 0140 0320"),
        [(0x501002, 3, 9, 0)],
        None,
    ),
    "evt3-wrap-in-a-gap.raw": (
        b"% evt 3.0\n" + bytes.fromhex("008a 0260 0900 0120 0081 0360 0120"),
        [(0xA00002, 1, 9, 0), (0x1100003, 1, 9, 0)],
        None,
    ),
    # The second event is one of the two that measure a pixel's grey level.
    "atis.es": (
        b"Event Stream\2\0\0\2" + bytes.fromhex("3001f000 0e05000000 0506000100 fd 0407000200"),
        [(3, 5, 239, 1), (68, 7, 237, 0)],
        (304, 240),
    ),
}

REFUSED = {
    "empty.bin": (b"", "is empty"),
    "header-only.aedat": (DAVIS240, "holds no events"),
    "old.aedat": (b"#!AER-DAT1.0\r\n", "is AEDAT '1.0'"),
    "cochlea.aedat": (AEDAT2 + b"# AEChip: a.CochleaAMS1c\r\n", "CochleaAMS1c"),
    "unnamed-davis.aedat": (AEDAT2 + bytes.fromhex("004ef000 0000000c"), "no DVS128"),
    "stereo.aedat": (AEDAT3 + packet(1, "", 1) + packet(1, "", 2), "more than one camera"),
    "evt4.raw": (b"% format EVT4;height=720;width=1280\n" + bytes(8), "only EVT 2.0, 2.1 and 3.0"),
    "swapped.raw": (b"% evt 2.1\n" + bytes.fromhex("00000000 00000040"), "endianness"),
    "unmarked.raw": (b"% Date 2020\n" + bytes(8), "whether it is EVT2 or EVT3"),
    "vast.raw": (b"% evt 2.0\n% geometry 60000x60000\n", "4096 pixels a side"),
    "triggers.dat": (b"% Version 2\n\x0e\x08" + bytes(8), "not camera events"),
    "outside.dat": (
        b"% Version 2\n% Width 9\n% Height 9\n\x00\x08" + bytes.fromhex("00000000 09000000"),
        "x = 9, outside the 9x9 sensor",
    ),
    "firmware.bin": (b"\xff" * 10, "not an ATIS recording"),
    "notes.xyz": (b"hello", "no AEDAT, Prophesee or Event Stream header"),
    "word.wav": (b"RIFF", "is a sound"),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_bytes_worked_by_hand(tmp_path, name):
    data, expected, sensor = BY_HAND[name]
    (tmp_path / name).write_bytes(data)
    found = read_events(tmp_path / name)
    assert (found.events.tolist(), found.sensor) == (expected, sensor)


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, name):
    data, cause = REFUSED[name]
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_events(tmp_path / name)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match=r"gone\.bin: No such file"):
        read_events(tmp_path / "gone.bin")
    with pytest.raises(InputError, match="is not a file"):
        read_events(tmp_path)


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_cut_inside_a_record(tmp_path, name):
    write, sensor = FORMATS[name]
    path = write(tmp_path / name, random_events(np.random.default_rng(0)), sensor)
    data = path.read_bytes()
    # AEDAT 4 ends with an index, which is not needed.
    path.write_bytes(data[: len(data) // 2] if name.endswith("4") else data[:-3])
    with pytest.raises(InputError, match=f"{name}: .*cut short"):
        read_events(path)


@pytest.mark.parametrize(
    ("name", "bits"),
    [
        ("atis.bin", 23),
        ("dvs128.aedat", 32),
        ("davis.aedat", 32),
        ("packets.aedat", 31),
        ("prophesee.dat", 32),
        ("evt2.raw", 34),
        ("evt21.raw", 34),
        ("evt3.raw", 24),
    ],
)
def test_time_continues_when_the_clock_wraps(tmp_path, name, bits):
    write, sensor = FORMATS[name]
    events = random_events(np.random.default_rng(0), start=2**bits - 50_000)
    assert read_events(write(tmp_path / name, events, sensor)).events.tolist() == events.tolist()


def test_a_wrap_between_chunks_and_a_late_event_across_it(tmp_path):
    events = np.zeros(recording.CHUNK + 3, files.EVENT)
    events["t"] = 2**32 - recording.CHUNK + np.arange(len(events))
    events["t"][-2] = 2**32 - 1
    found = read_events(files.write_dat(tmp_path / "a.dat", events)).events
    assert np.array_equal(found, events)


@pytest.mark.parametrize("name", FORMATS)
def test_the_limit_on_events(tmp_path, name, monkeypatch):
    monkeypatch.setattr(recording, "MAX_EVENTS", 499)
    write, sensor = FORMATS[name]
    with pytest.raises(InputError, match="more than 499 events"):
        read_events(write(tmp_path / name, random_events(np.random.default_rng(0)), sensor))


def test_the_limit_on_duration(tmp_path):
    events = events_of([(0, 0, 0, 0), (25 * 3600 * 10**6, 0, 0, 0)])
    with pytest.raises(InputError, match="more than 24 hours"):
        read_events(files.write_npy(tmp_path / "a.npy", events))


@pytest.mark.parametrize("name", ["lz4.aedat4", "zstd.aedat4"])
def test_the_limit_on_a_packet_applies_to_its_expanded_size(tmp_path, name, monkeypatch):
    write, sensor = FORMATS[name]
    path = write(tmp_path / name, np.zeros(12_000, files.EVENT), sensor)
    assert path.stat().st_size < 10_000
    monkeypatch.setattr(aedat4, "MAX_PACKET_BYTES", 50_000)
    with pytest.raises(InputError, match="has a packet of more than"):
        read_events(path)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{"x": 1}]), "pickled"),
        (np.zeros((5, 3)), "structured array"),
        (np.zeros((5, 4)), "polarity column is unclear; save a structured array"),
        (np.zeros(5, [("x", "i4"), ("y", "i4"), ("t", "i4")]), "has no p"),
        (np.zeros(5, [("x", "U1"), ("y", "i4"), ("t", "i4"), ("p", "?")]), "not one number"),
        (np.zeros(0, files.EVENT), "holds no events"),
    ],
)
def test_arrays_that_are_not_events(tmp_path, array, cause):
    with pytest.raises(InputError, match=cause):
        read_events(files.write_npy(tmp_path / "a.npy", array))


def test_an_array_of_other_types_in_another_order(tmp_path):
    record = [("P", "i1"), ("x", ">f4"), ("y", "u8"), ("t", "f8"), ("note", "U2")]
    array = np.array([(-1, 3, 4, 0.000125, "a"), (1, 5, 6, 1.5, "b")], record)
    found = read_events(files.write_npy(tmp_path / "a.npy", array)).events
    assert found.tolist() == [(125, 3, 4, 0), (1_500_000, 5, 6, 1)]
