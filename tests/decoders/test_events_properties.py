"""Seeded properties of every reader. EVERSPIKE_FUZZ multiplies the number of cases."""

import os

import numpy as np
import pytest
from event_files import FORMATS, random_events

from everspike.errors import InputError
from everspike.inputs.events import EVENT, EventFormat, read_events

EFFORT = int(os.environ.get("EVERSPIKE_FUZZ", "1"))
HEADERLESS_SENSOR = (200, 180)
AWKWARD_BYTES = b'\x00\x01\x7f\x80\xff\n\r#%,;"-.e9 '

pytestmark = [pytest.mark.parametrize("name", FORMATS), pytest.mark.filterwarnings("error")]


def write_random(path, rng, count):
    write, sensor = FORMATS[path.name]
    duration, start = int(rng.integers(1, 4_000_000)), int(rng.integers(0, 4_000_000))
    events = random_events(rng, count, sensor or HEADERLESS_SENSOR, duration, start)
    write(path, events, sensor)
    return events, sensor


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        # Half of the changes go to the start of the file, where its header is.
        at = int(rng.integers(0, min(len(data), rng.choice([100, len(data)])) + 1))
        length = int(rng.integers(1, 9))
        match rng.integers(6):
            case 0:
                data[at : at + 1] = bytes(b ^ 1 << int(rng.integers(8)) for b in data[at : at + 1])
            case 1:
                data[at : at + length] = rng.bytes(length)
            case 2:
                data[at : at + 1] = bytes([rng.choice(list(AWKWARD_BYTES))])
            case 3:
                data[at:at] = bytes([rng.choice(list(AWKWARD_BYTES))]) * length
            case 4:
                del data[at : at + length]
            case 5:
                del data[at:]
    return data


def test_random_events_come_back(tmp_path, name):
    for seed in range(5 * EFFORT):
        rng = np.random.default_rng(seed)
        events, sensor = write_random(tmp_path / name, rng, int(rng.choice([1, 2, 30, 400])))
        recording = read_events(tmp_path / name)
        assert recording.events.tolist() == events.tolist(), seed
        assert recording.sensor == sensor


def test_a_recording_of_several_chunks_comes_back(tmp_path, name):
    events, _ = write_random(tmp_path / name, np.random.default_rng(0), 70_000)
    assert np.array_equal(read_events(tmp_path / name).events, events)


def test_a_cut_file_is_refused_or_gives_its_first_events(tmp_path, name):
    path, rng = tmp_path / name, np.random.default_rng(0)
    events, _ = write_random(path, rng, 40)
    data = path.read_bytes()
    for length in rng.permutation(len(data))[: 50 * EFFORT]:
        path.write_bytes(data[:length])
        try:
            found = read_events(path).events
        except InputError as error:
            assert str(error).startswith(f"{path}: ")
        else:
            assert found.tolist() == events[: len(found)].tolist(), length


def test_a_damaged_file_gives_events_or_one_line(tmp_path, name, capfd):
    path = tmp_path / name
    event_format = EventFormat(*(FORMATS[name][1] or HEADERLESS_SENSOR), 9, 7, typical_events=30)
    for seed in range(5 * EFFORT):
        rng = np.random.default_rng(seed)
        write_random(path, rng, int(rng.choice([3, 30, 120])))
        data = path.read_bytes()
        for _ in range(25):
            path.write_bytes(mutate(data, rng))
            try:
                assert read_events(path).events.dtype == EVENT
                assert event_format.prepare(path).any()
                list(event_format.segments(event_format.chunks(path)))
            except InputError as error:
                assert str(error).startswith(f"{path}: "), seed
                assert len(str(error).splitlines()) == 1, seed
            # A panic in a Rust library would print here, even if its exception were caught.
            assert capfd.readouterr().err == "", seed
