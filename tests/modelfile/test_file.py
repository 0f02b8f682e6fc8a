"""A model on disk is whole or refused, whatever happens to it. EVERSPIKE_FUZZ adds cases."""

import copy
import errno
import hashlib
import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from samples import drawings, refusal, untrained_model, write_drawings

import everspike
from everspike.modelfile import container, layout

FUZZ = int(os.environ.get("EVERSPIKE_FUZZ", "1"))
FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_the_file_is_plain_safetensors_with_the_documented_checksum(model_file):
    with safe_open(model_file, "numpy") as file:
        metadata = json.loads(file.metadata()["everspike"])
        assert file.get_tensor("network/0/weight").dtype == np.int8
    blanked = model_file.read_bytes().replace(metadata["checksum"].encode(), b"0" * 64)
    assert hashlib.sha256(blanked).hexdigest() == metadata["checksum"]
    assert metadata["format_version"] == 5


RELEASED = [
    (version, name, expected)
    for version in (1, 2, 3, 4, 5)
    for name, expected in json.loads(
        (FIXTURES / f"format-{version}/expected.json").read_text("utf-8")
    ).items()
]


@pytest.mark.parametrize(("version", "name", "expected"), RELEASED)
def test_files_of_every_released_format_open_whole(version, name, expected, tmp_path):
    folder = FIXTURES / f"format-{version}"
    model, probe = everspike.load(folder / f"{name}.espk"), folder / expected["probe"]
    card, scores = model.info(), model.scores([probe])
    assert (card["format_version"], card["examples"]) == (version, expected["examples"])
    for key, unused in (("adaptation", None), ("feedback", {}), ("kept_samples", {})):
        assert card[key] == expected.get(key, unused)
    for key, unused in (("negatives", 0), ("retired_classes", []), ("retired_examples", 0)):
        assert card[key] == expected.get(key, unused)
    np.testing.assert_allclose(scores[0], expected["scores"], atol=1e-3)
    assert model.learn("taught", [probe]) == 0

    model.save(tmp_path / "again.espk")
    again = everspike.load(tmp_path / "again.espk")
    assert again.info() == card | {"format_version": container.FORMAT_VERSION}
    np.testing.assert_array_equal(again.scores([probe]), scores)
    assert again.learn("another", [probe]) == 1
    if card["method"] == "whitened":
        np.testing.assert_array_equal(again.scores([probe])[:, 1:], scores)


@pytest.mark.parametrize(
    ("version", "identity"),
    [
        (3, "53523aeef46cd39d2cfb7a6aa00fe45200e689d244a5a65846bc6bcc1510039b"),
        (4, "2641c212b1a9a1cedf69ca93ff4765752bbfae0086ceb446abf68fea800412a0"),
    ],
)
def test_a_released_model_keeps_the_identity_that_its_devices_hold(version, identity):
    assert everspike.load(FIXTURES / f"format-{version}/sound.espk").state.identity == identity


def test_every_flipped_byte_and_every_cut_is_detected():
    data = (FIXTURES / "format-1/image-safa.espk").read_bytes()
    container.unpack(data)
    for position in range(len(data)):
        flipped = bytearray(data)
        flipped[position] ^= 1 << position % 8
        for damaged in (bytes(flipped), data[:position]):
            with pytest.raises(everspike.ModelError):
                container.unpack(damaged)
    with pytest.raises(everspike.ModelError):
        container.unpack(data + b" ")


def test_a_newer_format_is_refused_with_the_remedy(model, tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(container, "FORMAT_VERSION", 7)
        model.save(tmp_path / "later.espk")
    assert "format 7 is newer than this release" in refusal("info", tmp_path / "later.espk")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.espk").open("wb") as file:
        file.truncate(container.MAX_BYTES + 1)
    assert "limit of 1,024 MiB" in refusal("info", tmp_path / "huge.espk")


ODD_VALUES = [None, True, -1, 0, 1, 2, 3, 255, 4096, 2**31, 10**400, 0.5, float("nan"), "x", [], {}]


def places(value):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def tamper(description, arrays, random):
    if random.random() < 0.5:
        options = list(places(description))
        holder, key = options[random.integers(len(options))]
        holder[key] = copy.copy(ODD_VALUES[random.integers(len(ODD_VALUES))])
        if random.random() < 0.1:
            del holder[key]
        return
    name = random.choice(sorted(arrays))
    array = arrays.pop(name)
    changes = [
        array[1:],
        array[..., 1:],
        array.T,
        array.ravel(),
        array[None],
        np.concatenate([array, array]),
        array.astype(random.choice(["u1", "i1", "i4", "i8", "f4", "f8", "?"])),
        np.frombuffer(random.bytes(array.nbytes), array.dtype).reshape(array.shape),
    ]
    if random.random() < 0.9:
        arrays[name] = changes[random.integers(len(changes))]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["1/image-safa", "1/sound", "1/events", "2/graph", None])
def test_an_inconsistent_file_with_a_valid_checksum_is_refused_or_works(name):
    refused, cases = 0, 400 * FUZZ
    if name is None:
        model = everspike.load(FIXTURES / "format-2/graph.espk")
        model.learn("new", drawings(5), keep=True)
        model.feedback(drawings(6), "new", right=False)
        model.calibrate(drawings(7, range(20)))
        original = layout.flatten(model.state)
    else:
        original = container.read(FIXTURES / f"format-{name}.espk")
        del original[0]["checksum"]
    for seed in range(cases):
        random, (description, arrays) = np.random.default_rng(seed), copy.deepcopy(original)
        for _ in range(random.integers(1, 3)):
            tamper(description, arrays, random)
        try:
            model = everspike.Model(
                layout.rebuild(*container.unpack(container.pack(description, arrays)))
            )
            frames = random.integers(0, 256, model.state.format.shape, np.uint8)
            assert model.classify([frames])[0].label in model.classes
            json.dumps(model.info())
        except everspike.ModelError:
            refused += 1
    assert cases / 2 < refused < cases


def test_a_large_file_of_another_kind_is_refused_unread(tmp_path):
    with (tmp_path / "long.wav").open("wb") as file:
        file.write(b"RIFF\x24\x00\x00\x30WAVEfmt ")
        file.truncate(900 << 20)
    tracemalloc.start()
    assert "long.wav: not an Everspike model" in refusal("info", tmp_path / "long.wav")
    assert tracemalloc.get_traced_memory()[1] < 20 << 20
    tracemalloc.stop()


def test_a_full_disk_leaves_the_old_model(model_file, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    original, new = model_file.read_bytes(), write_drawings(tmp_path / "new", [3])
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in refusal("learn", model_file, new)
    assert model_file.read_bytes() == original
    assert not list(tmp_path.glob("*.partial"))


def test_saving_keeps_permissions_and_links(model, model_file, tmp_path):
    model_file.chmod(0o600)
    (tmp_path / "link.espk").symlink_to(model_file)
    model.learn("new", drawings(5))
    model.save(tmp_path / "link.espk")
    assert "new" in everspike.load(model_file).classes
    assert model_file.stat().st_mode & 0o777 == 0o600


def test_eight_simultaneous_commands_leave_all_eight_classes(model_file, tmp_path):
    folders = sorted(write_drawings(tmp_path / "new", range(10, 18)).iterdir())
    command = [sys.executable, "-m", "everspike", "learn", model_file, "--name"]
    running = [subprocess.Popen([*command, folder.name, folder]) for folder in folders]
    assert [process.wait() for process in running] == [0] * 8
    assert everspike.load(model_file).info()["new_classes"] == [folder.name for folder in folders]


@pytest.mark.parametrize(("name", "times"), [("learn", 200), ("merge", 40), ("rebase", 40)])
def test_killing_a_writer_at_any_moment_leaves_the_old_model_or_the_new(name, times, tmp_path):
    for file, seed in (("model", 0), ("other", name == "rebase")):
        model = untrained_model(seed=int(seed))
        model.learn(file, drawings(5, range(2)), keep=True)
        model.save(tmp_path / f"{file}.espk")
    other = (tmp_path / "other.espk").read_bytes()
    write_drawings(tmp_path / "new", [3], range(2))
    command = [sys.executable, Path(__file__).with_name("kill_command.py"), name, str(times)]
    outcomes = json.loads(subprocess.check_output([*command, tmp_path], text=True).splitlines()[-1])
    assert sorted(outcomes) == ["new", "old"]
    assert sum(outcomes.values()) == times
    assert (tmp_path / "other.espk").read_bytes() == other
