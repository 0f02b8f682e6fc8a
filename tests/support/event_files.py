"""Small event recordings for tests, and a writer for each file format.

Every writer takes `(path, events, sensor)` and returns the path.
"""

import struct
from functools import partial
from pathlib import Path

import numpy as np

EVENT = np.dtype([("t", np.int64), ("x", np.uint16), ("y", np.uint16), ("p", np.uint8)])
DVS128 = (128, 128)
DAVIS346 = (346, 260)


def events_of(rows):
    """Events from (t, x, y, p) tuples."""
    return np.array(rows, EVENT)


def random_events(rng, count=500, sensor=(34, 34), duration=100_000, start=0):
    events = np.empty(count, EVENT)
    events["t"] = start + np.sort(rng.integers(0, duration, count))
    events["x"] = rng.integers(0, sensor[0], count)
    events["y"] = rng.integers(0, sensor[1], count)
    events["p"] = rng.integers(0, 2, count)
    return events


def moving_bar(rng, direction=0, count=2000, sensor=(34, 34), duration=100_000, start=0):
    """A bar that crosses the sensor rightwards (0), downwards (1), leftwards (2) or upwards (3)."""
    events = random_events(rng, count, sensor, duration, start)
    progress = (events["t"] - start) / duration
    if direction >= 2:
        progress = 1 - progress
    side = sensor[direction % 2]
    position = progress * side + rng.normal(0, side / 30, count)
    events["xy"[direction % 2]] = position.clip(0, side - 1)
    return events


def _columns(events):
    return (events[name].astype(np.int64) for name in "txyp")


def _pairs(first, second, dtype):
    return (np.stack([first, second], axis=1) % 2**32).astype(dtype).tobytes()


def _write(path, data):
    Path(path).write_bytes(data)
    return Path(path)


def write_atis(path, events, sensor=None):
    records = (
        (x << 32 | y << 24 | p << 23 | t % 2**23).to_bytes(5, "big")
        for t, x, y, p in events.tolist()
    )
    return _write(path, b"".join(records))


def write_aedat2(path, events, sensor=DVS128):
    """`sensor` is DVS128 or DAVIS346."""
    t, x, y, p = _columns(events)
    if sensor == DVS128:
        chip, address = "ch.unizh.ini.jaer.chip.retina.DVS128", y << 8 | (127 - x) << 1 | 1 - p
    else:
        chip, address = "eu.seebetter.chips.davis.Davis346red", y << 22 | (345 - x) << 12 | p << 11
    header = f"#!AER-DAT2.0\r\n# AEChip: {chip}\r\n#End Of ASCII Header\r\n"
    return _write(path, header.encode() + _pairs(address, t, ">u4"))


def write_aedat3(path, events, sensor=DVS128):
    """`sensor` is DVS128 or DAVIS346."""
    chip = "DVS128" if sensor == DVS128 else "DAVIS346B"
    data = f"#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: {chip}\r\n#!END-HEADER\r\n".encode()
    overflows = events["t"] >> 31
    for overflow in np.unique(overflows):
        period = events[overflows == overflow]
        for packet in np.array_split(period, len(period) // 100 + 1):
            t, x, y, p = _columns(packet)
            data += struct.pack("<2H6I", 1, 1, 8, 4, overflow, *[len(packet)] * 3)
            data += _pairs(x << 17 | y << 2 | p << 1 | 1, t % 2**31, "<u4")
    return _write(path, data)


def write_aedat4(path, events, sensor=DAVIS346, compression=("lz4", 1)):
    import faery

    node, attribute = faery.aedat.DescriptionNode, faery.aedat.DescriptionAttribute
    sizes = {"sizeX": attribute("int", sensor[0]), "sizeY": attribute("int", sensor[1])}
    info = node("info", "/outInfo/0/info/", sizes, [])
    stream = node("0", "/outInfo/0/", {"typeIdentifier": attribute("string", "EVTS")}, [info])
    description = [node("outInfo", "/outInfo/", {}, [stream])]
    with faery.aedat.Encoder(path, description, compression) as encoder:
        for packet in np.array_split(events, min(3, len(events))):
            encoder.write(0, packet.astype(faery.EVENTS_DTYPE))
    return Path(path)


def write_dat(path, events, sensor=(304, 240)):
    t, x, y, p = _columns(events)
    header = f"% Version 2\n% Width {sensor[0]}\n% Height {sensor[1]}\n\x0c\x08"
    return _write(path, header.encode() + _pairs(t, p << 28 | y << 14 | x, "<u4"))


def write_evt2(path, events, sensor=(640, 480)):
    t, x, y, p = _columns(events)
    header = f"% evt 2.0\n% geometry {sensor[0]}x{sensor[1]}\n% end\n"
    words = _pairs(8 << 28 | (t >> 6) % 2**28, p << 28 | t % 64 << 22 | x << 11 | y, "<u4")
    return _write(path, header.encode() + words)


def write_evt21(path, events, sensor=(320, 320), endianness="little"):
    t, x, y, p = _columns(events)
    header = f"% endianness {endianness}\n% format EVT21;height={sensor[1]};width={sensor[0]}\n"
    highs = 8 << 28 | (t >> 6) % 2**28
    heads, masks = p << 28 | t % 64 << 22 | x // 32 * 32 << 11 | y, 1 << x % 32
    halves = (
        [0 * t, highs, masks, heads] if endianness == "little" else [highs, 0 * t, heads, masks]
    )
    return _write(path, f"{header}% end\n".encode() + np.stack(halves, 1).astype("<u4").tobytes())


def write_es(path, events, sensor=(64, 48)):
    data, last = bytearray(b"Event Stream\2\0\0\1" + struct.pack("<HH", *sensor)), 0
    for t, x, y, p in events.tolist():
        overflows, step = divmod(t - last, 127)
        data += b"\xff" * overflows + struct.pack("<BHH", step << 1 | p, x, sensor[1] - 1 - y)
        last = t
    return _write(path, data)


def write_evt3(path, events, sensor=(1280, 720)):
    """Like a camera, this writes every step of the clock's upper half, so keep `events` short."""
    header = f"% format EVT3;height={sensor[1]};width={sensor[0]}\n% end\n"
    words, next_high = [], int(events["t"][0]) >> 12
    for t, x, y, p in events.tolist():
        words += [0x8000 | high % 4096 for high in range(next_high, (t >> 12) + 1)]
        words += [0x6000 | t % 4096, y, 0x2000 | p << 11 | x]
        next_high = (t >> 12) + 1
    return _write(path, header.encode() + np.array(words, "<u2").tobytes())


def write_csv(path, events, sensor=None):
    rows = "".join(f"{t},{x},{y},{p}\n" for t, x, y, p in events.tolist())
    return _write(path, f"t,x,y,p\n{rows}".encode())


def write_npy(path, events, sensor=None):
    np.save(path, events)
    return Path(path)


def write_npz(path, events, sensor=None):
    np.savez_compressed(path, **{name: events[name] for name in "xytp"})
    return Path(path)


def write_hdf5(path, events, sensor=None, **options):
    import h5py

    with h5py.File(path, "w") as file:
        for name in "xytp":
            file.create_dataset(f"events/{name}", data=events[name], **options)
    return Path(path)


def _write_zstd(path, events, sensor):
    return write_aedat4(path, events, sensor, ("zstd", 3))


def _write_uncompressed(path, events, sensor):
    return write_aedat4(path, events, sensor, None)


FORMATS = {
    "atis.bin": (write_atis, None),
    "dvs128.aedat": (write_aedat2, DVS128),
    "davis.aedat": (write_aedat2, DAVIS346),
    "packets.aedat": (write_aedat3, DVS128),
    "lz4.aedat4": (write_aedat4, DAVIS346),
    "zstd.aedat4": (_write_zstd, DAVIS346),
    "uncompressed.aedat4": (_write_uncompressed, DAVIS346),
    "prophesee.dat": (write_dat, (304, 240)),
    "evt2.raw": (write_evt2, (640, 480)),
    "evt21.raw": (write_evt21, (320, 320)),
    "evt21-legacy.raw": (partial(write_evt21, endianness="legacy"), (1280, 720)),
    "stream.es": (write_es, (64, 48)),
    "evt3.raw": (write_evt3, (1280, 720)),
    "table.csv": (write_csv, None),
    "array.npy": (write_npy, None),
    "arrays.npz": (write_npz, None),
    "arrays.h5": (write_hdf5, None),
}
"""A file name for each format, with its writer and the sensor that its header states."""
