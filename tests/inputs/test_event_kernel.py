"""The C kernel against NumPy, and its small build for firmware against Python's."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from event_files import moving_bar, random_events

import everspike.inputs.events
from everspike.inputs.events import EventFormat

KERNEL = Path(everspike.inputs.events.__file__).parent / "c"
FIRMWARE = """
#include <stdio.h>
#include "event_frames.h"
static es_event events[4000];
static es_pixel pixels[34 * 34];
static es_cell cells[2 * 20 * 20];
static uint8_t frames[4 * 2 * 20 * 20];
int main(void) {
    const es_event_format format = {34, 34, 20, 20, 4, false, 100000, 2000};
    es_event_stream stream = {0, -format.duration};
    es_window w;
    size_t count = 0, got;
    do {
        count += got = fread(events + count, sizeof *events, 50, stdin);
        int64_t now = got ? events[count - 1].t : ES_STREAM_END;
        while (es_next_window(&format, &stream, events, count, now, pixels, &w)) {
            es_frames(&format, events + w.first, w.end - w.first, pixels, cells, false, frames);
            fwrite(frames, 1, sizeof frames, stdout);
        }
        count -= w.first;
        for (size_t i = 0; i < count; i++) events[i] = events[i + w.first];
    } while (got);
}
"""


def overlaps(pixels, cells):
    """How much of each pixel lies in each cell, on a grid that divides both."""
    fine = np.arange(pixels * cells)
    shares = np.zeros((cells, pixels))
    np.add.at(shares, (fine // pixels, fine // cells), 1)
    return shares


def reference(events, form):
    if form.binning == "count":
        starts = np.arange(form.frames) * len(events) // form.frames
        frame = np.searchsorted(starts, np.arange(len(events)), "right") - 1
    else:
        t = events["t"] - events["t"][0]
        frame = np.searchsorted(np.arange(form.frames) * (t[-1] + 1) // form.frames, t, "right") - 1
    fine = np.zeros((form.frames, 2, form.sensor_height, form.sensor_width))
    np.add.at(fine, (frame, events["p"], events["y"], events["x"]), 1)
    rows, columns = (
        overlaps(form.sensor_height, form.height),
        overlaps(form.sensor_width, form.width),
    )
    counts = np.moveaxis(rows @ fine @ columns.T, 1, -1)
    active = counts[counts > 0]
    active = np.minimum(active, np.quantile(active, 0.99, method="lower"))
    return np.ceil(np.minimum(counts / (np.square(active).sum() / active.sum()) * 127.5, 255))


def test_frames_match_numpy():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        sensor = rng.integers(1, 90, 2).tolist()
        size = [int(rng.integers(1, side + 1)) for side in sensor] if seed % 4 else sensor
        form = EventFormat(*sensor, *size, int(rng.integers(1, 9)), ("count", "time")[seed % 3 > 0])
        events = random_events(rng, int(rng.choice([1, 5, 300, 9000])), sensor)
        assert np.array_equal(form.prepare(events), reference(events, form)), seed


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_small_build_follows_a_stream_as_python_does(tmp_path):
    rng = np.random.default_rng(0)
    noise, hot = (random_events(rng, count, duration=1_000_000) for count in (300, 8000))
    noise["t"][0], hot["x"], hot["y"] = 0, 5 + hot["p"], 6
    bars = [moving_bar(rng, i, start=150_000 + 280_000 * i) for i in range(3)]
    events = np.sort(np.concatenate([noise, hot, *bars]), order="t")
    (tmp_path / "main.c").write_text(FIRMWARE)
    sources = [tmp_path / "main.c", KERNEL / "event_frames.c"]
    flags = ["-std=c11", "-pedantic", "-Wall", "-Werror", "-DES_SMALL_EVENTS", f"-I{KERNEL}"]
    subprocess.run(["cc", *flags, *sources, "-o", tmp_path / "main"], check=True)
    small = events.astype([("t", "i4"), ("x", "u2"), ("y", "u2"), ("p", "u1")])
    form = EventFormat(34, 34, 20, 20, duration_us=100_000, typical_events=2000)
    expected = np.stack([segment.frames for segment in form.segments([events])])
    assert len(expected) == 3
    assert subprocess.check_output([tmp_path / "main"], input=small.tobytes()) == expected.tobytes()
