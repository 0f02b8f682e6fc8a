"""Frames, the choice of a format, and streams."""

import dataclasses
import json
import tracemalloc

import numpy as np
import pytest
from event_files import (
    EVENT,
    events_of,
    moving_bar,
    random_events,
    write_atis,
    write_csv,
    write_dat,
)

from everspike.errors import InputError, ModelError
from everspike.inputs.events import EventFormat

FORMAT = EventFormat(34, 34, 34, 34, duration_us=100_000, typical_events=2000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def merged(*parts):
    events = np.concatenate(parts)
    return events[np.argsort(events["t"], kind="stable")]


def hot_pixel(rng, count, duration):
    events = random_events(rng, count, duration=duration)
    events["x"], events["y"] = 5, 6
    return events


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.mark.parametrize(
    ("binning", "frame_of_third"), [("count", 1), ("time", 0)], ids=["count", "time"]
)
def test_frames_worked_by_hand(binning, frame_of_third):
    events = events_of([(0, 0, 0, 0), (1, 0, 0, 0), (2, 2, 1, 1), (99, 1, 0, 1)])
    expected = np.zeros((2, 2, 3, 2), np.uint8)
    expected[0, 0, 0, 0] = 255
    expected[frame_of_third, 1, 2, 1] = expected[1, 0, 1, 1] = 128
    event_format = EventFormat(3, 2, 3, 2, frames=2, binning=binning)
    assert np.array_equal(event_format.prepare(events), expected)
    assert np.array_equal(event_format.prepare(events[::-1]), expected)


def test_scaling_down_leaves_no_stripes():
    events = events_of([(0, x, y, 1) for y in range(70) for x in range(128)])
    frames = EventFormat(128, 70, 48, 26, frames=1).prepare(events)
    assert (frames[..., 1] == 128).all()
    assert not frames[..., 0].any()


def test_scaling_down_averages_areas(rng):
    events = random_events(rng, 3000, (15, 9))
    fine = np.zeros((9, 15, 2))
    np.add.at(fine, (events["y"], events["x"], events["p"]), 1)
    expected = fine.repeat(4, 0).repeat(6, 1).reshape(4, 9, 6, 15, 2).sum(axis=(1, 3))
    assert likeness(EventFormat(15, 9, 6, 4, frames=1).prepare(events), expected) > 0.999


def test_the_event_rate_does_not_change_the_frames(rng):
    events = moving_bar(rng)
    assert np.array_equal(FORMAT.prepare(events.repeat(10)), FORMAT.prepare(events))


def test_a_hot_pixel_hardly_changes_the_frames(rng):
    events = moving_bar(rng)
    noisy = FORMAT.prepare(merged(events, hot_pixel(rng, 20_000, 100_000)))
    assert np.abs(noisy.astype(int) - FORMAT.prepare(events)).mean() < 0.5


def test_a_small_bright_object_is_not_taken_for_hot_pixels(rng):
    events = merged(random_events(rng, 500), random_events(rng, 2000, (2, 2)))
    assert FORMAT.prepare(events)[:, :2, :2].min() > 100


def test_another_sensor_is_refused(tmp_path, rng):
    path = write_dat(tmp_path / "a.dat", random_events(rng), (64, 48))
    for read in (FORMAT.prepare, FORMAT.is_long, lambda path: list(FORMAT.chunks(path))):
        with pytest.raises(InputError, match=r"a\.dat: is from a 64x48 sensor, not 34x34"):
            read(path)
    outside = events_of([(0, 3, 34, 1)])
    with pytest.raises(InputError, match="event array: has an event at y = 34, outside"):
        FORMAT.prepare(outside)
    with pytest.raises(InputError, match="event stream: has an event at y = 34, outside"):
        list(FORMAT.segments([outside]))


@pytest.mark.parametrize("sample", [[1, 2], np.zeros((34, 34, 3), np.uint8), (np.zeros(9), 8000)])
def test_other_samples_are_refused(sample):
    with pytest.raises(InputError, match="x, y, t and p fields"):
        FORMAT.prepare(sample)
    with pytest.raises(InputError, match="x, y, t and p fields"):
        list(FORMAT.segments([sample]))


@pytest.mark.parametrize("field", [field.name for field in dataclasses.fields(EventFormat)])
@pytest.mark.parametrize("value", [0, -1, 10**30, 4.0, True, None, "4", [4], {}])
def test_every_field_is_checked(field, value):
    with pytest.raises(ModelError):
        dataclasses.replace(FORMAT, **{field: value})


def test_fit_takes_the_sensor_from_headers(tmp_path, rng):
    paths = [write_dat(tmp_path / f"{i}.dat", moving_bar(rng), (640, 480)) for i in range(3)]
    fitted = EventFormat.fit(paths)
    assert (fitted.sensor, fitted.shape) == ((640, 480), (4, 36, 48, 2))
    assert fitted.duration_us == pytest.approx(100_000, rel=0.01)
    assert fitted.typical_events == pytest.approx(2000, rel=0.02)
    assert EventFormat(**json.loads(json.dumps(dataclasses.asdict(fitted)))) == fitted
    assert EventFormat.fit(paths, size=64, frames=2).shape == (2, 48, 64, 2)
    with pytest.raises(InputError, match="is from a 640x480 sensor, not 34x34"):
        EventFormat.fit(paths, sensor=(34, 34))
    with pytest.raises(InputError, match="is from a"):
        EventFormat.fit([*paths, write_dat(tmp_path / "other.dat", moving_bar(rng))])


def test_fit_without_headers_needs_many_files_to_agree(tmp_path, rng, caplog):
    paths = [write_atis(tmp_path / f"{i}.bin", random_events(rng)) for i in range(20)]
    with pytest.raises(InputError, match="--sensor WxH"):
        EventFormat.fit(paths[:19])
    assert EventFormat.fit(paths[:19], sensor=(40, 36)).shape == (4, 36, 40, 2)
    assert not caplog.text
    assert EventFormat.fit(paths).shape == (4, 34, 34, 2)
    assert "Using 34x34" in caplog.text
    with pytest.raises(InputError, match="--sensor WxH"):
        EventFormat.fit([*paths, write_atis(tmp_path / "wide.bin", events_of([(0, 50, 0, 0)]))])


def test_is_long_reads_only_the_beginning(tmp_path, rng):
    path = tmp_path / "a.bin"
    assert not FORMAT.is_long(write_atis(path, random_events(rng, duration=390_000)))
    write_atis(path, random_events(rng, 70_000, duration=500_000))
    path.write_bytes(path.read_bytes() + b"\xff" * 5)
    assert FORMAT.is_long(path)


@pytest.fixture
def performance(rng):
    """Recordings of various strengths and lengths, and all of them in one noisy stream."""
    shapes = [(2000, 100_000), (700, 100_000), (6000, 95_000), (2000, 105_000)]
    recordings = [
        moving_bar(rng, i, count, duration=duration, start=200_000 + 300_000 * i)
        for i, (count, duration) in enumerate(shapes)
    ]
    noise = random_events(rng, 500, duration=1_500_000)
    noise["t"][0] = 0
    return recordings, merged(*recordings, noise)


def test_each_recording_gives_one_segment(performance):
    recordings, stream = performance
    stream["t"] += 1_700_000_000_000_000
    segments = list(FORMAT.segments([stream]))
    for segment, events in zip(segments, recordings, strict=True):
        assert segment.start == pytest.approx(events["t"][0] / 1e6, abs=0.007)
        assert segment.end == pytest.approx(events["t"][-1] / 1e6, abs=0.012)
        assert likeness(segment.frames, FORMAT.prepare(events)) > 0.8


@pytest.mark.parametrize("size", [1, 7, 500, 4000])
def test_chunk_size_changes_nothing(performance, rng, size):
    _, stream = performance
    stream = merged(stream, hot_pixel(rng, 1000, 1_500_000))
    stream["t"] += rng.integers(0, 200, len(stream))
    chunks = [stream[:0], *(stream[i : i + size] for i in range(0, len(stream), size))]
    whole = list(FORMAT.segments([stream]))
    assert len(whole) == 4
    for found, expected in zip(FORMAT.segments(chunks), whole, strict=True):
        assert found[:2] == expected[:2]
        assert np.array_equal(found.frames, expected.frames)


def test_noise_a_hot_pixel_and_a_click_give_no_segment(rng):
    noise = random_events(rng, 1000, duration=2_000_000)
    click = random_events(rng, 80, duration=100, start=1_000_000)
    assert not list(FORMAT.segments([merged(noise, click, hot_pixel(rng, 50_000, 2_000_000))]))
    assert not list(FORMAT.segments([np.zeros(0, EVENT)]))


def test_the_tail_of_a_slow_recording_is_not_a_segment(rng):
    assert len(list(FORMAT.segments([moving_bar(rng, count=3000, duration=140_000)]))) == 1


def test_a_gap_of_a_year(rng):
    year = 365 * 86_400
    segments = FORMAT.segments([moving_bar(rng), moving_bar(rng, start=year * 10**6)])
    assert [round(segment.start) for segment in segments] == [0, year]


def test_time_must_not_jump_back(tmp_path, rng):
    twice = np.tile(moving_bar(rng), 2)
    with pytest.raises(InputError, match="event stream: time goes back"):
        list(FORMAT.segments([twice]))
    with pytest.raises(InputError, match=r"a\.bin: time goes back"):
        list(FORMAT.segments(FORMAT.chunks(write_atis(tmp_path / "a.bin", twice))))


def test_a_stream_takes_constant_memory(rng):
    def peak(windows):
        tracemalloc.start()
        chunks = (moving_bar(rng, start=100_000 * i) for i in range(windows))
        assert sum(1 for _ in FORMAT.segments(chunks)) == windows
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    short = peak(10)
    assert peak(100) < 1.5 * short


@pytest.mark.parametrize("noise", [0, 200])
@pytest.mark.parametrize("pixels", [[(3, 3), (4, 3)], [(i * 3, 30 - i) for i in range(10)]])
def test_hot_pixels_do_not_flood_a_stream(rng, pixels, noise):
    bar = moving_bar(rng, 1, start=800_000)
    hot = random_events(rng, 20_000 * len(pixels), duration=2_000_000)
    hot["x"], hot["y"] = rng.choice(pixels, len(hot)).T
    (segment,) = FORMAT.segments([merged(bar, hot, random_events(rng, noise, duration=2_000_000))])
    assert segment.start == pytest.approx(0.8, abs=0.007)
    assert likeness(segment.frames, FORMAT.prepare(bar)) > 0.8


def test_a_pair_of_hot_pixels_hardly_changes_the_frames(rng):
    events, hot = moving_bar(rng), hot_pixel(rng, 20_000, 100_000)
    hot["x"] += hot["p"]
    assert likeness(FORMAT.prepare(merged(events, hot)), FORMAT.prepare(events)) > 0.98


@pytest.mark.parametrize("size", [3, 1000])
def test_stale_times_and_a_wrap_do_not_end_a_live_stream(performance, size):
    _, stream = performance
    expected = list(FORMAT.segments([stream]))
    stream["t"] = (stream["t"] - 550_000) % 2**32
    stream["t"][1:4] -= 5_000_000
    stream["t"][4000:4003] += 5_000_000
    found = FORMAT.segments(stream[i : i + size] for i in range(0, len(stream), size))
    for segment, clean in zip(found, expected, strict=True):
        assert segment[:2] == clean[:2]
        assert np.array_equal(segment.frames, clean.frames)


def test_a_long_recording_gives_an_example_for_each_thing(tmp_path, performance):
    recordings, stream = performance
    for sample in (stream, write_atis(tmp_path / "a.bin", stream)):
        for example, events in zip(FORMAT.examples(sample), recordings, strict=True):
            assert likeness(example, FORMAT.prepare(events)) > 0.8


def test_what_could_trigger_in_a_background(performance):
    _, stream = performance
    windows, seconds = FORMAT.triggers(stream, None)
    assert (len(windows), seconds) == (4, stream["t"][-1] / 1e6)


def test_a_long_recording_of_nothing_is_no_example(tmp_path, rng):
    path = write_atis(tmp_path / "a.bin", random_events(rng, 500, duration=2_000_000))
    with pytest.raises(InputError, match=r"a\.bin: nothing happens"):
        list(FORMAT.examples(path))
    assert not list(FORMAT.answers(path, None))


def test_fit_measures_one_take_of_several(tmp_path, rng):
    takes = [moving_bar(rng, start=100_000 + 600_000 * i) for i in range(5)]
    path = write_dat(tmp_path / "a.dat", merged(*takes, random_events(rng, duration=3_000_000)))
    fitted = EventFormat.fit([path])
    assert fitted.duration_us == pytest.approx(100_000, rel=0.25)
    assert len(list(fitted.examples(path))) == 5


def test_the_model_s_rate_shows_up_another_unit(tmp_path, rng, caplog):
    """Pixels that seldom fire twice say nothing of the unit by themselves."""
    form = dataclasses.replace(FORMAT, sensor_width=2000, sensor_height=2000)
    events = random_events(rng, 2000, (2000, 2000), duration=1000)
    with pytest.raises(InputError, match="as if in milliseconds; name the time column"):
        list(form.examples(write_csv(tmp_path / "a.csv", np.tile(events, 2))))
    events["t"] = np.arange(2000) * 9001
    assert not list(form.answers(write_csv(tmp_path / "a.csv", events), None))
    assert "as if in nanoseconds" in caplog.text
