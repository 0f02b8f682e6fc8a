"""A device's classes outlast power cuts and damage, and a dump of them merges."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from firmware import SANITIZED, asking, built, check_answers, learning, need
from samples import changed, drawings, refusal, succeed, untrained_model

import everspike
from everspike import ModelError
from everspike.export import export
from everspike.fleet.dumps import read_dump
from everspike.inputs import ImageFormat

QUERIES = [each for shape in range(6) for each in drawings(shape, [20])]


def test_power_cuts_damage_and_lack_of_room_give_old_classes_or_an_error(tmp_path):
    need("cc")
    model = untrained_model(form=ImageFormat(16, 16, 1))
    export(changed(model, classes={}), folder := tmp_path / "c", target="c", classes=2)

    def run(*more):
        flags = [*SANITIZED.split(), "-O1", "-ffp-contract=off", "-I.", "-Isrc"]
        subprocess.run(["cc", *flags, "-c", *more], cwd=folder, check=True)
        subprocess.run(["cc", *flags, *folder.glob("*.o"), "-o", "faults"], cwd=folder, check=True)
        return subprocess.check_output(folder / "faults", text=True)

    cuts = run("model.c", *folder.glob("src/*.c"), Path(__file__).with_name("store_faults.c"))
    assert int(cuts.removesuffix(" cuts\n")) > 5000
    source = (folder / "model.c").read_text()
    (folder / "model.c").write_text(source.replace("0x31505345", "0x31505344"))
    assert run("model.c") == "the model's data is damaged\n"


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    """A model, and an earlier and a later dump of a device that runs it."""
    folder, model = tmp_path_factory.mktemp("device"), untrained_model()
    model.save(folder / "model.espk")
    firmware = built(model, folder / "c")
    for name, takes in ("early", range(2)), ("late", range(2, 4)):
        taught = {"shape 0": drawings(0, takes), "cafe\u0301": drawings(4, takes)}
        taught |= {"shape 5": drawings(5, [0])} if name == "early" else {}
        lines = firmware.run([*learning(model, taught), b"dump\n"]).replies[-1].lines
        (folder / f"{name}.bin").write_bytes(bytes.fromhex("".join(lines)))
    return folder / "model.espk", folder / "early.bin", folder / "late.bin"


def taught_in_python(path, takes=range(4)):
    model = everspike.load(path)
    model.learn_classes({"shape 0": drawings(0, takes), "café": drawings(4, takes)})
    model.learn("shape 5", drawings(5, [0]))
    return model


def test_dumps_merge_in_any_order_and_no_example_counts_twice(dumps, tmp_path):
    path, early, late = dumps
    expected, partly = taught_in_python(path), taught_in_python(path, [1])
    for given in (
        [path, late],
        [late, early, path, late],
        [partly, early, late, expected],
        [everspike.merge([path, early]), late],
        [path, path.with_name("c") / "store.bin"],
    ):
        merged = everspike.merge(given)
        assert merged.classes == expected.classes
        assert merged.state.bank["café"].count == 4
        assert np.array_equal(merged.scores(QUERIES), expected.scores(QUERIES))
    assert merged.learn("café", drawings(4, range(5))) == 1
    assert "added 2 classes, 9 examples" in succeed(
        "merge", path, late, "-o", tmp_path / "out.espk"
    )


def test_a_damaged_blank_or_foreign_dump_is_named(dumps, tmp_path):
    path, _, late = dumps
    data, copy, out = late.read_bytes(), tmp_path / "dump.bin", tmp_path / "out.espk"
    slot = len(data) // 2

    def flipped(*places):
        copy.write_bytes(bytes(byte ^ (n in places) for n, byte in enumerate(data)))
        return copy

    whole, damaged = read_dump(late), read_dump(flipped(200))
    assert (whole.damaged, damaged.damaged) == (False, True)
    assert [each.classes["café"].count for each in (whole, damaged)] == [4, 2]
    assert not read_dump(flipped(slot + 200)).damaged
    assert "damaged or cut short" in refusal("merge", flipped(200, slot + 200), path, "-o", out)
    copy.write_bytes(b"\xff" * 4096)
    assert "is blank" in refusal("merge", copy, path, "-o", out)
    with pytest.raises(ModelError, match="another network"):
        everspike.merge([untrained_model(seed=1), late])
    for size in range(0, 2000, 7):
        copy.write_bytes(data[:size])
        try:
            found = read_dump(copy)
        except ModelError:
            continue
        assert found is None or found.classes["café"].count == 4


def test_a_new_export_keeps_the_store_and_counts_what_it_has_merged_once(dumps, tmp_path):
    path, early, _ = dumps
    store = (path.with_name("c") / "store.bin").read_bytes()
    merged = everspike.merge([path, early])
    firmware = built(merged, tmp_path / "c")
    (tmp_path / "c" / "store.bin").write_bytes(store)
    found = firmware.run([b"classes\n"]).replies[0].classes()
    assert (found["shape 0"][0], found["shape 5"][0]) == (20 + 4, 1)

    commands = [b"forget shape 0\n", "forget cafe\u0301\n".encode()]
    more = {"shape 5": drawings(5, range(3))}
    session = firmware.run([*commands, *learning(merged, more), *asking(merged, QUERIES)])
    merged.forget("shape 0", base=True)
    merged.learn_classes(more)
    check_answers(merged, QUERIES, session.replies)

    # Another network's firmware leaves the store alone, until it is told to erase it.
    other = built(untrained_model(seed=1), tmp_path / "c")
    kept = (tmp_path / "c" / "store.bin").read_bytes()
    session = other.run([b"save\n"])
    assert session.opening.error == session.replies[0].error
    assert session.opening.error == "the store holds the classes of another network"
    assert (tmp_path / "c" / "store.bin").read_bytes() == kept
    assert [each.error for each in other.run([b"erase\n", b"save\n"]).replies] == [None, None]
