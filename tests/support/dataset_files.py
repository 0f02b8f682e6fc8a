"""Small data sets in their official layouts."""

import gzip
import io
import pickle
import struct

import numpy as np
from event_files import DVS128, random_events, write_aedat2, write_aedat3, write_atis
from PIL import Image

CIFAR10 = "airplane automobile bird cat deer dog frog horse ship truck"


def copies(content, paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def write_list(path, entries):
    copies("\n".join(map(str, entries)).encode(), [path])


def _recording(folder, write, sensor):
    folder.mkdir(parents=True, exist_ok=True)
    path = write(folder / "one", random_events(np.random.default_rng(0), 50, sensor), sensor)
    content = path.read_bytes()
    path.unlink()
    return content


def _string(text):
    raw = text if isinstance(text, bytes) else text.encode()
    return pickle.BINSTRING + struct.pack("<i", len(raw)) + raw


def _python2(value):
    """The opcodes that Python 2 and its NumPy wrote, in which strings and bytes are one type."""
    if isinstance(value, str):
        return _string(value)
    if isinstance(value, int):
        return b"J" + struct.pack("<i", value)
    if isinstance(value, list):
        return b"](" + b"".join(map(_python2, value)) + b"e"
    if isinstance(value, dict):
        return b"}(" + b"".join(_string(k) + _python2(v) for k, v in value.items()) + b"u"
    return (
        b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01"
        + b"".join(map(_python2, value.shape))
        + b"\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
        + b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89"
        + _string(value.tobytes())
        + b"tb"
    )


def write_cifar100(folder, each=2):
    """Labels count down from 99, again and again. Returns the training rows."""
    rows = (np.arange(100 * each)[:, None] + np.arange(3072) % 251).astype(np.uint8)
    labels = list(range(99, -1, -1))
    records = {
        "meta": {"fine_label_names": [f"class {number}" for number in range(100)]},
        "train": {"data": rows, "fine_labels": labels * each, "batch_label": "training batch"},
        "test": {"data": ~rows[:100], "fine_labels": labels},
    }
    for name, record in records.items():
        copies(b"\x80\x02" + _python2(record) + b".", [folder / "cifar-100-python" / name])
    return rows


def write_idx(folder, packed):
    """Twenty pictures in each part, whose labels count up."""
    pictures = np.random.default_rng(0).integers(0, 256, (20, 28, 28), np.uint8)
    contents = {
        "images-idx3": struct.pack(">4I", 0x803, 20, 28, 28) + pictures.tobytes(),
        "labels-idx1": struct.pack(">2I", 0x801, 20) + bytes(range(10)) * 2,
    }
    for name, content in contents.items():
        paths = [folder / f"{part}-{name}-ubyte{'.gz' * packed}" for part in ("train", "t10k")]
        copies(gzip.compress(content) if packed else content, paths)
    return pictures


def write_mini_imagenet(folder, lists):
    Image.new("RGB", (20, 16), "teal").save(picture := io.BytesIO(), "JPEG")
    names = [f"n{99 - number:02}" for number in range(100)]
    for part, takes in (("train", range(5)), ("test", [5])):
        rows = [(f"{name}{take}.jpg", name) for name in names for take in takes]
        copies(picture.getvalue(), [folder / "images" / file for file, _ in rows])
        write_list(folder / f"split/{part}.csv", ["filename,label", *map(",".join, rows)])
    for number in range(8):
        new = names[60 + 5 * number :][:5]
        shots = [f"MINI-ImageNet/train/{n}/{n}{take}.jpg" for n in new for take in range(5)]
        write_list(lists / f"mini_imagenet/session_{number + 2}.txt", shots)


def write_cifar10_dvs(folder, each):
    paths = [
        folder / name / f"cifar10_{name}_{number}.aedat"
        for name in CIFAR10.split()
        for number in range(each)
    ]
    copies(_recording(folder, write_aedat2, DVS128), paths)


def write_caltech(folder):
    names = ["accordion", *(f"thing{number}" for number in range(100))]
    paths = [folder / name / f"image_{number:04}.bin" for name in names for number in range(1, 7)]
    copies(_recording(folder, write_atis, (150, 170)), paths)


def write_nmnist(folder):
    paths = [
        folder / part / str(digit) / f"{take:05}.bin"
        for part, count in (("Train", 5), ("Test", 1))
        for digit in range(10)
        for take in range(count)
    ]
    copies(_recording(folder, write_atis, (34, 34)), paths)


def write_gestures(folder):
    """Gesture n takes the nth millisecond after 50 s, and the eighth comes twice, as in the real
    set. Returns the events of each recording."""
    events = random_events(np.random.default_rng(0), 600, DVS128, 14_000, 50_000_000)
    spans = enumerate([*range(1, 12), 8], 1)
    rows = [f"{label},{50_000_000 + n * 1000},{50_001_000 + n * 1000}" for n, label in spans]
    for part, trials in (("train", ["user01_led", "user02_lab"]), ("test", ["user24_led"])):
        write_list(folder / f"trials_to_{part}.txt", [*(f"{name}.aedat" for name in trials), "\n"])
        for name in trials:
            write_aedat3(folder / f"{name}.aedat", events)
            write_list(folder / f"{name}_labels.csv", ["class,startTime_usec,endTime_usec", *rows])
    return events
